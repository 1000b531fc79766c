"""`minihop predict`."""

from collections.abc import Sequence
from typing import Any

import click

from minihop.cli import PATH, StartEngine, engine_options, inputs_argument, option, reading_options

from ..common.small import are_small
from .options import check_writable, document_options
lazy from ..common.clusterer import Clusterer
lazy from ..common.saved import load
lazy from . import text_output
lazy from .centers import points_for
lazy from .output import write_labels


@click.command(short_help="Give points or documents the clusters of a saved model.")
@click.argument("model_file", metavar="MODEL", type=PATH)
@inputs_argument
@option(
    "--labels", type=PATH, metavar="FILE", default="-", help="Where to write.  [default: standard output]"
)
@reading_options
@document_options
@engine_options
def predict(
    model_file: str,
    inputs: Sequence[str],
    labels: str,
    reading: dict[str, Any],
    skip_bad: int,
    start_engine: StartEngine,
) -> None:
    """Print id<TAB>cluster for every point or document, by a model that --save wrote. Rows count from 0.

    The model's columns are found by their names, or else as they were chosen for it.

    \b
      minihop kmeans points.csv -k 20 --save model.json
      minihop predict model.json more.csv --labels labels.tsv
    """
    check_writable({"--labels": labels}, [model_file, *inputs])
    model = load(model_file)
    with start_engine(are_small(inputs)) as engine:
        model.set_params(engine=engine, skip_bad=skip_bad)
        if not isinstance(model, Clusterer):
            text_output.predict(labels, model, inputs, reading)
        elif reading.keys() & {"format", "id_column"}:
            raise click.UsageError(
                f"--format and --id-column are for documents, and {model_file} is of points"
            )
        else:
            write_labels(labels, model, points_for(model, engine, inputs, reading), reports=True)
