"""`minihop kmeans` and `minihop facility`. Each starts its engine first, and imports numpy meanwhile."""

from typing import Any

import click

from minihop.cli import StartEngine, option

from .options import Request, WordOrFile, canopy_option, clustering_options, k_option, tol_option
lazy from ..facility.estimator import FacilityLocation
lazy from ..kmeans.estimator import INITS, KMeans
lazy from .centers import read_centers
lazy from .session import Session


@click.command(short_help="Cluster points by k-means.")
@k_option(required=True)
@option(
    "--init",
    type=WordOrFile("search", "k-means++", "canopy", "random"),
    default="search",
    show_default=True,
    help="How to choose the first centres, or a file of them.",
)
@tol_option("Stop when the centres' squared moves sum to this share of the data's variance.")
@option("--delta", type=click.FloatRange(0), metavar="X", help="Instead, stop when none moves further.")
@canopy_option
@clustering_options(schemes=["coreset", "appending"])
def kmeans(request: Request, start_engine: StartEngine, init: Any, **settings: Any) -> None:
    """Cluster the points in CSV, TSV, whitespace-separated, .npy or Parquet files, and print the centres.

    \b
      minihop kmeans points.csv -k 20
      minihop kmeans cities.csv.gz -k 50 --columns lat,lon --labels labels.tsv
      minihop kmeans sensors.log -k 5 --follow --half-life 100000 --checkpoint state/
    """
    if request.is_sweep and settings.get("scheme") == "appending":
        raise click.UsageError("the appending scheme keeps only k centres, so it takes a single -k")
    with start_engine(request.is_small) as engine:
        session = Session(engine, request)
        if init not in INITS:
            init = read_centers(engine, init, request.ks, session.names())
        session.cluster(KMeans(request.ks[-1], init=init, **settings))


@click.command(short_help="Choose some of the points as facilities for the rest.")
@k_option(required=False)
@option(
    "--facility-cost",
    type=click.FloatRange(0, min_open=True),
    metavar="Z",
    help="Instead of -k: what a facility costs, in weight times distance.",
)
@option(
    "--metric",
    type=click.Choice(["euclidean", "great-circle"]),
    default="euclidean",
    show_default=True,
    help="great-circle takes latitude and longitude, and gives kilometres.",
)
@option(
    "--init",
    type=click.Choice(["search", "lsearch"]),
    default="search",
    show_default=True,
    help="search begins on a summary; lsearch makes every pass over all the points.",
)
@option("--candidates", type=click.IntRange(1, 10**9), metavar="N", help="Points to try in each round.")
@tol_option("Stop when a round gains less than this share of the cost.")
@option(
    "--levels",
    type=click.IntRange(2, 64),
    metavar="N",
    help="Of a stream: 2 is Small-Space, and more is Smaller-Space.  [default: as needed]",
)
@clustering_options(schemes=["coreset", "medians", "sampled"])
def facility(request: Request, start_engine: StartEngine, **settings: Any) -> None:
    """Open some of the points as facilities, so that the sum of distances to them is small.

    \b
      minihop facility points.csv -k 20
      minihop facility points.csv --facility-cost 5000
      minihop facility cities.csv -k 50 --columns lat,lon --weights population --metric great-circle
    """
    if bool(request.ks) == ("facility_cost" in settings):
        raise click.UsageError("give either -k or --facility-cost")
    with start_engine(request.is_small) as engine:
        Session(engine, request).cluster(FacilityLocation(max(request.ks, default=1), **settings))
