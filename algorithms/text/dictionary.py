"""The terms that are kept, and the weighting: (1 + ln tf) x ln(N / df), scaled to unit length."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from ..common.space import Array
from .documents import Documents
from .tokens import as_numpy, joined, parted


@dataclass
class Tally:
    terms: str
    documents: Array  # That have each term: its df.
    counts: Array  # Of each in all.

    @classmethod
    def sum(cls, tallies: Iterable[Tally]) -> Tally:
        parts = list(tallies)
        encoded = pa.concat_arrays([parted(part.terms) for part in parts]).dictionary_encode()

        def by_term(columns: list[Array]) -> Array:
            weights = np.concatenate(columns)
            totals = np.bincount(as_numpy(encoded.indices), weights, minlength=len(encoded.dictionary))
            return totals.astype(np.int64)

        documents = by_term([part.documents for part in parts])
        counts = by_term([part.counts for part in parts])
        return cls(joined(encoded.dictionary), documents, counts)

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, chosen: Array) -> Tally:
        return Tally(joined(parted(self.terms).take(chosen)), self.documents[chosen], self.counts[chosen])

    def commonest(self, most: int) -> Tally:
        """In alphabetical order, which also settles ties."""
        order = as_numpy(pc.sort_indices(parted(self.terms)).cast(pa.int32()))
        return self[order[np.sort(np.argsort(-self.documents[order], kind="stable")[:most])]]


@dataclass
class Dictionary:
    tally: Tally
    documents: int  # N.

    @cached_property
    def idf(self) -> Array:
        return np.log(self.documents / self.tally.documents)

    def counts(self, documents: Documents) -> csr_array:
        """Put the counts in the dictionary's columns, and drop those of other terms."""
        places = as_numpy(pc.index_in(parted(documents.terms), parted(self.tally.terms)).fill_null(-1))
        known = np.flatnonzero(places >= 0)
        known = known[np.argsort(places[known])]
        matrix = documents.matrix.tocsc()[:, known].tocsr()
        return csr_array(
            (matrix.data, places[known][matrix.indices], matrix.indptr), (matrix.shape[0], len(self.tally))
        )

    def weigh(self, counts: csr_array) -> Any:
        vectors = csr_array(
            ((1 + np.log(counts.data)) * self.idf[counts.indices], counts.indices, counts.indptr),
            counts.shape,
            copy=True,
        )
        vectors.eliminate_zeros()  # A term that is in every document.
        lengths = np.sqrt(vectors.power(2).sum(axis=1))
        vectors.data /= lengths.repeat(np.diff(vectors.indptr))
        return vectors
