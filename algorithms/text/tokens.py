"""Cuts documents into words, and counts each word in each document.

A word is a run of letters, marks and digits, in any script, with case and compatibility forms folded.
Scripts that put no spaces between words give each pair of neighbouring characters instead.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csc_array, csr_array

_LONGEST = 40  # Characters. What is longer is a URL's tail or encoded data.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\U00020000-\U000323af"
_RUN = re.compile(f"[{_UNSPACED}]+")
# Soft hyphens, joiners and trade marks.
_INVISIBLE = re.compile("[\u00ad\u200c\u200d\u2060\u2120\u2122\ud800-\udfff]")
# For `translate`: ASCII letters become lower case, and ASCII punctuation a space. Other bytes stay.
_ASCII = bytes(ord(it.lower() if it.isalnum() else " ") for it in map(chr, range(128)))
_ASCII += bytes(range(128, 256))


def split(texts: Sequence[str]) -> Any:
    """Return an Arrow list of each text's words. Some may be empty."""
    texts = list(texts)
    if foreign := [index for index, text in enumerate(texts) if not text.isascii()]:
        folded = [
            unicodedata.normalize("NFKC", _INVISIBLE.sub("", texts[index])).casefold().replace("i\u0307", "i")
            for index in foreign
        ]
        spaced = pc.replace_substring_regex(pa.array(folded, pa.string()), r"[^\x00-\x7f\pL\pM\pN]+", " ")
        for index, text in zip(foreign, spaced.to_pylist(), strict=True):
            texts[index] = _RUN.sub(_in_pairs, text)
    _, offsets, data = pa.array(texts, pa.string()).buffers()
    data = pa.py_buffer(data.to_pybytes().translate(_ASCII))
    return pc.ascii_split_whitespace(pa.StringArray.from_buffers(len(texts), offsets, data))


def _in_pairs(run: re.Match[str]) -> str:
    return f" {' '.join(map(str.__add__, run[0], run[0][1:], strict=False)) or run[0]} "


def count(texts: Sequence[str], stop_words: Iterable[str]) -> tuple[Any, csc_array]:
    """Return the terms as an Arrow array, and a documents x terms matrix of their counts."""
    words = split(texts)
    encoded = words.values.dictionary_encode()
    terms = encoded.dictionary
    lengths = as_numpy(pc.utf8_length(terms))
    is_term = (lengths <= _LONGEST) & (
        (lengths > 1) | as_numpy(pc.match_substring_regex(terms, f"^[{_UNSPACED}]"))
    )
    is_term &= ~as_numpy(
        pc.or_(pc.utf8_is_numeric(terms), pc.is_in(terms, pa.array(list(stop_words), pa.string())))
    )
    places = as_numpy(encoded.indices), as_numpy(words.offsets)
    every = csr_array((np.ones(len(encoded), np.int32), *places), (len(texts), len(terms))).tocsc()
    every.sum_duplicates()  # Turning it round has brought a document's repeats together.
    return terms.take(kept := np.flatnonzero(is_term)), every[:, kept]


def as_numpy(array: Any) -> Any:
    """Of int32 or of booleans, with no nulls. Arrow's own way imports pandas, which takes longer."""
    if array.type == pa.bool_():
        return as_numpy(array.cast(pa.int32())) > 0
    return np.frombuffer(array.buffers()[1] or b"", np.int32, len(array), 4 * array.offset)


def joined(terms: Any) -> str:
    """Terms travel as one string, which costs nothing to encode."""
    return str(pc.binary_join(pa.ListArray.from_arrays([0, len(terms)], terms), " ")[0].as_py())


def parted(text: str) -> Any:
    return pc.ascii_split_whitespace(pa.array([text] if text else [], pa.string())).values


def scattered(terms: Any) -> Any:
    """A number for each term, from its length and three of its bytes, by which to deal terms evenly."""
    offsets = np.frombuffer(terms.buffers()[1] or bytes(4), np.int32, len(terms) + 1)
    data = np.frombuffer(terms.buffers()[2] or b"", np.uint8)
    lengths = np.diff(offsets)
    first, middle, last = (data[offsets[:-1] + at].astype(np.int64) for at in (0, lengths // 2, lengths - 1))
    return ((first * 131 + middle) * 131 + last) * 131 + lengths
