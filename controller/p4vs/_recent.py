"""Caches that speed a burst of rule changes. Under slow churn they would only fill, so the live switch empties them."""

import ctypes
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar, cast

KEPT_SECONDS = 60
_MOST_ENTRIES = 1 << 14

Function = TypeVar("Function", bound=Callable[..., Any])
_clearers: list[Callable[[], None]] = []


def forget_by(clear: Callable[[], None]) -> None:
    _clearers.append(clear)


def recently_cached(function: Function) -> Function:
    cached = lru_cache(_MOST_ENTRIES)(function)
    forget_by(cached.cache_clear)
    return cast(Function, cached)


def forget_recent() -> None:
    for clear in _clearers:
        clear()


def return_free_memory() -> None:
    """glibc keeps each thread's heap at its peak, and every restart of the target brings other threads to a peak."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
