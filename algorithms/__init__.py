"""Clustering as mapper/reducer pairs. Like any plug-in, it uses only the engine's public names."""

# An estimator is imported when it is asked for, so that `minihop --help` does not wait for numpy.
lazy from .common.saved import load
lazy from .facility.estimator import FacilityLocation
lazy from .kmeans.estimator import KMeans
lazy from .text.estimator import TextClustering

__all__ = ["FacilityLocation", "KMeans", "TextClustering", "load"]
