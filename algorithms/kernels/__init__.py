"""The inner loops, compiled by numba. That takes half a second to load, so it waits for the first call."""

lazy from .cells import cut, most_central, pool
lazy from .distances import laid_out, squared_distances, two_nearest, within
lazy from .medians import open_at_random, score, serve
lazy from .nearest import assign
lazy from .sparse import reassign

__all__ = [
    "assign",
    "cut",
    "laid_out",
    "most_central",
    "open_at_random",
    "pool",
    "reassign",
    "score",
    "serve",
    "squared_distances",
    "two_nearest",
    "within",
]
