"""A warehouse's id, which marks its MLflow runs. It survives a move, and a copy gets its own."""

import json
import socket
import threading
from contextlib import suppress
from dataclasses import asdict, dataclass
from time import time
from uuid import uuid4

from npr_spark.config import Config
from npr_spark.config.section import is_url
from npr_spark.ids import key_of
from npr_spark.storage import files

FOLDER = "_identity"
_ONE_AT_A_TIME = threading.Lock()  # the command line opens the registry on a second thread


@dataclass(frozen=True)
class Place:
    """A record of one place where the warehouse has been. It travels with the files."""

    id: str
    record: str
    """Where this record was written."""
    host: str
    since: float

    def is_vacated(self) -> bool:
        """Return whether the warehouse has surely left. Another machine's disk cannot be seen."""
        in_sight = is_url(self.record) or self.host == socket.gethostname()
        return in_sight and files.is_absent(self.record)


def warehouse_id(config: Config) -> str:
    """Return the warehouse's id, and record it if the warehouse is new to this place."""
    folder, place = f"{config.home_folder()}/{FOLDER}", key_of(config.warehouse)
    record = f"{folder}/{place}.json"
    with _ONE_AT_A_TIME:
        names = [name for name in files.children(folder) or [] if not name.startswith(".")]
        earlier = [Place(**json.loads(files.content(f"{folder}/{n}") or b"")) for n in names]
        last = max(earlier, key=lambda each: each.since, default=None)
        if last and last.record == record:
            return last.id
        # A URL or a schema is a name of its own, where two machines may use the same path.
        is_named = config.in_catalog() or is_url(config.warehouse)
        new_id = place if is_named else uuid4().hex
        found = Place(
            last.id if last and last.is_vacated() else new_id, record, socket.gethostname(), time()
        )
        # A store that only Spark reaches keeps no record, and is known by its name.
        with suppress(*((OSError, ValueError) if is_named else ())):
            files.write(record, json.dumps(asdict(found)).encode())
        return found.id
