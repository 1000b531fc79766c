"""Records in memory, as an input that can be thinned and cut anywhere while each keeps its key."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby, pairwise
from typing import Any, NamedTuple

lazy import numpy as np
lazy import pyarrow as pa

from minihop.client.plan import as_source
from minihop.client.site import batches_here
from minihop.inputs.base import Batch, Piece, Site, Source
from minihop.inputs.items import Objects
from minihop.inputs.pairs import Pairs


class Record(NamedTuple):
    key: Any
    value: Any
    form: str = "items"  # What a `batch_mapper` gets: "items", "pairs", "text", "rows" or "points".
    input: str | None = None
    path: str | None = None
    weight: float | None = None


@dataclass(eq=False)
class Records(Source):
    records: list[Record]
    cuts: Sequence[int] | None = None  # Where splits begin. By default there are two.

    @classmethod
    def of(cls, given: Any) -> Records:
        """Read a list, any input, or a dict of named ones."""
        if isinstance(given, Records):
            return given
        if isinstance(given, Mapping):
            return cls(
                [it._replace(input=name) for name, part in given.items() for it in cls.of(part).records]
            )
        if isinstance(given, list | tuple | range):
            return cls([Record(*pair) for pair in enumerate(given)])
        records: list[Record] = []
        for piece, batch in batches_here(as_source(given)):
            form = _form_of(batch)
            pairs = batch.records(0, len(batch))
            weights = [None] * len(batch) if batch.weights is None else batch.weights.tolist()
            records += (
                Record(*pair, form, path=piece.path, weight=it)
                for pair, it in zip(pairs, weights, strict=True)
            )
        return cls(records)

    def as_input(self) -> Any:
        names = dict.fromkeys(it.input for it in self.records)
        if not names or None in names:
            return self
        inputs = {}
        start = 0
        for name in names:
            own = [it for it in self.records if it.input == name]
            inputs[name] = replace(self, records=own, cuts=self.cuts and [cut - start for cut in self.cuts])
            start += len(own)
        return inputs

    def splits(self, site: Site) -> list[list[Piece]]:
        count = len(self.records)
        cuts = [(count + 1) // 2] if self.cuts is None else self.cuts
        bounds = pairwise(sorted({0, count, *(cut for cut in cuts if 0 < cut < count)}))
        runs = (groupby(self.records[start:stop], lambda it: it.path) for start, stop in bounds)
        return [[_Stretch(own := list(run), len(own), path) for path, run in split] for split in runs]


def lines(texts: Iterable[str] | str) -> Records:
    """Lines as `minihop.text` gives them: keyed by byte offset, and in a batch, an Arrow array."""
    if isinstance(texts, str):
        texts = re.findall(r"([^\r\n]*)(?:\r\n?|\n)", texts.removesuffix("\n") + "\n")
    texts = list(texts)
    offsets = accumulate((len(text.encode()) + 1 for text in texts), initial=0)
    return Records([Record(offset, text, "text") for offset, text in zip(offsets, texts, strict=False)])


def pairs(given: Iterable[tuple[Any, Any]] | Mapping[Any, Any]) -> Records:
    """Keys and values as an earlier job gives them."""
    items = given.items() if isinstance(given, Mapping) else given
    return Records([Record(key, value, "pairs") for key, value in items])


def _form_of(batch: Batch) -> str:
    if isinstance(batch, Objects) and type(batch).data is Objects.data:
        return "items"
    if isinstance(batch, Pairs):
        return "pairs"
    first = next(iter(batch.records(0, len(batch))), (None, ""))[1]
    if isinstance(first, str):
        return "text"
    return "rows" if isinstance(first, dict) else "points"


@dataclass
class _Stretch(Piece):
    records: list[Record]
    size: int
    path: str | None

    def batches(self, tolerate: int) -> Iterator[Batch]:
        keys, values, forms, _, _, weights = map(list, zip(*self.records, strict=True))
        batch = _Given(keys, values, self.size, "key")
        batch.form = forms[0]
        if weights[0] is not None:
            batch.weights = np.array(weights)
        yield batch


class _Given(Pairs):
    form: str

    def data(self) -> Any:
        if self.form == "items":
            return self.values
        if self.form == "pairs":
            return super().data()
        if self.form == "points":
            return np.array(self.values)
        if self.form == "text":
            return pa.array(self.values, pa.string())
        return pa.RecordBatch.from_pylist(self.values)
