"""`minihop pack` and `minihop cat`: documents into a SequenceFile, and a SequenceFile onto the screen."""

import os
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from typing import Any

import click

import minihop
from minihop.cli.options import PATH, encoding_option, inputs_argument, option
from minihop.cli.terminal import printable, report_skipped
from minihop.client.site import batches_here
from minihop.hadoop.compression import CODECS
from minihop.hadoop.writer import COMPRESSIONS, SequenceFormat, Writer
from minihop.inputs.base import Batch
lazy from minihop.data.tsv import encode_lines
lazy from minihop.hadoop.reader import Reader
lazy from minihop.inputs.files.find import find


@click.command(short_help="Pack documents into a SequenceFile.")
@inputs_argument
@option("-o", "--output", type=PATH, metavar="FILE", required=True, help="Where to write.")
@option("--overwrite", is_flag=True, help="On success, replace the file if it is there.")
@option(
    "--compression",
    type=click.Choice(COMPRESSIONS),
    default="block",
    show_default=True,
    help="What is compressed at a time.",
)
@option(
    "--codec",
    type=click.Choice(list(CODECS)),
    default="zlib",
    show_default=True,
    help="How it is compressed.",
)
@encoding_option
@option(
    "--skip-bad", type=click.IntRange(0), default=0, metavar="N", help="Leave out up to N unreadable files."
)
def pack(
    inputs: Sequence[str],
    output: str,
    overwrite: bool,
    compression: str,
    codec: str,
    encoding: str | None,
    skip_bad: int,
) -> None:
    """Write the files of folders or archives as one SequenceFile, which Hadoop and Mahout read.

    A key is a file's path below its folder, and a value is its text in UTF-8. Both are Text.

    \b
      minihop pack books/ -o books.seq
    """
    if os.path.lexists(output) and not (overwrite and os.path.isfile(output)):
        raise FileExistsError(
            f"the output {output} exists; name another, or if it is a file, pass --overwrite"
        )
    target = os.path.realpath(output)
    if any(os.path.commonpath([target, it]) == it for it in map(os.path.realpath, inputs)):
        raise click.UsageError(f"the output {output} is among the inputs; write it elsewhere")
    if not os.path.isdir(os.path.dirname(target)):
        raise FileNotFoundError(f"the folder of {output} does not exist")
    writer = Writer(SequenceFormat("Text", "Text", compression, codec))
    counts = Counter(documents=0)
    skipped: list[str] = []
    with tempfile.TemporaryDirectory(prefix=".minihop-", dir=os.path.dirname(target)) as folder:
        with open(draft := os.path.join(folder, "draft"), "wb") as file:
            for _, batch in batches_here(
                minihop.documents(*inputs, format="files", encoding=encoding), skip_bad
            ):
                skipped += (record.message for record in batch.bad)
                if len(skipped) > skip_bad:
                    raise minihop.InputError(f"more than {skip_bad} bad files. The last: {skipped[-1]}")
                counts.update(batch.counters, documents=len(batch))
                file.write(writer.write(*_columns(batch)))
            file.write(writer.finish())
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    report_skipped(skipped)
    click.echo(
        f"Wrote {output}. " + ", ".join(f"{name}: {total:,}" for name, total in counts.items()), err=True
    )


@click.command(short_help="Print SequenceFiles.")
@click.argument("inputs", metavar="FILE...", type=PATH, nargs=-1, required=True)
@option("--header", is_flag=True, help="Print each file's classes, compression and metadata instead.")
def cat(inputs: Sequence[str], header: bool) -> None:
    """Print each record of SequenceFiles, or of folders of them, as key<TAB>value.

    \b
      minihop cat books.seq
      minihop cat books.seq --header
    """
    if not header:
        for _, batch in batches_here(minihop.sequence_files(*inputs)):
            _print(encode_lines(*_columns(batch)))
        return
    for file in (file for path in inputs for file in find(path, None)):
        with file.open() as (stream, _):
            it = Reader(stream, file.size, file.name)
        about = {"key": it.key_class, "value": it.value_class, "codec": it.codec, "metadata": it.metadata}
        about["compression"] = "none"
        if it.codec:
            about["compression"] = "block" if it.in_blocks else "record"
        _print(encode_lines([file.name], [about]))


def _columns(batch: Batch) -> list[list[Any]]:
    pairs = batch.data()
    return [[key for key, _ in pairs], [value for _, value in pairs]]


def _print(lines: bytes) -> None:
    sys.stdout.buffer.write(printable(lines.decode()).encode() if sys.stdout.isatty() else lines)
    sys.stdout.buffer.flush()


COMMANDS = [pack, cat]
