"""A batch of documents as a sparse matrix, in a form that a job can yield."""

from dataclasses import dataclass, replace
from typing import Any

from scipy.sparse import csr_array

from ..common.space import Array


@dataclass
class Documents:
    """A row for each. The columns of counts are `terms`, and those of weights are the dictionary's."""

    ids: list[str | int]  # A number counts rows from the start of the batch...
    rows: int  # ... which has so many, with those that were skipped.
    excerpts: list[str]
    checksums: Array
    terms: str = ""
    parts: tuple[Array, ...] = ()
    width: int = 0

    @property
    def matrix(self) -> csr_array:
        return csr_array(self.parts, (len(self.ids), self.width))

    def holding(self, matrix: Any, terms: str = "") -> Documents:
        matrix = matrix.tocsr()
        return replace(
            self, terms=terms, parts=(matrix.data, matrix.indices, matrix.indptr), width=matrix.shape[1]
        )

    def names(self, first_row: int) -> list[str | int]:
        return [it if isinstance(it, str) else first_row + it for it in self.ids]
