"""Fitting, as both algorithms do it. Each says only how to find centres, given passes and a summary.

fit            summarize the input, search on the summary, and finish with passes over the input
partial_fit    add to the summary. When the centres are asked for, fit the summary as if it were the input
"""

import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

import minihop

from ..stream.checkpoint import Checkpoint, Progress
from ..stream.scheme import Scheme
from ..stream.tree import Tree
from .assignment import Centers, Description
from .model import FITTED, Model
from .passes import Passes, Watch, as_points, cached, engine_for
from .space import Array, Space
from .summary import Summary

Found = dict[str, Any]  # Fitted attributes.


@dataclass
class Problem:
    passes: Passes
    summary: Callable[[], Summary]  # It takes a pass, the first time.
    unscaled: Space
    rng: np.random.Generator
    with_labels: bool = False
    watch: Watch | None = None
    snapshots: str | None = None
    carried: Array | None = None  # Centres from the chunk before.

    def space(self) -> Space:
        return self.summary().measured_in(self.unscaled) if self.unscaled.standardize else self.unscaled


class Clusterer(Model, ABC):
    n_clusters: int
    standardize: bool
    scheme: str
    chunk_size: int | None
    summary_size: int | None
    half_life: float | None
    random_state: Any
    compute_labels: bool

    labels_: Array
    n_samples_seen_ = 0  # By `partial_fit`.
    _tree: Tree | None = None

    @abstractmethod
    def _find(self, problem: Problem) -> Found: ...

    @abstractmethod
    def _scheme(self, **settings: Any) -> Scheme:
        """Make the scheme that `scheme` names."""

    @abstractmethod
    def _costs(self, found: Description) -> Found: ...

    def _space(self) -> Space:
        return Space(bool(self.standardize))

    def _searched(self, problem: Problem, space: Space) -> Summary:
        """The summary, cut down to what a local search can go over many times."""
        size = 2 * Scheme(self._expected(), space, 0, size=self.summary_size or 0).sized(1).size
        summary = problem.summary().condensed(size, space)
        return summary[summary.weights > 0]

    def _expected(self) -> int:
        """How many clusters to make room for."""
        return self.n_clusters

    def check_settings(self) -> None:
        """Raise ValueError for a setting that cannot be."""
        self._check_count("chunk_size", 10**9, 2, unless=[None])
        self._check_count("summary_size", 10**8, unless=[None])
        self._check_number("half_life", may_be_0=False)

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        watch: Watch | None = None,
        snapshots: str | None = None,
    ) -> Self:
        """Cluster an (n, d) array, or `minihop.points(...)`. `watch` is called with each step, and within
        an iteration of k-means as often as `snapshots` says, such as "1s"."""
        self._fit_each([self], X, sample_weight, watch, snapshots)
        return self

    def sweep(
        self, X: Any, ks: Iterable[int], sample_weight: Any = None, *, watch: Watch | None = None
    ) -> list[Self]:
        """Return a fitted copy for each k. With None for X, they are of what `partial_fit` has seen."""
        models = [self.__sklearn_clone__().set_params(n_clusters=k) for k in ks]
        if not models or getattr(self, "facility_cost", None):
            raise ValueError("a sweep takes at least one k, and no facility cost")
        if X is not None:
            self._fit_each(models, X, sample_weight, watch, None)
            return models
        if not self._tree or any(model.n_clusters > self._tree.scheme.size for model in models):
            raise ValueError("first call partial_fit, with n_clusters as the greatest k")
        for model in models:
            model.check_settings()
            model._begin(self._tree, self._names(), self.skipped_)
            model.settle(watch)
        return models

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        self.fit(X, y, sample_weight)
        return self.labels_ if self.compute_labels else self.predict(X)

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        return self.fit(X, y, sample_weight).transform(X)

    def partial_fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> Self:
        """Take in more points, in one pass and in bounded memory."""
        if (
            self._tree
            and not checkpoint
            and (points := self._plain(X, sample_weight, self._tree)) is not None
        ):
            self.check_settings()
            self._begin(self._tree.with_array(points), self._names(), self.skipped_)
        else:
            for _ in self.follow(X, sample_weight, checkpoint=checkpoint):
                pass
        return self

    def follow(
        self, X: Any, sample_weight: Any = None, *, checkpoint: str | os.PathLike[str] | None = None
    ) -> Iterator[float | None]:
        """Do what `partial_fit` does, and pause after each portion, so that the centres can be looked at.
        It yields the share of the input that has been read, or None if that has no end."""
        self.check_settings()
        state = Progress(self._tree or self._first_tree(), self._names(), vars(self).get("skipped_", []))
        allowed = self.skip_bad + len(state.skipped)
        with (
            Checkpoint(checkpoint, self._stream_settings()) if checkpoint else nullcontext() as saved,
            engine_for(X, self.engine) as engine,
        ):
            if saved and (resumed := saved.load(state.tree.scheme)):
                if state.tree.rows > resumed.tree.rows:
                    raise minihop.InputError(
                        f"this estimator has seen more than {checkpoint} holds; resume with a new one"
                    )
                self._adopt(state := resumed)
            for portion in engine.portions(as_points(X, sample_weight), state.position):
                state = replace(state, position=portion.position)
                if portion:
                    with cached(engine, portion, max(0, allowed - len(state.skipped))) as passes:
                        self._adopt(state := self._grown(state, passes))
                if saved:
                    saved.note(state)
                yield portion.progress

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """The centres of a stream are found when they are first asked for."""
            if name not in FITTED or not (self._tree and self._tree.rows):
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
            return vars(self.settle())[name]

    def settle(self, watch: Watch | None = None) -> Self:
        """Find the centres of what `partial_fit` has seen, now."""
        if not (tree := self._tree):
            raise ValueError("first call partial_fit")
        carried = tree.levels[0].points if tree.scheme.appends and tree.levels else None
        self._keep(self._solve(summary := tree.summary(), tree.scheme, carried, watch)[0])
        if (
            getattr(self, "facility_cost", None)
            and len(summary) < min(tree.rows, 2 * len(self.sizes_))
            and self.ssq_
        ):
            warnings.warn(
                "most of the summary's points opened, so more might be better; raise the summary's size",
                stacklevel=3,
            )
        return self

    @property
    def summary_(self) -> Summary:
        """The weighted points that stand for what `partial_fit` has seen."""
        if not self._tree:
            raise AttributeError("only partial_fit keeps a summary")
        return self._tree.summary()

    def weighted_points(self, X: Any = None, sample_weight: Any = None) -> list[str]:
        """Without X, they are of what `partial_fit` has seen."""
        if X is None:
            return list(self._centers().describe(self.summary_).clusters.lines())
        return super().weighted_points(X, sample_weight)

    def _fit_each(
        self, models: list[Self], X: Any, weights: Any, watch: Watch | None, snapshots: str | None
    ) -> None:
        for model in models:
            model.check_settings()
        k = max(model._expected() for model in models)
        with (
            engine_for(X, self.engine, k if self._by_position else 0) as engine,
            cached(engine, as_points(X, weights), self.skip_bad) as passes,
        ):
            space = self._space().named(passes.names)
            tree = Tree(Scheme(k, space, 0, size=self.summary_size or 0))
            summary = cache(partial(self._summarize, X, weights, tree, passes))
            for model in models:
                rng = np.random.default_rng(model.random_state)
                found = model._find(
                    Problem(passes, summary, space, rng, model.compute_labels, watch, snapshots)
                )
                model._begin(None, passes.names, passes.skipped)
                model._keep(found)

    def _summarize(self, X: Any, weights: Any, tree: Tree, passes: Passes) -> Summary:
        points = self._plain(X, weights, tree)
        return (tree.with_input(passes) if points is None else tree.with_array(points)).summary()

    def _solve(
        self, summary: Summary, scheme: Scheme, carried: Array | None, watch: Watch | None = None
    ) -> tuple[Found, Summary]:
        """Return the fitted attributes for a summary, and its clusters."""
        points = as_points(summary.points if self._by_position else summary.means, summary.weights)
        with minihop.inline(1) as engine, cached(engine, points) as passes:
            rng = np.random.default_rng(scheme.seed)
            found = self._find(
                Problem(passes, lambda: summary, scheme.space, rng, watch=watch, carried=carried)
            )
        described = Centers(found["cluster_centers_"], found["space_"], self._by_position).describe(summary)
        sizes = {"sizes_": described.clusters.counts, "weights_": described.clusters.weights}
        return found | sizes | self._costs(described), described.clusters

    def _keep(self, found: Found) -> None:
        vars(self).update(found, n_features_in_=found["cluster_centers_"].shape[1])
        if (
            getattr(self, "facility_cost", None) is None
            and (count := len(self.cluster_centers_)) < self.n_clusters
        ):
            message = f"found only {count} of {self.n_clusters} clusters: there are no more distinct points"
            warnings.warn(message, stacklevel=4)

    def _adopt(self, state: Progress) -> None:
        self._begin(state.tree, state.names, state.skipped)

    def _begin(self, tree: Tree | None, names: list[str], skipped: list[str]) -> None:
        """Forget the centres, since the points have changed."""
        for name in (*FITTED, "labels_"):
            vars(self).pop(name, None)
        self._tree, self.skipped_ = tree, skipped
        self.n_samples_seen_ = tree.rows if tree else 0
        self._name(names)

    def _grown(self, state: Progress, passes: Passes) -> Progress:
        self._check_names(passes.names)
        tree = state.tree
        if not tree.dimension:
            tree = replace(tree, scheme=replace(tree.scheme, space=tree.scheme.space.named(passes.names)))
        tree = tree.with_input(passes)
        return Progress(tree, state.names or passes.names, state.skipped + passes.skipped, state.position)

    def _plain(self, X: Any, weights: Any, tree: Tree) -> Array | None:
        """Good numbers in an array need no job, unless an engine was given and they would finish a leaf."""
        if weights is not None or tree.scheme.space.sphere or (points := self._as_batch(X)) is None:
            return None
        if self.engine and len(points) >= tree.of_dimension(points.shape[1]).room:
            return None
        with np.errstate(all="ignore"):
            return points if np.isfinite(points.sum()) else None

    def _first_tree(self) -> Tree:
        """After `fit`, the stream begins with the clusters that were found, as weighted points."""
        seed = int(np.random.default_rng(self.random_state).integers(1 << 63))
        is_fitted = self.__sklearn_is_fitted__()
        space = replace(self.space_, shift=(), scale=()) if is_fitted else self._space()
        sizes = {"chunk": self.chunk_size or 0, "size": self.summary_size or 0}
        tree = Tree(
            self._scheme(k=self._expected(), space=space, seed=seed, half_life=self.half_life, **sizes)
        )
        if not is_fitted:
            return tree
        clusters = replace(Summary.of(self.cluster_centers_, self.weights_, space), counts=self.sizes_)
        shares = np.ones(clusters.means.shape[1])  # Of the SSQ, along each axis.
        if scale := self.space_.scale:
            between = np.average(self.space_.scaled(clusters.means) ** 2, axis=0, weights=self.weights_)
            shares = np.maximum(1e-9, 1 - between)
        clusters.scatter += np.outer(
            self.weights_ / self.weights_.sum(), self.ssq_ * shares / shares.sum() * np.square(scale or 1)
        )
        return replace(tree.of_dimension(clusters.points.shape[1]), levels=(clusters,))

    def _stream_settings(self) -> dict[str, Any]:
        """Those that shape the summary. A checkpoint is resumed only with the same."""
        names = (
            "n_clusters",
            "standardize",
            "metric",
            "scheme",
            "levels",
            "chunk_size",
            "summary_size",
            "half_life",
        )
        seed = self.random_state if isinstance(self.random_state, int | np.integer) else None
        settings = {name: value for name, value in self.get_params().items() if name in names}
        return {"algorithm": type(self).__name__, "random_state": seed} | settings
