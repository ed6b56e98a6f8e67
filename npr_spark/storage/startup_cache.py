"""Files that make a later start quicker. They lie in the Python environment, and go with it.

Any of them may be deleted. Where the environment is read-only, there are none.
"""

import os
import sys
from pathlib import Path


def cache_file(name: str) -> Path | None:
    """Return the place for a cached file, or None if there is no such file and can be none."""
    file = Path(sys.prefix, ".cache", "npr-spark", name)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return file if file.exists() or os.access(file.parent, os.W_OK) else None
