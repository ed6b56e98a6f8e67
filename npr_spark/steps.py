"""Work in steps, each of which is tried whatever became of the others."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from npr_spark.errors import NprSparkError

log = logging.getLogger(__name__)


@dataclass
class Steps:
    """The faults of the steps so far, by name."""

    faults: dict[str, Exception] = field(default_factory=dict)

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        """Run a block, and keep whatever it raises."""
        try:
            yield
        except Exception as fault:
            self.faults.setdefault(name, fault)

    def raise_first_fault(self) -> None:
        """Raise the first fault, if there is one, after logging the others."""
        if not self.faults:
            return
        (_, first), *others = self.faults.items()
        for name, fault in others:
            if fault is not first:
                cause = fault if isinstance(fault, NprSparkError) else repr(fault)[:300]
                log.error("%s failed too: %s", name, cause)
        raise first
