"""Clustering as mapper/reducer pairs. Like any plug-in, it uses only the engine's public names."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .kmeans import KMeans

__all__ = ["KMeans"]


def __getattr__(name: str) -> Any:
    """Import an estimator when it is asked for, so that `minihop --help` does not wait for numpy."""
    if name == "KMeans":
        from .kmeans import KMeans

        return KMeans
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
