"""Prints and writes what was found."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import click
import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.csv

import minihop
from minihop.cli import printable, report_skipped

from ..common.clusterer import Clusterer
from ..common.files import as_json, replacing


@contextmanager
def noting_warnings() -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield
    for warning in caught:
        click.echo(f"Note: {warning.message}.", err=True)


def print_centers(model: Clusterer, is_json: bool) -> None:
    if is_json:
        fields = {
            "centers": model.cluster_centers_,
            "sizes": model.sizes_,
            "cost": model.cost_,
            "ssq": model.ssq_,
            "weights": model.weights_,
            "converged": model.converged_,
            "iterations": model.n_iter_,
            "columns": getattr(model, "feature_names_in_", None),
        }
        _print([as_json(fields)])
        return
    rows = zip(range(len(model.sizes_)), model.sizes_, *model.cluster_centers_.T.tolist(), strict=True)
    _print_table(["cluster", "size", *map(heading, axes_of(model))], rows)


def print_costs(models: list[Clusterer], is_json: bool) -> None:
    rows = [(model.n_clusters, model.cost_, model.ssq_) for model in models]
    if is_json:
        _print([as_json(dict(zip(["k", "cost", "ssq"], zip(*rows, strict=True), strict=True)))])
    else:
        _print_table(["k", "cost", "ssq"], rows)


def axes_of(model: Clusterer) -> list[str]:
    return list(getattr(model, "feature_names_in_", [f"x{axis + 1}" for axis in range(model.n_features_in_)]))


def heading(name: str) -> str:
    """On one line, and as text even to a spreadsheet."""
    name = " ".join(printable(name).split())
    return f"'{name}" if name.startswith(("=", "+", "-", "@")) else name


def write_lines(path: str, lines: Iterable[str]) -> None:
    with replacing(path) as file:
        file.writelines(f"{line}\n".encode() for line in lines)


def write_labels(path: str, model: Clusterer, points: minihop.Source, reports: bool = False) -> None:
    style = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t")
    first = 0
    skipped: list[str] = []
    with replacing(path) as file:
        for labels in model.predict_batches(points, skipped):
            rows = np.flatnonzero(labels >= 0)  # A skipped row keeps its number, and has no line.
            columns = [  # `pa.array` would import pandas.
                pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(it.astype(np.int64))])
                for it in (rows + first, labels[rows])
            ]
            pyarrow.csv.write_csv(pa.RecordBatch.from_arrays(columns, ["row", "cluster"]), file, style)
            first += len(labels)
    if reports:
        report_skipped(skipped)


def _print_table(header: list[str], rows: Iterable[Iterable[Any]]) -> None:
    _print(["\t".join(header), *("\t".join(f"{value:.15g}" for value in row) for row in rows)])


def _print(lines: list[str]) -> None:
    """Not by `click.echo`, but through `sys.stdout` as it is now, so that lines go above the live picture."""
    print(*lines, sep="\n", flush=True)
