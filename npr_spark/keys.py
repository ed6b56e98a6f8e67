"""Short names for whatever has to be recognised again."""

import hashlib
import json


def key_of(value: object) -> str:
    """Return a hash of any value that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
