"""What one pass over the points finds out about the clusters around some centres."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import minihop

Array = NDArray[Any]


@dataclass
class Clusters:
    """(k, d) centres, and the (k, 3 + d) totals that `kernels.assign` gives for them. Totals add up."""

    centers: Array
    totals: Array

    @property
    def sizes(self) -> Array:
        return self.totals[:, 0].astype(np.int64)

    @property
    def weights(self) -> Array:
        return self.totals[:, 1]

    @property
    def ssq(self) -> float:
        """The cost: each point's weight times its squared distance to its centre, summed."""
        return float(self.totals[:, 2].sum())

    @property
    def steps(self) -> Array:
        """How far each centre is from its cluster's mean, as (k, d) vectors. An empty cluster's stays."""
        weights = self.weights[:, None]
        return np.divide(self.totals[:, 3:], weights, out=np.zeros_like(self.centers), where=weights > 0)  # type: ignore[no-any-return, unused-ignore]

    @property
    def means(self) -> Array:
        return self.centers + self.steps  # type: ignore[no-any-return, unused-ignore]

    def variance(self) -> float:
        """The variance of all the points, averaged over the dimensions."""
        within = self.ssq - self.weights @ (self.steps**2).sum(axis=1)
        spread = self.means - np.average(self.means, axis=0, weights=self.weights)
        between = self.weights @ (spread**2).sum(axis=1)
        return float(max(0.0, within) + between) / float(self.weights.sum() * self.centers.shape[1])


def assign(job: minihop.Job, points: Array, centers: Array) -> tuple[Array, Array]:
    """Call the kernel on a job's batch. Only mappers import it: loading numba takes half a second."""
    from . import kernels

    if points.shape[1] != centers.shape[1]:
        raise minihop.InputError(
            f"the points have {points.shape[1]} dimensions and the centres {centers.shape[1]}; "
            "choose the same columns for both"
        )
    labels, totals = kernels.assign(points, job.context.weights, centers)
    if not np.isfinite(totals).all():
        raise minihop.InputError("the points' squared distances overflow; scale the data down")
    return labels, totals


@contextmanager
def as_one_job() -> Iterator[None]:
    """Report a failure without the name of the pass that met it, which means nothing to the caller."""
    try:
        yield
    except minihop.JobFailed as error:
        why = re.sub(r"^\w+ failed: ", "", str(error))
        if mismatch := re.match(r"the points have \d+ dimensions.*", why):
            raise minihop.InputError(mismatch[0]) from None
        error.args = (why,)
        raise
