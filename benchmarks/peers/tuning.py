"""Choosing a peer's settings on validation likes."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from benchmarks.data_sets import DataSet
from benchmarks.peers.models import PEERS


def tuned(name: str, data: DataSet, output: Path) -> dict[str, Any]:
    """The search is slow, so its result is kept in the output folder."""
    kept = output / "tuned" / data.folder.name / f"{name}.json"
    if not kept.exists():
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps(_climb(name, data.for_tuning())))
    return json.loads(kept.read_text())


def _climb(name: str, data: DataSet) -> dict[str, Any]:
    """From the middle of the grid, step along any axis that raises NDCG, until none does."""
    peer = PEERS[name]

    def settings(point: tuple[int, ...]) -> dict[str, Any]:
        return {key: peer.grid[key][at] for key, at in zip(peer.grid, point, strict=True)}

    @cache
    def ndcg(point: tuple[int, ...]) -> float:
        found = data.quality_of_scores(peer.fit(data, **settings(point)))["ndcg"]
        print(f"{data.folder.name}, {name}, {settings(point)}: {found:.4f}", flush=True)
        return found

    best, better = None, tuple(len(values) // 2 for values in peer.grid.values())
    while better != best:
        best = better
        steps = (
            (*best[:axis], best[axis] + step, *best[axis + 1 :])
            for axis, values in enumerate(peer.grid.values())
            for step in (1, -1)
            if 0 <= best[axis] + step < len(values)
        )
        better = next((point for point in steps if ndcg(point) > ndcg(best)), best)
    return settings(best)
