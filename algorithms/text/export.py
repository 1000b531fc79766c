"""Writes each step from documents to vectors as a file, a batch at a time."""

import csv
import json
import os
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

import minihop

from ..common.space import Array
from .corpus import Corpus
from .dictionary import Dictionary
from .documents import Documents

FILES = "dictionary.tsv", "documents.tsv", "counts.npz", "vectors.npz"


@dataclass
class InDictionary(minihop.Job):
    dictionary: minihop.Shared[Dictionary]

    def mapper(self, key: None, documents: Documents) -> Iterator[tuple[None, Documents]]:
        bare = Documents(documents.ids, documents.rows, excerpts=[], checksums=documents.checksums)
        yield key, bare.holding(self.dictionary.value.counts(documents))


def as_cell(name: str | int) -> str:
    """An id as one field of a line. As in `minihop run`, one that would not be is written as JSON."""
    return json.dumps(name) if re.search(r'[\t\n\r\ud800-\udfff]|^"', str(name)) else str(name)


def export(engine: minihop.Engine, corpus: Corpus, folder: str) -> None:
    dictionary = corpus.dictionary
    tally = corpus.dictionary.tally
    result = engine.run(InDictionary(engine.share(dictionary)), corpus.counts)
    with open(os.path.join(folder, "dictionary.tsv"), "w", encoding="utf-8") as file:
        file.write("column\tterm\tcount\tdocuments\tidf\n")
        columns = (
            range(len(tally)),
            tally.terms.split(" "),
            tally.counts.tolist(),
            tally.documents.tolist(),
            dictionary.idf.tolist(),
        )
        file.writelines(map("{}\t{}\t{}\t{}\t{}\n".format, *columns, strict=False))
    with open(
        os.path.join(folder, "documents.tsv"), "w", encoding="utf-8", errors="backslashreplace", newline=""
    ) as file:
        table = csv.writer(file, "excel-tab")
        table.writerow(["row", "id"])
        row = first = 0
        for _, documents in result:
            table.writerows(enumerate(documents.names(first), row))
            row = row + len(documents.ids)
            first = first + documents.rows
    _write_matrix(os.path.join(folder, "counts.npz"), lambda: (it.matrix for _, it in result))
    _write_matrix(
        os.path.join(folder, "vectors.npz"), lambda: (dictionary.weigh(it.matrix) for _, it in result)
    )


def _write_matrix(path: str, parts: Callable[[], Iterable[Any]]) -> None:
    """What `scipy.sparse.save_npz` would write of the parts, if they were stacked."""
    lengths = [np.zeros(1, np.int64)]
    for part in parts():
        lengths.append(np.diff(part.indptr))
    starts = np.concatenate(lengths).cumsum()
    with open(path, "wb") as file:
        np.savez(file, format=b"csr", shape=(len(starts) - 1, part.shape[1]), indptr=starts, _is_array=True)
    with zipfile.ZipFile(path, "a") as archive:
        for name, dtype in ("data", part.dtype), ("indices", np.dtype(np.int32)):
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                header = {"descr": dtype.str, "fortran_order": False, "shape": (int(starts[-1]),)}
                npy: Any = np.lib.format
                npy.write_array_header_1_0(member, header)
                for each in parts():
                    values: Array = getattr(each, name)
                    member.write(values.astype(dtype).tobytes())
