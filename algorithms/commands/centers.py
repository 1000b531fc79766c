"""Matches the columns of centres with those of points: for --init FILE, and for a saved model."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import click

import minihop

from ..common.clusterer import Clusterer
from ..common.passes import as_one_job
from .options import is_pipe
from .output import heading


class _Copy(minihop.Job):
    def batch_mapper(self, points: Any) -> Iterable[tuple[None, Any]]:
        yield None, points


def read_centers(engine: minihop.Engine, path: str, ks: Sequence[int], names: list[str] | None) -> list[Any]:
    """If the file names the points' columns, take just those."""
    if not os.path.exists(path):
        raise click.BadParameter(
            f"{path} is not search, k-means++, canopy, random, or a file", param_hint="--init"
        )
    with as_one_job():
        try:
            batches = engine.run(_Copy(), _our_table(path, names) or minihop.points(path, columns=names))
        except minihop.InputError:
            batches = engine.run(_Copy(), minihop.points(path))
    centers = [center for _, batch in batches for center in batch]
    if [len(centers)] != list(ks):
        wanted = ks[0] if len(ks) == 1 else "a range"
        raise click.BadParameter(
            f"{path} has {len(centers)} centres, and -k is {wanted}", param_hint="--init"
        )
    return centers


def _our_table(path: str, names: list[str] | None) -> minihop.Source | None:
    """If the file is what `print_centers` wrote, give its centres without their numbers and sizes."""
    if not os.path.isfile(path):
        return None  # A pipe can be read only once.
    with open(path, encoding="utf-8", errors="replace") as file:
        header = file.readline().rstrip("\n").split("\t")
    wanted = [heading(name) for name in names or ()]
    axes = header[2:]
    if header[:2] != ["cluster", "size"] or sorted(header) == sorted(wanted):
        return None
    by_name = wanted and wanted != axes and set(wanted) <= set(axes)
    columns = [2 + axis for axis in (map(axes.index, wanted) if by_name else range(len(axes)))]
    return minihop.points(path, columns=columns, delimiter="\t", header=True)


def points_for(
    model: Clusterer, engine: minihop.Engine, inputs: Sequence[str], reading: dict[str, Any]
) -> minihop.Source:
    """Take the model's columns by name, or as they were chosen. Failing that, a bare file will do."""
    # The names are taken from the model so that only the reader checks them, since their case may differ.
    names = list(vars(model).pop("feature_names_in_", ()))
    chosen: dict[str, Any] = {}
    if "columns" not in reading:
        chosen = {"columns": names} if names else model.read_with_
    try:
        return engine.cache(minihop.points(*inputs, **reading | chosen), join=True)
    except minihop.InputError:
        if not any(map(is_pipe, inputs)):
            with suppress(minihop.InputError):
                points = engine.cache(minihop.points(*inputs, **reading), join=True)
                if not points.names:
                    return points
        raise
