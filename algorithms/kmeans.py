"""K-means with scikit-learn's names. The jobs are in `lloyd` and `seeding`."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial, reduce
from typing import Any, Literal, Self

import numpy as np

import minihop

from .clusters import Array, Clusters, as_one_job
from .lloyd import Assign, Iteration, Lloyd
from .seeding import first_centers

Submit = Callable[..., minihop.Run]

MOST_CLUSTERS = 100_000

# With fewer coordinates times centres than this, an iteration takes about 0.1 s, and starting workers
# would take longer than they save.
_WORTH_WORKERS = 500_000_000


class KMeans:
    """Finds `n_clusters` centres that make the sum of squared distances to the points small.

    init            "k-means++", "random", or the first centres as a (k, d) array
    n_init          how many starts to try, of which the best is kept; "auto" is 10 for "random", else 1
    max_iter, tol   when to stop, as in scikit-learn; `delta` instead stops when no centre moves more
    compute_labels  False saves fetching `labels_`, one for each point
    skip_bad        how many unreadable rows to leave out; their label is -1
    engine          where to run; by default an engine is started for each call

    `fit` sets `cluster_centers_`, `labels_`, `inertia_`, `n_iter_`, `skipped_`, and for each cluster,
    `sizes_`, `weights_` and `converged_`. If the columns have names, it keeps them in `feature_names_in_`.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | Literal["auto"] = 1,
        max_iter: int = 300,
        tol: float = 1e-4,
        delta: float | None = None,
        random_state: Any = None,
        compute_labels: bool = True,
        skip_bad: int = 0,
        engine: minihop.Engine | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.delta = delta
        self.random_state = random_state
        self.compute_labels = compute_labels
        self.skip_bad = skip_bad
        self.engine = engine

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        watch: Callable[[Iteration], object] | None = None,
        snapshots: str | None = None,
    ) -> Self:
        """Cluster an (n, d) array, or `minihop.points(...)`. `watch` is called after each iteration,
        and within one as often as `snapshots` says, such as "1s"."""
        given = self._check_settings()
        rng = np.random.default_rng(self.random_state)
        with self._jobs_on(X, sample_weight, cache=True) as (source, submit):
            lloyd = Lloyd(submit, self.max_iter, self.tol, self.delta, watch, snapshots)
            outcomes = (
                self._finish(submit, lloyd.iterate(centers))
                for _ in range(self._starts() if given is None else 1)
                for centers in [
                    first_centers(submit, self.init, self.n_clusters, rng) if given is None else given
                ]
            )
            last, clusters, assignment = min(outcomes, key=lambda outcome: outcome[1].ssq)
        self.cluster_centers_, self.inertia_, self.n_iter_ = clusters.centers, clusters.ssq, last.number
        self.sizes_, self.weights_, self.converged_ = clusters.sizes, clusters.weights, last.converged
        self.n_features_in_, self.skipped_ = clusters.centers.shape[1], assignment.skipped
        vars(self).pop("feature_names_in_", None)
        if names := _names(source):
            self.feature_names_in_ = np.array(names, object)
        if self.compute_labels:
            self.labels_ = _labels(assignment)
        if (found := len(clusters.centers)) < self.n_clusters:
            message = f"found only {found} of {self.n_clusters} clusters: there are no more distinct points"
            warnings.warn(message, stacklevel=2)
        return self

    def predict(self, X: Any) -> Array:
        """Return the index of each point's nearest centre."""
        return np.concatenate([np.empty(0, np.int32), *self.predict_batches(X)])

    def predict_batches(self, X: Any) -> Iterator[Array]:
        """Yield what `predict` returns, a batch at a time, for more points than fit in memory."""
        if not hasattr(self, "cluster_centers_"):
            raise ValueError("this KMeans is not fitted yet; call fit first")
        fitted = list(getattr(self, "feature_names_in_", ()))
        with self._jobs_on(X, None, cache=False) as (source, submit):
            run = submit(Assign(self.cluster_centers_, with_labels=True))  # This reads the header.
            if fitted and (names := _names(source)) and names != fitted:
                run.cancel()
                raise ValueError(f"the columns should be {fitted}, in that order, as in fit; not {names}")
            assignment = run.result()
        return (labels for kind, labels in assignment if kind == "labels")

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        self.fit(X, y, sample_weight)
        return self.labels_ if self.compute_labels else self.predict(X)

    def _finish(self, submit: Submit, last: Iteration) -> tuple[Iteration, Clusters, minihop.Result]:
        """Assign the points once more, so that the labels and the cost describe the centres returned."""
        assignment = submit(Assign(last.centers, self.compute_labels)).result()
        totals = reduce(np.add, (totals for kind, totals in assignment if kind == "totals"))
        clusters = Clusters(last.centers, totals)
        if clusters.weights.all() or clusters.ssq > 0:
            return last, clusters, assignment
        # Every point lies on a centre, so none is left with which to seed the empty clusters.
        used = clusters.weights > 0
        last.centers, last.converged = last.centers[used], last.converged[used]
        return self._finish(submit, last)

    @contextmanager
    def _jobs_on(self, X: Any, weights: Any, cache: bool) -> Iterator[tuple[minihop.Source, Submit]]:
        """Give the points as an input, and a function that submits a job on them."""
        if isinstance(X, minihop.Source) and weights is not None:
            raise ValueError("for an input, name the column of weights: minihop.points(..., weights=COLUMN)")
        source = X if isinstance(X, minihop.Source) else minihop.points(X, weights=weights)
        is_small = (isinstance(X, list) or hasattr(X, "shape")) and np.size(
            X
        ) * self.n_clusters < _WORTH_WORKERS
        start = partial(minihop.inline, 1) if is_small else minihop.local
        with nullcontext(self.engine) if self.engine else start() as engine, as_one_job():
            points = engine.cache(source) if cache else source
            try:
                yield source, partial(engine.submit, source=points, skip_bad=self.skip_bad)
            finally:
                if isinstance(points, minihop.Cached) and points is not source:
                    points.release()

    def _starts(self) -> int:
        return (10 if self.init == "random" else 1) if self.n_init == "auto" else self.n_init

    def _check_settings(self) -> Array | None:
        """Return the first centres, if they were given."""
        for name, most in [("n_clusters", MOST_CLUSTERS), ("n_init", 10**6), ("max_iter", 10**9)]:
            if (value := getattr(self, name)) == "auto" and name == "n_init":
                continue
            if not isinstance(value, int | np.integer) or not 1 <= value <= most:
                raise ValueError(f"{name} is a whole number from 1 to {most:,}, not {value!r}")
        if not (self.tol >= 0 and (self.delta or 0) >= 0):
            raise ValueError("tol and delta are 0 or more")
        if isinstance(self.init, str):
            if self.init not in ("k-means++", "random"):
                raise ValueError(f'init is "k-means++", "random" or an array of centres, not {self.init!r}')
            return None
        centers = np.array(self.init, np.float64)
        if centers.ndim != 2 or len(centers) != self.n_clusters or not np.isfinite(centers).all():
            raise ValueError(
                f"init should be {self.n_clusters} rows of finite numbers; its shape is {centers.shape}"
            )
        return centers


def _names(source: minihop.Source) -> list[str]:
    """The names of the coordinates. The 0, 1, ... that pandas gives to unnamed columns are not names."""
    names = getattr(source, "names", None) or []
    return [] if names == list(map(str, range(len(names)))) else names


def _labels(assignment: minihop.Result) -> Array:
    return np.concatenate([labels for kind, labels in assignment if kind == "labels"], dtype=np.int32)
