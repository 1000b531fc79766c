"""From documents to vectors, in the paper's steps. What each gives stays on the tasktrackers.

Tokenize ──▶ counts ──▶ CountTerms | KeepCommonest ──▶ dictionary
               └──────────────────▶ Weigh ◀───────────────┘
"""

import math
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

import minihop

from . import tokens
from .dictionary import Dictionary, Tally
from .documents import Documents
from .stop_words import ENGLISH

MOST_TERMS = 1_000_000
BINARY = "binary files skipped"  # The counter of `minihop.documents`.
_BATCH_DOCUMENTS = 8192
_BATCH_CHARACTERS = 6 << 20
_EXCERPT = 300  # Characters.
_TALLIES_AT_ONCE = 32


@dataclass
class Tokenize(minihop.Job):
    """Gathers small batches and cuts large ones, so that each `Documents` is worth a pass of its own."""

    stop_words: list[str]

    depends_on_splits = True

    def setup(self) -> None:
        self.ids: list[str | int] = []
        self.texts: list[str] = []
        self.rows = 0
        self.size = 0

    def batch_mapper(self, batch: Any) -> Iterator[tuple[None, Documents]]:
        skipped = set(self.context.skipped)
        records = iter(batch if isinstance(batch, list) else batch.to_pylist())
        for place in range(len(batch) + len(skipped)):
            self.rows += 1
            if place not in skipped:
                self._add(next(records))
            if len(self.texts) == _BATCH_DOCUMENTS or self.size > _BATCH_CHARACTERS:
                yield from self.teardown()

    def teardown(self) -> Iterator[tuple[None, Documents]]:
        if self.rows:
            terms, counts = tokens.count(self.texts, self.stop_words)
            checksums = np.array(
                [zlib.crc32(text.encode(errors="replace")) for text in self.texts], np.uint32
            )
            documents = Documents(self.ids, self.rows, [text[:_EXCERPT] for text in self.texts], checksums)
            self.context.count("documents", len(self.texts))
            yield None, documents.holding(counts, tokens.joined(terms))
        self.setup()

    def _add(self, record: Any) -> None:
        name, text = record if isinstance(record, tuple) and len(record) == 2 else (None, record)
        if not isinstance(text, str):
            if text is not None and text == text:  # NaN is how pandas says None.
                raise minihop.InputError(f"a document is a str, or an id and a str; not {record!r:.80}")
            text = ""
        self.ids.append(name if isinstance(name, str) else self.rows - 1)
        self.texts.append(text)
        self.size += len(text)


@dataclass
class CountTerms(minihop.Job):
    """Each term's document frequency and count. Terms travel in bundles, dealt by some of their bytes."""

    bundles: int
    fewest: int
    most: int

    def mapper(self, key: None, documents: Documents) -> Iterator[tuple[int, Tally]]:
        matrix = documents.matrix
        terms = tokens.parted(documents.terms)
        frequencies = np.bincount(matrix.indices, minlength=len(terms))
        counts = matrix.sum(axis=0)
        bundles = tokens.scattered(terms) % self.bundles
        for bundle in np.unique(bundles).tolist():
            chosen = np.flatnonzero(bundles == bundle)
            yield bundle, Tally(tokens.joined(terms.take(chosen)), frequencies[chosen], counts[chosen])

    def reducer(self, bundle: int, tallies: Iterable[Tally]) -> Iterator[tuple[None, Tally]]:
        tally = _sum(tallies)
        yield None, tally[np.flatnonzero((tally.documents >= self.fewest) & (tally.documents <= self.most))]


@dataclass
class KeepCommonest(minihop.Job):
    most: int

    def mapper(self, key: None, tally: Tally) -> Iterator[tuple[None, Tally]]:
        yield key, tally.commonest(self.most) if len(tally) > self.most else tally

    def reducer(self, key: None, tallies: Iterable[Tally]) -> Iterator[tuple[None, Tally]]:
        yield key, _sum(tallies, self.most).commonest(self.most)


def _sum(tallies: Iterable[Tally], most: int = 0) -> Tally:
    waiting = iter(tallies)
    total: list[Tally] = []
    while more := list(islice(waiting, _TALLIES_AT_ONCE)):
        total = [Tally.sum(total + more)]
        if len(total[0]) > 2 * most > 0:
            total = [total[0].commonest(most)]
    return total[0]


@dataclass
class Weigh(minihop.Job):
    dictionary: minihop.Shared[Dictionary]

    def mapper(self, key: None, documents: Documents) -> Iterator[tuple[None, Documents]]:
        dictionary = self.dictionary.value
        vectors = dictionary.weigh(dictionary.counts(documents)).astype(np.float32)
        self.context.count("weights", vectors.nnz)
        yield key, documents.holding(vectors)


@dataclass
class Corpus:
    counts: minihop.Source
    dictionary: Dictionary
    binary: int
    skipped: list[str]

    @classmethod
    def read(
        cls,
        engine: minihop.Engine,
        source: Any,
        stop_words: Any,
        min_df: float | None,
        max_df: float,
        max_terms: int,
        skip_bad: int,
    ) -> Corpus:
        """A document frequency is a number of documents if it is an int, and otherwise a share of them."""
        run = engine.submit(Tokenize(_folded(stop_words)), source, skip_bad=skip_bad)
        counts = run.output()
        total = run.counters.get("documents", 0)
        if not total:
            but = f", only {run.counters[BINARY]:,} binary files" if BINARY in run.counters else ""
            raise minihop.InputError(f"there are no documents{but}")
        if min_df is None:
            min_df = _usual_min_df(total)
        fewest = math.ceil(min_df * total - 1e-9) if isinstance(min_df, float) else min_df
        most = math.floor(max_df * total + 1e-9) if isinstance(max_df, float) else max_df
        bundles = min(256, 2 + total // 20_000)
        job = minihop.chain(CountTerms(bundles, fewest, most), KeepCommonest(max_terms))
        for _, tally in engine.run(job, counts, reducers=[bundles, 1]):
            if len(tally):
                return cls(counts, Dictionary(tally, total), run.counters.get(BINARY, 0), run.skipped)
        raise minihop.InputError(
            f"no term is in at least {fewest:,} and at most {most:,} of the {total:,} documents; "
            "give more documents, or widen min_df and max_df (--min-df, --max-df)"
        )


def _usual_min_df(documents: int) -> int:
    """A term of one document joins it to no other, but a small corpus can spare none."""
    if documents < 50:
        return 1
    return 2 if documents < 10_000 else 3


def _folded(stop_words: Any) -> list[str]:
    if isinstance(stop_words, str):
        return sorted(ENGLISH)
    words = [] if stop_words is None else list(map(str, stop_words))
    return sorted(set(tokens.split([*words, ""]).values.to_pylist()))
