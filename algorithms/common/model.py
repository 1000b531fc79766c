"""What can be done with centres once they are found: the half of an estimator that a saved model needs."""

import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, ClassVar

import numpy as np
lazy import pandas as pd

import minihop

from .assignment import Assign, Centers, Describe, Description, Distances, labels_in
from .conventions import Conventions
from .passes import Passes, as_one_job, as_points, engine_for
from .saved import save
from .space import Array, Space

_ARRAYS = {"cluster_centers_": np.float64, "sizes_": np.int64, "weights_": np.float64, "converged_": np.bool_}
_NUMBERS = {"cost_": float, "inertia_": float, "ssq_": float, "n_iter_": int, "n_features_in_": int}
FITTED = (*_ARRAYS, *_NUMBERS, "space_")


class Model(Conventions):
    engine: minihop.Engine | None
    skip_bad: int

    cluster_centers_: Array
    sizes_: Array
    weights_: Array
    converged_: Array
    cost_: float
    inertia_: float
    ssq_: float
    n_iter_: int
    n_features_in_: int
    space_: Space
    skipped_: list[str]

    _by_position: ClassVar[bool]

    def predict(self, X: Any) -> Array:
        """Return the index of each point's nearest centre."""
        return np.concatenate([np.empty(0, np.int32), *self.predict_batches(X)])

    def predict_batches(self, X: Any, skipped: list[str] | None = None) -> Iterator[Array]:
        """Yield what `predict` returns, a batch at a time, for more points than fit in memory. What was
        wrong with each row that `skip_bad` left out is added to `skipped`."""
        job = Assign(self._centers(), with_labels=True, with_totals=False)
        return labels_in(self._run(job, X, skipped=skipped))

    def transform(self, X: Any) -> Any:
        """Return each point's distance to each centre."""
        parts = [distances for _, distances in self._run(Distances(self._centers()), X)]
        distances = parts[0] if len(parts) == 1 else np.vstack(parts or [np.empty((0, len(self.sizes_)))])
        if not self._as_frame:
            return distances
        return pd.DataFrame(distances, X.index if hasattr(X, "iloc") else None, self.get_feature_names_out())

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        return np.array(
            [f"{type(self).__name__.lower()}{it}" for it in range(len(self._centers().points))], object
        )

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the opposite of what `inertia_` would be for these points."""
        if self._by_position:
            return -self._describe(X, sample_weight).distance
        batches = self._run(Assign(self._centers(), with_labels=False), X, sample_weight)
        return -math.fsum(totals[:, 2].sum() for _, totals in batches)

    def weighted_points(self, X: Any, sample_weight: Any = None) -> list[str]:
        """Return a line for each cluster of these points, in the thesis's form: `5 4 m2 m10 8 m52 32`."""
        return list(self._describe(X, sample_weight).clusters.lines())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file for `minihop.algorithms.load` and `minihop predict`."""
        self._check_fitted()
        fitted = {name: getattr(self, name) for name in (*_ARRAYS, *_NUMBERS)}
        save(self, path, {"columns": self._names(), "space": vars(self.space_), "fitted": fitted})

    def restore(self, fields: dict[str, Any]) -> None:
        vars(self).update({name: np.array(fields["fitted"][name], dtype) for name, dtype in _ARRAYS.items()})
        vars(self).update({name: number(fields["fitted"][name]) for name, number in _NUMBERS.items()})
        self.space_, self.skipped_ = Space.of(fields["space"]), []
        self._name(fields["columns"])
        count, dimension = self.cluster_centers_.shape
        if not (count * dimension and np.isfinite(self.space_.embed(self.cluster_centers_)).all()):
            raise ValueError("the centres are not numbers")

    def _names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", ()))

    def _centers(self) -> Centers:
        self._check_fitted()
        return Centers(self.cluster_centers_, self.space_, self._by_position)

    def _describe(self, X: Any, weights: Any) -> Description:
        with self._passes(X, weights) as passes:
            return passes.only(Describe(self._centers()))  # type: ignore[no-any-return]

    def _run(
        self, job: Assign | Distances, X: Any, weights: Any = None, skipped: list[str] | None = None
    ) -> Iterable[tuple[Any, Array]]:
        """An array of good numbers is one batch, which needs no engine. With one, a bad row gets its name."""
        if weights is None and (points := self._as_batch(X)) is not None:
            points = points if points.dtype == np.float32 else points.astype(np.float64, copy=False)
            job.context = minihop.Context()
            job.context.locate = str
            with suppress(minihop.InputError):
                return list(job.batch_mapper(points))
        with self._passes(X, weights) as passes:
            result = passes.run(job)
        if skipped is not None:
            skipped += result.skipped
        return result

    def _as_batch(self, X: Any) -> Array | None:
        if type(X) not in (np.ndarray, list) and not self._has_fitted_columns(X):
            return None
        with suppress(ValueError):  # Its rows differ in length.
            if (points := np.asarray(X)).ndim == 2 and points.size and points.dtype.kind in "iuf":
                return points
        return None

    def _has_fitted_columns(self, X: Any) -> bool:
        return hasattr(X, "iloc") and list(getattr(X, "columns", [None])) == self._names()

    @contextmanager
    def _passes(self, X: Any, weights: Any) -> Iterator[Passes]:
        columns = self._names() if self._has_fitted_columns(X) else None
        with engine_for(X, self.engine) as engine, as_one_job():
            try:
                yield (passes := Passes(engine, as_points(X, weights, columns), self.skip_bad))
            finally:  # Other columns may be why it failed.
                self._check_names(passes.names)

    def _check_names(self, names: list[str]) -> None:
        if (fitted := self._names()) and names and names != fitted:
            raise minihop.InputError(f"the columns should be {fitted}, in that order, as in fit; not {names}")

    def _name(self, names: list[str]) -> None:
        vars(self).pop("feature_names_in_", None)
        if names:
            self.feature_names_in_ = np.array(names, object)
