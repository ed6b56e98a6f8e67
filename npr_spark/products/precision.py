"""AP and WAP by rank (Eq. 15, 16), from people's judgements of listed products."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from npr_spark.errors import DataError

CREDITS = {"perfect": 1.0, "relevant": 0.5, "irrelevant": 0.0}


def precision_by_rank(ranks: Sequence[int], judgements: Sequence[str | None], k: int) -> pa.Table:
    """Return `rank`, `judged`, `ap` and `wap` over the top 1 to k, from each row's judgement.

    As in the paper, the denominator is the rows that were judged: None counts for nothing, and
    a rank with nothing judged up to it has null figures.
    """
    judged, hits, credit = np.zeros((3, k))
    for rank, judgement in zip(ranks, judgements, strict=True):
        if rank < 1:
            raise DataError(f"ranks start at 1, but one is {rank}")
        if judgement is None:
            continue
        worth = CREDITS.get(judgement.strip().lower())
        if worth is None:
            raise DataError(f"a judgement is {judgement!r}; use one of {', '.join(CREDITS)}")
        if rank <= k:
            judged[rank - 1] += 1
            hits[rank - 1] += worth > 0
            credit[rank - 1] += worth
    total = judged.cumsum()
    return pa.table(
        {
            "rank": np.arange(1, k + 1, dtype=np.int32),
            "judged": total.astype(np.int64),
            "ap": pa.array(hits.cumsum() / np.maximum(total, 1), mask=total == 0),
            "wap": pa.array(credit.cumsum() / np.maximum(total, 1), mask=total == 0),
        }
    )
