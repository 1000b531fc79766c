"""`minihop demo`."""

import click
lazy import numpy as np

from minihop.cli import StartEngine, engine_options, option

from .options import Request, seed_option
lazy from ..kmeans.estimator import KMeans
lazy from .session import Session

_CLUSTERS = 12
_PAUSE = 0.15  # Seconds after each iteration on a terminal. At full speed there is nothing to see.


@click.command(short_help="Watch k-means settle on generated points.")
@option(
    "--points",
    "count",
    type=click.IntRange(100, 10**8),
    default=1_000_000,
    show_default=True,
    metavar="N",
    help="How many to generate.",
)
@seed_option
@engine_options
def demo(count: int, random_state: int, start_engine: StartEngine) -> None:
    """Generate clouds of points, and watch k-means move its centres from the middle into them.

    Every iteration is a MapReduce job. On a terminal there is a short pause after each.

    \b
      minihop demo
      minihop demo --points 100000 --dashboard
    """
    with start_engine() as engine:
        rng = np.random.default_rng(random_state)
        grid = np.array([divmod(cloud, 3) for cloud in range(_CLUSTERS)]) * 10.0
        clouds = grid + rng.uniform(-2, 2, grid.shape)
        points = clouds[rng.integers(_CLUSTERS, size=count)] + rng.normal(0, 1.1, (count, 2))
        click.echo(f"Clustering {count:,} points. The very first run also compiles the kernel.", err=True)
        huddle = 0.4 * grid + 0.6 * grid.mean(axis=0)
        session = Session(engine, Request([points], [_CLUSTERS]), _PAUSE)
        session.cluster(KMeans(_CLUSTERS, init=huddle))
