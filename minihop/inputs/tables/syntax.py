"""Finds where the rows of delimited text begin and end, which pyarrow does not tell.

The rule: a quote opens a field only at the field's start, and must close it at the field's end.
Anywhere else, as in 5" disk, it is an ordinary character.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import islice

from minihop.errors import InputError
from minihop.inputs.files.lines import LONGEST_LINE, Chunk
from minihop.inputs.tables.columns import MOST_COLUMNS

BLANKS = " "  # As a delimiter, it stands for any run of spaces and tabs.
LINE_END = r"(?:\r\n?|\n|\Z)"
_OPENED = r'"[^"]*+(?:""[^"]*+)*+'
_SEAM = b'x\n"x'  # No unquoted text holds this: a quote at the start of a line opens a field.


class Syntax:
    """The grammar for one delimiter. In `padded` text, spaces around a field are not part of it."""

    def __init__(self, delimiter: str, padded: bool) -> None:
        self.delimiter, self.padded = delimiter, padded or delimiter == BLANKS
        marks = r" \t" if delimiter == BLANKS else re.escape(delimiter)
        after = "" if delimiter == BLANKS else " *+"
        before = after if padded else ""
        field = rf'{before}(?:{_OPENED}"{after}|(?!")[^{marks}\r\n]*+)'
        row = rf'(?:[^"\r\n]*+{LINE_END}|{field}(?:[{marks}]{field})*+{LINE_END})'
        blank_rows = rf"(?:[ \t{marks}]*+{LINE_END})*+"
        self.blank_rows = re.compile(blank_rows.encode())
        self.row = re.compile(rf"{blank_rows}({row})".encode())
        self._whole_rows = re.compile(rf"(?:{row})*+".encode())
        self._open_row = re.compile(rf"(?:{field}[{marks}])*+{before}{_OPENED}\Z".encode())
        self._field = re.compile(rf"[{marks}]({field})")
        self._quoted = re.compile(rf'(?<![^{marks}\r\n]){before}({_OPENED}")'.encode())

    def rows(self, data: bytes) -> list[bytes]:
        """Split whole rows apart. Blank ones, and those of only delimiters, do not count."""
        return [row for row in self.row.findall(data) if row]

    def starts(self, data: bytes) -> Iterator[int]:
        """Give the index in `data` of each of its `rows`."""
        return (start for row in self.row.finditer(data) if (start := row.start(1)) < len(data))

    def cells(self, row: str) -> list[str]:
        """Split one row, for a look at it. The data itself is split by pyarrow."""
        if '"' not in row and "\n" not in row.rstrip() and self.delimiter != BLANKS:
            return [field.strip() for field in row.split(self.delimiter, MOST_COLUMNS)]
        fields = (found[1] for found in self._field.finditer(self.delimiter + row))
        fields = (field for field in fields if field or self.delimiter != BLANKS)
        cells = [field.strip() for field in islice(fields, MOST_COLUMNS + 1)]  # Enough to refuse it by.
        return [cell[1:-1].replace('""', '"') if cell.startswith('"') else cell for cell in cells]

    def unpadded(self, data: bytes) -> bytes:
        """Take out the padding, which pyarrow has no option for. Quoted text stays as it is."""
        if not self.padded:
            return data
        data = b"\n%b\n" % data
        if b'"' not in data:
            return self._squeezed(data)
        parts = self._quoted.split(data)
        parts[::2] = self._squeezed(_SEAM.join(parts[::2])).split(_SEAM)
        return b"".join(parts)

    def _squeezed(self, data: bytes) -> bytes:
        if self.delimiter == BLANKS:
            data = data.replace(b"\t", b" ")
        for mark in (self.delimiter.encode(), b"\n", b"\r"):
            for pair in dict.fromkeys((mark + b" ", b" " + mark)) if mark in data else ():
                while len(shorter := data.replace(pair, mark)) < len(data):
                    data = shorter
        return data

    def realign(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        """Turn chunks of whole lines into chunks of whole rows, checking the quotes on the way."""
        held: list[Chunk] = []  # A row whose quote is still open.
        for chunk in chunks:
            if held and chunk.offset - held[0].offset > LONGEST_LINE:
                raise InputError(
                    f"{held[0].locate(0)}: a field opens with a quote that does not close within "
                    f"the limit of {LONGEST_LINE >> 20} MB for a row; close it"
                )
            if b'"' in chunk.data:
                data = b"".join(part.data for part in (*held, chunk))
                size = sum(part.size for part in (*held, chunk))
                chunk = replace(chunk, data=data, offset=(held or [chunk])[0].offset, size=size)
                end = next(self._whole_rows.finditer(data)).end()
                if end < len(data) and not self._open_row.match(data, end):
                    raise bad_quote(chunk, end)
                held = [Chunk(chunk.file, data[end:], chunk.offset + end, 0)] if end < len(data) else []
                yield replace(chunk, data=data[:end])
            elif held:
                held.append(chunk)
            else:
                yield chunk
        if held:
            raise bad_quote(held[0], 0)


syntax_of = cache(Syntax)


def bad_quote(chunk: Chunk, index: int) -> InputError:
    return InputError(
        f"{chunk.locate(index)}: a field opens with a quote that does not close at the field's end; "
        'close it, and write a quote inside it as ""'
    )
