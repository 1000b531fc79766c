"""Carries out a clustering command: reads, fits, shows progress, and hands the result to `output`."""

import math
import time
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import click

import minihop
from minihop.cli import as_usage_error, counted, is_terminal, live, report_skipped

from ..common.clusterer import Clusterer
from ..common.passes import Passes, Step, as_one_job
from ..common.sampling import Sample
from . import output
from .options import Request
from .view import View
lazy from .plot import draw

_POINTS_SHOWN = 4000
_LOOK_EVERY = 1.0  # Seconds, in a stream.
_LOOK_SHARE = 0.2  # The most of its time that may go on finding centres to show.


class Session:
    def __init__(self, engine: minihop.Engine, request: Request, pause: float = 0.0) -> None:
        self.engine = engine
        self.request = request
        self.view = View(pause)
        self.points: minihop.Source
        if request.is_endless:
            encoding = request.reading.get("encoding", "utf-8")
            self.points = minihop.points(
                minihop.follow(request.inputs[0], encoding=encoding), **request.reading
            )
        else:
            self.points = minihop.points(*request.inputs, **request.reading)
        if not request.stream:
            self.points = engine.cache(self.points, join=True)

    def names(self) -> list[str] | None:
        """Of the columns, where they can be known before the points are read."""
        points = self.engine.cache(self.points) if self.request.can_be_read_again else self.points
        return getattr(points, "names", None)

    def cluster(self, model: Clusterer) -> None:
        model.set_params(engine=self.engine, compute_labels=False)
        with as_usage_error():
            model.check_settings()
        try:
            with self._showing():
                models = self._stream(model) if self.request.stream else self._fit(model)
        except KeyboardInterrupt:
            if model.n_samples_seen_:  # That is how a stream without an end ends.
                with self._showing():
                    models = self._of_stream(model)
                self._finish(models)
            raise
        self._finish(models)
        if self.request.labels:
            output.write_labels(self.request.labels, models[0], self.points)

    def _fit(self, model: Clusterer) -> list[Clusterer]:
        if is_terminal() or self.request.plot:
            passes = Passes(self.engine, self.points, model.skip_bad)
            self.view.points = passes.only(Sample(_POINTS_SHOWN, seed=0)).points
        if self.request.is_sweep:
            return model.sweep(self.points, self.request.ks, watch=self.view.show if is_terminal() else None)
        return [
            model.fit(
                self.points,
                watch=self.view.show,
                snapshots="1s" if is_terminal() and self.engine.takes_snapshots else None,
            )
        ]

    def _stream(self, model: Clusterer) -> list[Clusterer]:
        request = self.request
        shown = 0
        took = [0.0]  # By the last two looks.
        every = _LOOK_EVERY if request.every is None else request.every
        due = 0 if request.every is not None else time.monotonic() + every
        portions: Any = model.follow(self.points, checkpoint=request.checkpoint)
        with closing(portions):
            for progress in portions:
                if (began := time.monotonic()) < due or model.n_samples_seen_ == shown or progress == 1:
                    continue
                shown = model.n_samples_seen_
                with warnings.catch_warnings(action="ignore"), suppress(minihop.InputError):  # No weight yet.
                    models = self._of_stream(model, progress)
                    if request.every is not None:
                        self._publish(models)
                took = [took[-1], time.monotonic() - began]  # One slow look may be the kernels loading.
                due = began + max(every, min(took) / _LOOK_SHARE)
        return self._of_stream(model)

    def _of_stream(self, model: Clusterer, progress: float | None = None) -> list[Clusterer]:
        if not model.n_samples_seen_:
            raise minihop.InputError("there are no points to cluster")
        self.view.steps.clear()
        models = (
            model.sweep(None, self.request.ks) if self.request.is_sweep else [model.settle(self.view.note)]
        )
        if is_terminal() or self.request.plot:
            self.view.sample(model.summary_, _POINTS_SHOWN)
        costs = [it.cost_ for it in models]
        step = Step(
            "stream", model.n_samples_seen_, models[-1].cluster_centers_, costs[-1], progress or math.nan
        )
        self.view.show(step)
        return models

    @contextmanager
    def _showing(self) -> Iterator[None]:
        with output.noting_warnings(), as_one_job(), live(lambda: self.view, keep=True):
            yield

    def _finish(self, models: list[Clusterer]) -> None:
        click.echo(self._last_words(models), err=True)
        report_skipped(models[-1].skipped_)
        self._publish(models)

    def _last_words(self, models: list[Clusterer]) -> str:
        model = models[-1]
        took = f"{time.monotonic() - self.view.began:.1f} s"
        points = f"{model.sizes_.sum():,} points"
        if self.request.is_sweep:
            ks = self.request.ks
            return f"Took {took}: tried {len(ks):,} values of k from {ks[0]:,} to {ks[-1]:,}, on {points}."
        if self.request.stream:
            ending = f"Took {took}"
        else:
            unit = self.view.latest.stage if self.view.latest else "round"
            ending = "Converged after" if model.converged_.all() else "Stopped at the limit of"
            ending += f" {counted(model.n_iter_, unit)} in {took}"
        cost = "" if model.cost_ == model.ssq_ else f"cost {model.cost_:.8g}, "
        return f"{ending}: {counted(len(model.sizes_), 'cluster')} of {points}, {cost}SSQ {model.ssq_:.8g}."

    def _publish(self, models: list[Clusterer]) -> None:
        request = self.request
        model = models[-1]
        if request.is_sweep:
            output.print_costs(models, request.as_json)
        elif "-" not in (request.labels, request.save, request.weighted_output):
            output.print_centers(model, request.as_json)
        if request.save:
            model.read_with_ = {
                name: it for name, it in request.reading.items() if name in ("columns", "weights")
            }
            model.save(request.save)
        if request.weighted_output:
            output.write_lines(
                request.weighted_output, model.weighted_points(None if request.stream else self.points)
            )
        if request.plot:
            draw(request.plot, models, self.view)
