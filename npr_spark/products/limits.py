"""What a fitted model keeps out of its lists."""

from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from npr_spark.products.catalog import Catalog
from npr_spark.products.withholding import Withholding

LEAST_SCORE = 0.1
LEAST_INHERITED_SHARE = 0.75


@dataclass(frozen=True)
class Limits:
    #: The ids of the products that are on no shelf, and the reason for each.
    withheld: pa.Array
    reasons: pa.Array
    #: The ids of the products that a user with words about children does not get.
    not_for_children: pa.Array
    #: A topic that scores less than this gives no products.
    least_score: float
    #: A topic with no votes of its own needs this share of the user's best score: that golf is a
    #: sport too is no reason to list it for a swimmer.
    least_inherited_share: float

    @classmethod
    def of(cls, catalog: Catalog, withholding: Withholding) -> Self:
        withheld = withholding.reasons != ""
        return cls(
            withheld=catalog.ids.filter(pa.array(withheld)),
            reasons=pa.array(withholding.reasons[withheld].tolist(), pa.string()),
            not_for_children=catalog.ids.filter(pa.array(withholding.not_for_children & ~withheld)),
            least_score=LEAST_SCORE,
            least_inherited_share=LEAST_INHERITED_SHARE,
        )

    @classmethod
    def none(cls, id_type: pa.DataType) -> Self:
        """Return the limits of a model that was stored before there were any."""
        return cls(pa.array([], id_type), pa.array([], pa.string()), pa.array([], id_type), 0, 0)
