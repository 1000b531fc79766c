"""`minihop kmeans` and `minihop demo`. They join the command line through entry points."""

import json
import os
import shutil
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING, Any

import click

import minihop
from minihop.cli import engine_options, is_terminal, live, printable, reading_options, report_skipped

if TYPE_CHECKING:
    from .kmeans import KMeans

_DEMO_CLUSTERS = 12
_DEMO_PAUSE = 0.15  # Seconds after each iteration on a terminal. At full speed there is nothing to see.


@click.command(short_help="Cluster points by k-means.")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@click.option("-k", type=click.IntRange(1, 100_000), required=True, metavar="K", help="How many clusters.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, metavar="N")
@click.option(
    "--init", default="k-means++", show_default=True, help="k-means++, random, or a file of centres."
)
@click.option("--max-iter", type=click.IntRange(1, 10**9), default=300, show_default=True, metavar="N")
@click.option(
    "--tol",
    type=click.FloatRange(0),
    default=1e-4,
    show_default=True,
    metavar="X",
    help="Stop when the centres' squared moves sum to this share of the data's variance.",
)
@click.option("--delta", type=click.FloatRange(0), metavar="X", help="Instead, stop when none moves further.")
@click.option("--weights", metavar="COLUMN", help="The column that holds each point's weight.")
@click.option("--labels", metavar="FILE", help="Write row<TAB>cluster for every point. Both count from 0.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@reading_options
@engine_options
def kmeans(
    inputs: Sequence[str],
    k: int,
    seed: int,
    init: str,
    weights: str | None,
    labels: str | None,
    as_json: bool,
    reading: dict[str, Any],
    start_engine: Callable[[], minihop.Engine],
    **settings: Any,
) -> None:
    """Cluster the points in CSV, TSV, whitespace-separated, .npy or Parquet files, and print the centres.

    \b
      minihop kmeans points.csv -k 20
      minihop kmeans cities.csv.gz -k 50 --columns latitude,longitude --labels labels.tsv
    """
    if labels:
        _check_writable(labels, inputs)
    with start_engine() as engine:
        from .kmeans import KMeans

        source = minihop.points(*inputs, weights=weights, **reading)
        points = engine.cache(source)
        first = init if init in ("k-means++", "random") else _read_centers(engine, init, k, source.names)
        model = KMeans(k, init=first, random_state=seed, compute_labels=False, engine=engine, **settings)
        _fit(model, points)
        if labels:
            _write_labels(labels, model.predict_batches(points))
    report_skipped(model.skipped_)
    _print_result(model, source.names, as_json)


@click.command(short_help="Watch k-means settle on generated points.")
@click.option("--points", "count", type=click.IntRange(100, 10**8), default=1_000_000, show_default=True)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, metavar="N")
@engine_options
def demo(count: int, seed: int, start_engine: Callable[[], minihop.Engine]) -> None:
    """Generate clouds of points, and watch k-means move its centres from the middle into them.

    Every iteration is a MapReduce job. On a terminal there is a short pause after each.
    """
    with start_engine() as engine:
        import numpy as np

        from .kmeans import KMeans

        rng = np.random.default_rng(seed)
        grid = np.array([divmod(cloud, 3) for cloud in range(_DEMO_CLUSTERS)]) * 10.0
        clouds = grid + rng.uniform(-2, 2, grid.shape)
        points = clouds[rng.integers(_DEMO_CLUSTERS, size=count)] + rng.normal(0, 1.1, (count, 2))
        click.echo(f"Clustering {count:,} points. The very first run also compiles the kernel.", err=True)
        huddle = 0.4 * grid + 0.6 * grid.mean(axis=0)
        model = KMeans(_DEMO_CLUSTERS, init=huddle, compute_labels=False, engine=engine)
        _fit(model, engine.cache(minihop.points(points)), _DEMO_PAUSE)
    _print_result(model, ["x", "y"], as_json=False)


def _fit(model: "KMeans", points: minihop.Cached, pause: float = 0.0) -> None:
    from .clusters import as_one_job
    from .view import View

    view = View(pause)
    with as_one_job(), live(lambda: view, keep=True), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        if is_terminal() and model.engine:
            view.sample(model.engine, points, model.skip_bad)
        model.fit(points, watch=view.show, snapshots="1s" if is_terminal() else None)
    for warning in caught:
        click.echo(f"Note: {warning.message}.", err=True)
    ending = "Converged after" if model.converged_.all() else "Stopped at the limit of"
    iterations = f"{model.n_iter_} iteration{'s' * (model.n_iter_ > 1)}"
    found = f"{model.sizes_.sum():,} points, SSQ {model.inertia_:.8g}"
    click.echo(f"{ending} {iterations} in {time.monotonic() - view.began:.1f} s: {found}.", err=True)


def _print_result(model: "KMeans", names: list[str] | None, as_json: bool) -> None:
    centers, sizes = model.cluster_centers_.tolist(), model.sizes_.tolist()
    if as_json:
        summary = {"centers": centers, "sizes": sizes, "cost": model.inertia_, "ssq": model.inertia_}
        summary |= {"weights": model.weights_.tolist(), "converged": model.converged_.tolist()}
        click.echo(json.dumps(summary | {"iterations": model.n_iter_, "columns": names}))
        return
    names = names or [f"x{axis + 1}" for axis in range(model.n_features_in_)]
    click.echo("\t".join(["cluster", "size", *map(_heading, names)]))
    for cluster, (size, center) in enumerate(zip(sizes, centers, strict=True)):
        click.echo("\t".join([str(cluster), str(size), *(f"{value:.12g}" for value in center)]))


def _heading(name: str) -> str:
    return " ".join(printable(name).split())


class _Copy(minihop.Job):
    def batch_mapper(self, points: Any) -> Iterable[tuple[None, Any]]:
        yield None, points


def _read_centers(engine: minihop.Engine, path: str, k: int, names: list[str] | None) -> list[Any]:
    """Read first centres. If the file names the points' columns, take just those."""
    from .clusters import as_one_job

    if not os.path.exists(path):
        raise click.BadParameter(f"{path} is not k-means++, random, or a file", param_hint="--init")
    with as_one_job():
        try:
            batches = engine.run(_Copy(), _our_table(path, names) or minihop.points(path, columns=names))
        except minihop.InputError:
            batches = engine.run(_Copy(), minihop.points(path))
    centers = [center for _, batch in batches for center in batch]
    if len(centers) != k:
        raise click.BadParameter(f"{path} has {len(centers)} centres, and -k is {k}", param_hint="--init")
    return centers


def _our_table(path: str, names: list[str] | None) -> minihop.Source | None:
    """If the file is what `_print_result` wrote, give its centres without their numbers and sizes."""
    if not os.path.isfile(path):
        return None  # A pipe can be read only once.
    with open(path, encoding="utf-8", errors="replace") as file:
        header = file.readline().rstrip("\n").split("\t")
    wanted, axes = [_heading(name) for name in names or ()], header[2:]
    if header[:2] != ["cluster", "size"] or sorted(header) == sorted(wanted):
        return None
    by_name = wanted and wanted != axes and set(wanted) <= set(axes)
    columns = [2 + axis for axis in (map(axes.index, wanted) if by_name else range(len(axes)))]
    return minihop.points(path, columns=columns, delimiter="\t", header=True)


def _check_writable(path: str, inputs: Sequence[str]) -> None:
    if os.path.exists(path) and any(
        os.path.exists(given) and os.path.samefile(path, given) for given in inputs
    ):
        raise click.BadParameter(f"{path} is an input, and would be lost", param_hint="--labels")
    if os.path.isdir(path) or not os.access(os.path.dirname(path) or ".", os.W_OK):
        raise click.BadParameter(f"{path} cannot be written", param_hint="--labels")


def _write_labels(path: str, batches: Iterable[Any]) -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv

    style, first = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t"), 0
    with _replacing(path) as file:
        for labels in batches:
            rows = np.flatnonzero(labels >= 0)  # A skipped row keeps its number, and has no line.
            pyarrow.csv.write_csv(pa.table([rows + first, labels[rows]], ["row", "cluster"]), file, style)
            first += len(labels)


@contextmanager
def _replacing(path: str) -> Iterator[IO[bytes]]:
    """Write a file that takes the place of an earlier one only once it is whole."""
    if path == "-" or (os.path.exists(path) and not os.path.isfile(path)):
        with click.open_file(path, "wb") as stream:
            yield stream
        return
    target = os.path.realpath(path)
    with tempfile.TemporaryDirectory(prefix=".minihop-", dir=os.path.dirname(target)) as folder:
        with open(draft := os.path.join(folder, "labels"), "wb") as file:
            yield file
        if os.path.exists(target):
            shutil.copymode(target, draft)
        os.replace(draft, target)
