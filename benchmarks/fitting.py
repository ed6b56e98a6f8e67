"""How long the default recipe takes on Gowalla, with the likes in memory on every side."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.data_sets import DataSet
from benchmarks.measure import Rows, best_device, new_folder, timed
from benchmarks.synthetic import PAPER_LARGE, like_matrix
from npr_spark.models.cnpr import CNPR
from npr_spark.models.hybrid.model import Hybrid
from npr_spark.ranking.scorer import Scorer
from npr_spark.training import trainer
from npr_spark.training.data import Chunk


def whole_fit(data: Path, _output: Path) -> Rows:
    """It needs no Spark, and uses a GPU if there is one. The first fit also loads the kernels."""
    gowalla = DataSet.load(data / "gowalla")
    for fit in ("first", "second"):
        model, seconds = timed(partial(Hybrid().fit, gowalla.likes))
        quality = gowalla.quality_of_scorer(model.scorer())
        yield {"fit": fit, "device": str(best_device()), "seconds": seconds, **quality}


def time_to_als(data: Path, output: Path) -> Rows:
    """Our model is scored whenever it is whole, with the clock stopped. The defaults are used."""
    from benchmarks.peers.models import PEERS
    from benchmarks.peers.tuning import tuned

    gowalla = DataSet.load(data / "gowalla")
    model, rows, spent = Hybrid(), [], 0.0
    tuples = model.training_data(gowalla.likes)

    def checkpoint(name: str, scorer: Scorer) -> None:
        nonlocal spent, started
        spent += time.perf_counter() - started
        rows.append({"ours": name, "seconds": spent, **gowalla.quality_of_scorer(scorer)})
        started = time.perf_counter()

    started = time.perf_counter()
    model.prepare(tuples)
    checkpoint("item-kNN and popularity", model.blend.without("latent"))  # its first shortlists
    model.fit_held_out(lambda _: checkpoint("an epoch", model.blend) if len(rows) < 2 else None)
    checkpoint("held-out checkpoint", model.scorer())
    model.fit_all(trainer.no_report)
    checkpoint("final", model.scorer())
    yield from rows

    for name in ("implicit ALS", "MLlib ALS"):
        fit = partial(PEERS[name].fit, **tuned(name, gowalla, output))
        fit(replace(gowalla, likes=gowalla.likes[:300]))  # loads it, and starts Spark
        scores, seconds = timed(partial(fit, gowalla))
        ndcg = gowalla.quality_of_scores(scores)["ndcg"]
        ours = next((row["seconds"] for row in rows if row["ndcg"] >= ndcg), float("inf"))
        yield {"peer": name, "seconds": seconds, "ndcg": ndcg, "ratio": seconds / ours}


def reader_wait(_data: Path, output: Path) -> Rows:
    """The share of the final stage's epochs that is spent inside Petastorm, opening included."""
    from npr_spark.storage.parquet_files import read_with_petastorm

    folder, likes, waited = new_folder(output, "reader"), like_matrix(*PAPER_LARGE), [0.0]

    def read(files: Sequence[str]) -> Iterator[Chunk]:
        started = time.perf_counter()
        for chunk in read_with_petastorm(files):
            waited[0] += time.perf_counter() - started
            yield chunk
            started = time.perf_counter()
        waited[0] += time.perf_counter() - started

    models = {"default": Hybrid(), "paper, with no context": CNPR()}
    for number, (name, model) in enumerate(models.items()):
        data, files = model.training_data(likes, draws_per_like=0.5), []
        for bucket, chunk in enumerate(data.tuples("final")):
            pq.write_table(pa.table(chunk), path := folder / f"{number}-{bucket}.parquet")
            files.append((bucket, path.as_uri()))
        model.prepare(replace(data, files=dict.fromkeys(data.files, files), read=read))
        state = model.state if name == "default" else (model.network, model.loss, model.optimiser)
        waited[0] = 0
        _, seconds = timed(partial(trainer.fit, *state, partial(model.batches, "final"), epochs=2))
        yield {"recipe": name, "seconds": seconds, "waiting share": waited[0] / seconds}
