"""Ids, which are text or 64-bit integers, and hashes that name other things."""

import hashlib
import json
import zlib


def as_int64(text: str) -> int | None:
    """Return the number that is written exactly so, or None: `007` is not the id 7."""
    try:
        number = int(text)
    except ValueError:
        return None
    return number if str(number) == text and -(2**63) <= number < 2**63 else None


def bucket_of(user_id: str | int | None, buckets: int) -> int:
    """Return a user's bucket, by a hash that Python and Spark compute alike."""
    return zlib.crc32(str(user_id).encode()) % buckets


def key_of(value: object) -> str:
    """Return a hash of any value that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
