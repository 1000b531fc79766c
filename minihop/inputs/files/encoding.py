"""Asks charset-normalizer for the encoding of a file or a document, when the user has named none.

The rule: it chooses among a few encodings. Left to choose among all, it is slow and misreads short texts.
"""

import re
from typing import Any

lazy from charset_normalizer import from_bytes

from minihop.errors import InputError
from minihop.inputs.files.file import File

_SAMPLE = 64 * 1024  # How much of a file decides its encoding.
_USUAL = ["utf_8", "utf_16", "utf_32", "cp1252"]
_OF_DOCUMENTS = [*_USUAL, "cp1251", "cp932", "gb18030", "cp949"]
_WIDE = ["utf_16", "utf_32", "utf_16_le", "utf_16_be"]
_GIBBERISH = 1  # The library's measure of how odd a reading looks. Short Western texts reach half of it.
_UTF_8 = re.compile(rb"[A-Za-z]\xc3[\x80-\xbf]|\xe2\x80[\x90-\xa6]")  # An accent, a dash or a curly quote.
_MIXED = "it mixes UTF-8 with other bytes; name one encoding with encoding= or --encoding"
_UTF_16 = re.compile(rb"\xff\xfe|\xfe\xff|([^\0]\0){4}|(\0[^\0]){4}")  # A BOM, or four Latin letters.


def encoding_of(file: File) -> str:
    with file.open() as (stream, _):
        sample = stream.read(_SAMPLE)
        while sample[-1:] >= b"\x80" and len(sample) < 2 * _SAMPLE and (more := stream.read(4)):
            sample += more  # Not to end in the middle of a character.
    if is_plain(sample):
        return "utf-8"
    if (fit := _best_fit(sample, _USUAL)) is None:
        raise InputError(
            f"{file.name} is not text in UTF-8, UTF-16 with a BOM or Windows-1252; "
            "if it is text, name its encoding with encoding= or --encoding"
        )
    if _is_garbled(sample, fit):
        raise InputError(f"{file.name}: {_MIXED}")
    return str(fit.encoding)


def decoded(content: bytes) -> str | None:
    """The text of a whole document. None is for a binary file."""
    if is_plain(content):
        return content.decode()
    if (fit := _best_fit(content, _WIDE if b"\0" in content else _OF_DOCUMENTS)) is None:
        return None
    if _is_garbled(content, fit):
        raise ValueError(_MIXED)
    return str(fit)


def is_plain(data: bytes) -> bool:
    """Whether there is nothing to choose, since all the encodings read it alike."""
    return data.isascii() and b"\0" not in data


def _best_fit(data: bytes, encodings: list[str]) -> Any:
    """A few accents fit every code page about as well, so the usual encodings go first."""
    fits = from_bytes(data, cp_isolation=encodings, threshold=100, preemptive_behaviour=False)
    sound = [fit for fit in fits if fit.encoding == "utf_8" or fit.chaos <= _GIBBERISH]
    usual = (fit for name in _USUAL for fit in sound if name in fit.could_be_from_charset)
    return next(usual, sound[0] if sound else None)


def _is_garbled(data: bytes, fit: Any) -> bool:
    """One stray byte is enough to make UTF-8 fit only a code page."""
    return fit.encoding in ("cp1251", "cp1252") and bool(_UTF_8.search(data))


def refuse_utf_16(start: bytes, name: str) -> None:
    """For text that is about to be cut at the bytes of LF and CR, which would garble UTF-16."""
    if _UTF_16.match(start):
        raise InputError(
            f"{name} looks like UTF-16; save it as UTF-8. Except in a stream or a streaming job, "
            "encoding= or --encoding also takes utf-16-le and utf-16-be"
        )


def not_valid(encoding: str) -> str:
    return (
        f"not valid {encoding}; name the encoding with encoding= or --encoding, "
        "such as cp1252, or latin-1 to accept any byte"
    )
