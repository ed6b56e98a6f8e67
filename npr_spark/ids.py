"""Ids, which are text or 64-bit integers."""


def as_int64(text: str) -> int | None:
    """Return the number that is written exactly so, or None: `007` is not the id 7."""
    try:
        number = int(text)
    except ValueError:
        return None
    return number if str(number) == text and -(2**63) <= number < 2**63 else None
