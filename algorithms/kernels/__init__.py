"""The inner loops, compiled by numba. That takes half a second to load, so it waits for the first call."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .cells import cut as cut
    from .cells import most_central as most_central
    from .cells import pool as pool
    from .distances import laid_out as laid_out
    from .distances import squared_distances as squared_distances
    from .distances import two_nearest as two_nearest
    from .distances import within as within
    from .medians import open_at_random as open_at_random
    from .medians import score as score
    from .medians import serve as serve
    from .nearest import assign as assign
    from .sparse import reassign as reassign

_NAMES = {
    "cells": ["cut", "most_central", "pool"],
    "distances": ["laid_out", "squared_distances", "two_nearest", "within"],
    "medians": ["open_at_random", "score", "serve"],
    "nearest": ["assign"],
    "sparse": ["reassign"],
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module, names in _NAMES.items():
            if name in names:
                return globals().setdefault(name, getattr(import_module(f".{module}", __name__), name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
