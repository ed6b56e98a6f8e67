"""Compiling the few loops that no array library has."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compiled on first use, and cached on disk wherever Numba may write."""
    try:
        return numba.njit(function, nogil=True, cache=True)
    except RuntimeError:  # a read-only install with no home folder
        return numba.njit(function, nogil=True)
