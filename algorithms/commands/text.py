"""`minihop cluster-text` and `minihop tfidf`."""

import os
import re
import tempfile
from collections.abc import Sequence
from typing import Any

import click

import minihop
from minihop.cli import (
    FOLDER,
    PATH,
    StartEngine,
    as_usage_error,
    engine_options,
    inputs_argument,
    json_option,
    option,
    overwrite_option,
    reading_options,
    report_skipped,
    together,
)

from ..common.small import are_small
from .options import (
    WordOrFile,
    canopy_option,
    check_writable,
    document_options,
    documents_of,
    max_iter_option,
    save_option,
    seed_option,
    tol_option,
)
lazy from ..common.files import replacing
lazy from ..common.passes import as_one_job
lazy from ..text.estimator import TextClustering
lazy from ..text.export import FILES, export
lazy from ..text.report import page
lazy from . import text_output


def _frequency(ctx: click.Context, param: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if text.isdecimal():
        return int(text)
    if match := re.fullmatch(r"(\d*\.?\d+)(%?)", text):
        share = float(match[1]) / (100 if match[2] else 1)
        if share <= 1:
            return share
    raise click.BadParameter(f"{text} is not a number of documents, or a share such as 0.5 or 50%")


def _stop_words(ctx: click.Context, param: click.Parameter, given: str) -> Any:
    if given.lower() in ("english", "none"):
        return "english" if given.lower() == "english" else None
    if not os.path.exists(given):
        raise click.BadParameter(f"{given} is not english, none, or a file of words")
    with minihop.inline(1) as engine:
        texts = [text for _, text in engine.run(_Copy(), minihop.documents(given, format="files"))]
    if not texts:
        raise click.BadParameter(f"{given} is not text; give a file with one word to a line")
    return texts


class _Copy(minihop.Job):
    def mapper(self, key: Any, value: Any) -> Any:
        yield key, value


# They give the command `inputs`, `reading`, `start_engine`, and the settings that make vectors.
_vector_options = together(
    inputs_argument,
    option(
        "--stop-words",
        type=WordOrFile("english", "none"),
        default="english",
        show_default=True,
        callback=_stop_words,
        help="The words to leave out.",
    ),
    option(
        "--min-df",
        metavar="N",
        callback=_frequency,
        help="Drop terms of fewer documents, or of a smaller share.  [default: 1 to 3]",
    ),
    option(
        "--max-df",
        metavar="N",
        callback=_frequency,
        default="0.9",
        show_default=True,
        help="Drop terms of more.",
    ),
    option("--max-terms", type=click.IntRange(1), metavar="N", help="Keep the commonest.  [default: 100000]"),
    reading_options,
    document_options,
    engine_options,
)


def _model(engine: minihop.Engine, **settings: Any) -> Any:
    with as_usage_error():
        model = TextClustering(engine=engine, **settings)
        model.check_settings()
    return model


@click.command(short_help="Cluster documents by their words.")
@option("-k", "n_clusters", type=click.IntRange(1), required=True, metavar="K", help="How many clusters.")
@seed_option
@option(
    "--init",
    type=click.Choice(["search", "canopy", "random"]),
    default="search",
    show_default=True,
    help="How to choose the first centres.",
)
@canopy_option
@max_iter_option(100)
@tol_option("Stop when the cosines would rise by less than this share.")
@json_option
@option(
    "--labels", type=PATH, metavar="FILE", help="Write id<TAB>cluster for every document. -1 is unclustered."
)
@save_option
@option("--report", type=PATH, metavar="FILE.html", help="Write a page for browsing the clusters.")
@_vector_options
def cluster_text(
    inputs: Sequence[str], reading: dict[str, Any], start_engine: StartEngine, as_json: bool, **settings: Any
) -> None:
    """Cluster documents, and print each cluster's size, top terms and most typical documents.

    An INPUT is a folder, a tar or zip archive, a table with a column of text, a SequenceFile, or a single
    file with a document on each line.

    \b
      minihop cluster-text 20news/ -k 20 --report clusters.html
      minihop cluster-text reviews.csv -k 10 --columns title,body --id-column id --labels labels.tsv
    """
    labels, save, report = map(settings.pop, ["labels", "save", "report"])
    check_writable({"--labels": labels, "--save": save, "--report": report}, inputs)
    with start_engine(are_small(inputs)) as engine:
        model = _model(engine, compute_labels=bool(labels), **settings)
        text_output.fit(model, documents_of(inputs, reading))
    if "-" not in (labels, save, report):
        text_output.print_clusters(model, as_json)
    if labels:
        text_output.write_labels(labels, [(model.ids_, model.labels_)])
    if save:
        model.read_with_ = {name: it for name, it in reading.items() if name not in ("split_size", "footer")}
        model.save(save)
    if report:
        names = ", ".join(os.path.basename(it.rstrip("/")) for it in inputs[:3])
        if len(inputs) > 3:
            names += ", …"
        with replacing(report) as file:
            file.write(page(model, names))


@click.command(short_help="Turn documents into tf-idf vectors.")
@option("-o", "--output", type=FOLDER, metavar="DIR", required=True, help="Where to write.")
@overwrite_option
@_vector_options
def tfidf(
    inputs: Sequence[str],
    reading: dict[str, Any],
    start_engine: StartEngine,
    output: str,
    overwrite: bool,
    **settings: Any,
) -> None:
    """Write dictionary.tsv and documents.tsv, which pandas opens, and counts.npz and vectors.npz, which
    scipy.sparse.load_npz opens. These are the vectors that cluster-text clusters.

    \b
      minihop tfidf 20news/ -o vectors/ --min-df 5
    """
    target = os.path.realpath(output)
    replaceable = set(FILES if overwrite else ())
    if os.path.exists(target) and not (os.path.isdir(target) and set(os.listdir(target)) <= replaceable):
        raise FileExistsError(
            f"the output {output} exists; name another, or if tfidf wrote it, pass --overwrite"
        )
    if any(os.path.commonpath([target, it]) in (it, target) for it in map(os.path.realpath, inputs)):
        raise click.UsageError(f"the output {output} overlaps an input; write it elsewhere")
    os.makedirs(os.path.dirname(target), exist_ok=True)
    with (
        start_engine(are_small(inputs)) as engine,
        as_one_job(),
        tempfile.TemporaryDirectory(prefix=".minihop-", dir=os.path.dirname(target)) as hidden,
    ):
        corpus = _model(engine, n_clusters=1, **settings).read(engine, documents_of(inputs, reading))
        os.mkdir(draft := os.path.join(hidden, "draft"))
        export(engine, corpus, draft)
        if os.path.exists(target):
            os.rename(target, os.path.join(hidden, "earlier"))
        os.rename(draft, target)
    report_skipped(corpus.skipped)
    found = f"{corpus.dictionary.documents:,} documents, {len(corpus.dictionary.tally):,} terms"
    binary = f" Binary files skipped: {corpus.binary:,}." if corpus.binary else ""
    click.echo(f"Wrote {output}: {found}.{binary}", err=True)
