"""Decides how a delimited file is laid out, once, from its first rows.

The rule: where two readings are both likely, say so and name the option that settles it.
"""

import re
from dataclasses import dataclass
from itertools import pairwise
from statistics import mode, multimode

from minihop.errors import InputError
from minihop.inputs.base import MB
from minihop.inputs.files.lines import LONGEST_LINE, Chunk, TextFile
from minihop.inputs.tables.base import Hints
from minihop.inputs.tables.columns import Columns, check_width
from minihop.inputs.tables.syntax import BLANKS, LINE_END, Syntax, bad_quote, syntax_of

_SAMPLE_ROWS = 100
_MOST_TITLES = 5  # More odd lines than this are more likely data.
_DELIMITERS = "\t;,|"  # In order of preference: a file of semicolons may well have a comma in every row.
_COMMENT = re.compile(rf"(?:#+(?=\s)|sep=(?=.\s))([^\r\n]*){LINE_END}".encode())
# The marks for a missing number count, so that a row of them is not taken for a header.
_NUMBER = re.compile(r"[-+]?((\d+(\.\d*|,\d+)?|[.,]\d+)(e[-+]?\d+)?|inf|infinity|nan)|#?n/?a|null", re.I)
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,'\u2019\s])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_YEAR = re.compile(r"(19|20)\d\d")
_FEWEST_COUNTED = 5  # Rows. Fewer may count up by chance.


def as_number(cell: str) -> float | None:
    """The value of a cell of digits, with either decimal mark."""
    try:
        return float(cell.replace(",", ".")) if cell[-1:].isdigit() else None
    except ValueError:
        return None


@dataclass
class _Row:
    start: int  # In the sample.
    stop: int
    cells: list[str]
    comment: bool

    def __post_init__(self) -> None:
        self.width = len(self.cells)  # Without the empty cells at the end.
        while self.width and not self.cells[self.width - 1]:
            self.width -= 1

    @property
    def has_number(self) -> bool:
        return any(map(_NUMBER.fullmatch, self.cells))

    @property
    def all_numbers(self) -> bool:
        return all(map(_NUMBER.fullmatch, filter(None, self.cells)))


@dataclass
class Dialect:
    text: TextFile
    syntax: Syntax
    start: int  # The offset of the first row of data.
    width: int  # The fields in a row. Rows may stop short of the columns, or end in a delimiter.
    columns: Columns
    sample: list[list[str]]

    def decimal(self, positions: list[int]) -> str:
        """Find the decimal mark of the columns that are read as numbers."""
        cells = [row[position] for row in self.sample for position in positions if position < len(row)]
        commas = [cell for cell in cells if "," in cell and _NUMBER.fullmatch(cell)]
        dots = [cell for cell in cells if "." in cell and _NUMBER.fullmatch(cell)]
        mark, marked = (",", commas) if len(commas) > len(dots) else (".", dots)
        usual = "," if self.syntax.delimiter == ";" else "."
        if mark != usual and marked and all(re.fullmatch(r"[-+]?[1-9]\d{0,2}.\d{3}", n) for n in marked):
            raise InputError(
                f"{self.columns.source}: in {marked[0]!r}, the {mark!r} may mark decimals or thousands; "
                f"pass decimal={mark!r} (--decimal), or save the file without thousands separators"
            )
        return mark


def sniff(text: TextFile, hints: Hints, numeric: bool) -> Dialect | None:
    """Give None for a file with no rows. A `numeric` one may have blanks for delimiters, and no header."""
    sample, syntax, rows = _sample(text, hints, numeric)
    if all(row.comment for row in rows):
        return None
    rows = rows[_table_start(sample, syntax, rows, hints.header, numeric) :]
    first = rows[0]
    has_header = _is_header(sample, rows, numeric) if hints.header is None else hints.header
    body = [row for row in rows[has_header:] if not row.comment]

    widths = [len(row.cells) for row in body] or [len(first.cells)]
    width = len(first.cells) if has_header and len(first.cells) in widths else mode(widths)
    used = max((row.width for row in body if len(row.cells) == width), default=0)
    if has_header and used > len(first.cells):
        raise _unclear(sample, first, f"it has {len(first.cells)} fields and the rows below have {used}")
    names = first.cells[: max(first.width, used, 1)] if has_header else [""] * max(used, width - 1, 1)
    cells = [row.cells for row in body if len(row.cells) == width]

    columns = Columns(text.file.name, names)
    if numeric:
        _note_contents(columns, cells)

    line = re.sub(rb'"[^"]*"', b"x", sample.data[first.start : first.stop].rstrip())
    gaps = re.findall(re.escape(syntax.delimiter.encode()) + b"(.)", line)
    syntax = syntax_of(syntax.delimiter, padded=set(gaps) == {b" "})
    start = sample.offset + (first.stop if has_header else first.start)
    return Dialect(text, syntax, start, width, columns, cells)


def _note_contents(columns: Columns, rows: list[list[str]]) -> None:
    """Note the columns that are unlike coordinates: those of text, and one that numbers the rows."""
    counters = []
    for position, column in enumerate(zip(*rows, strict=True)):
        words = [it for it in column if it and not _NUMBER.fullmatch(it) and not THOUSANDS.fullmatch(it)]
        if len(words) * 2 > len(column):
            columns.not_numbers[position] = f"text such as {words[0][:40]!r}"
        elif any((as_number(it) or 0) % 1 for it in column):
            columns.fractional.add(position)
        elif all(map(str.isdecimal, column)) and all(float(b) - float(a) == 1 for a, b in pairwise(column)):
            counters.append(position)
    if len(counters) == 1 < len(columns.names) and len(rows) >= _FEWEST_COUNTED:
        columns.counter = counters[0]


def _sample(text: TextFile, hints: Hints, numeric: bool) -> tuple[Chunk, Syntax, list[_Row]]:
    """Read the start of the file, and more of it for as long as that holds too few rows to judge by."""
    length = 1 << 16
    while True:
        sample = next(text.chunks(length))
        syntax, rows = _best_reading(sample, hints, numeric)
        plain = [row for row in rows if not row.comment]
        check_width(text.file.name, max((len(row.cells) for row in plain), default=0))
        if len(plain) >= 10 or sample.is_last or length > LONGEST_LINE:
            break
        length = min(8 * max(length, len(sample.data)), LONGEST_LINE + MB)
    end = next(syntax.blank_rows.finditer(sample.data, rows[-1].stop if rows else 0)).end()
    if not plain and end < len(sample.data):
        raise bad_quote(sample, end)
    if not plain and not sample.is_last:
        raise InputError(
            f"{text.file.name} has only blank lines and comments in its first {LONGEST_LINE // MB} MB; "
            "remove them"
        )
    return sample, syntax, rows


def _split(sample: Chunk, delimiter: str) -> tuple[Syntax, list[_Row]]:
    """Read the first rows with one delimiter, up to any quote that makes no sense with it."""
    syntax, data = syntax_of(delimiter, padded=True), sample.data
    rows: list[_Row] = []
    start, count, encoding = 0, 0, sample.file.chunk_encoding
    while count < _SAMPLE_ROWS and (start := next(syntax.blank_rows.finditer(data, start)).end()) < len(data):
        comment = _COMMENT.match(data, start)
        if not (found := comment or syntax.row.match(data, start)):
            break
        cells = syntax.cells(found[1].decode(encoding, "replace"))
        rows.append(_Row(start, found.end(), cells, bool(comment)))
        start, count = found.end(), count + (not comment)
    return syntax, rows


def _usual(rows: list[_Row]) -> list[_Row]:
    """The rows with the table's number of fields. The later half decides, since titles come first."""
    rows = [row for row in rows if not row.comment]
    counts = [len(row.cells) for row in rows]
    count = max(multimode(counts[len(counts) // 2 :]), key=counts.count, default=0)
    return [row for row in rows if len(row.cells) == count]


def _best_reading(sample: Chunk, hints: Hints, numeric: bool) -> tuple[Syntax, list[_Row]]:
    """Choose the delimiter that splits the most rows, and splits them most alike."""
    if hints.delimiter:
        return _split(sample, hints.delimiter)

    def score(reading: tuple[Syntax, list[_Row]]) -> float:
        rows = [row for row in reading[1] if not row.comment]
        if rows and len((usual := _usual(rows))[0].cells) > 1:
            return len(usual) + sum(len(row.cells) > 1 for row in rows)
        return 0.5 if rows and len(rows[0].cells) > 1 else 0

    present = [mark for mark in _DELIMITERS if mark.encode() in sample.data]
    if hints.decimal == "," and b'"' not in sample.data:
        present = [mark for mark in present if mark != ","]
    best = max((_split(sample, mark) for mark in present), key=score, default=None)
    if best is None or not score(best):
        best = _split(sample, ";" if hints.decimal == "," else ",")
    if numeric and not all(row.all_numbers for row in _usual(best[1])[-1:]):
        blanks = _split(sample, BLANKS)
        if score(blanks) > 1 and (score(best) < 1 or _usual(blanks[1])[-1].all_numbers):
            return blanks
    return best if best[1] or not numeric else _split(sample, BLANKS)


def _table_start(sample: Chunk, syntax: Syntax, rows: list[_Row], header: bool | None, numeric: bool) -> int:
    """Count the titles and comments above the table. A line is passed over only if it is unlike data."""
    width = max(row.width for row in _usual(rows))
    count = next(
        index
        for index, row in enumerate(rows)
        if not row.comment and (header is False or row.width == width or _NUMBER.fullmatch(row.cells[0]))
    )
    if count == 0 or header is False:
        return count
    last, first = rows[count - 1], rows[count]
    titles = [row for row in rows[:count] if not row.comment]
    phrases = syntax.delimiter == BLANKS  # There a title has as many fields as words.
    # If the header is among these lines after all, it is wider or narrower than its rows, or a comment.
    suspect = last if last.comment else max(titles, key=lambda row: row.width)
    fits = last.width == width if last.comment else last.width >= max(2, width - 1)
    apart = last.stop < first.start
    if len(titles) > _MOST_TITLES or (not phrases and sum(row.width > 1 for row in titles) > 1):
        suspect = titles[0]  # They look like a table of their own.
    elif first.has_number:
        if fits and not last.has_number:
            return rows.index(suspect)
        one_column = _NUMBER.fullmatch(sample.data[first.start : first.stop].strip().decode("latin-1"))
        if last.comment or apart or (numeric and first.all_numbers and last.width == 1 and not one_column):
            return count
    else:
        wider = last.width > width and not last.comment and not phrases
        numbers_below = any(row.has_number for row in rows[count + 1 :])
        if apart or (numbers_below and not wider) or (last.comment and not fits):
            return count
        if wider and not numbers_below:
            return rows.index(suspect)
    if header:
        return rows.index(suspect)
    raise _unclear(sample, suspect, "it may be a title, the header or a row")


def _is_header(sample: Chunk, rows: list[_Row], numeric: bool) -> bool:
    """Tell whether the first row names the columns. Unless the table is `numeric`, it is expected to."""
    first, below = rows[0], [row.cells for row in rows[1:] if len(row.cells) == len(rows[0].cells)]
    if _may_be_title(rows):
        second = ", ".join(rows[1].cells)[:60]
        raise _unclear(sample, first, f"the next row, {second!r}, looks like a header too")
    if not first.has_number:
        return True
    columns = list(zip(first.cells, *below, strict=True)) if below else []
    of_numbers = [(top, rest) for top, *rest in columns if _are_numbers(rest)]
    named = any(top and not _NUMBER.fullmatch(top) for top, _ in of_numbers)
    years = len(of_numbers) > 1 and all(
        _YEAR.fullmatch(top) and not any(map(_YEAR.fullmatch, rest)) for top, rest in of_numbers
    )
    # pandas calls unnamed columns 0, 1, 2...
    counts_up = len(columns) > 1 and all(
        top == str(position) and not second.lstrip("-").isdigit()
        for position, (top, second, *_) in enumerate(columns)
    )
    like_data = first.all_numbers or any(as_number(top) is not None for top, _ in of_numbers)
    like_header = named or years or counts_up
    if like_header if numeric else like_data and not like_header:
        raise _unclear(sample, first, "it may be the header or a row")
    return not numeric


def _may_be_title(rows: list[_Row]) -> bool:
    """Whether the second row is more like a header than like data, though the first is as wide."""
    if len(rows) < 3:
        return False
    first, second, third = rows[:3]
    if second.comment or second.has_number or not all(second.cells):
        return False
    below = [row.cells for row in rows[2:] if len(row.cells) == len(second.cells)]
    tops = [top for top, *rest in zip(second.cells, *below, strict=True) if _are_numbers(rest)]
    if len(below) > 1 and tops:
        return all(re.search(r"[^\W\d]", top) for top in tops)
    return first.stop < second.start and second.stop == third.start  # A blank line sets it apart.


def _are_numbers(cells: list[str]) -> bool:
    return any(cells) and all(map(_NUMBER.fullmatch, filter(None, cells)))


def _unclear(sample: Chunk, row: _Row, why: str) -> InputError:
    line = sample.data[row.start : row.stop].strip()[:60].decode(sample.file.chunk_encoding, "replace")
    return InputError(
        f"{sample.locate(row.start)}: cannot tell what {line!r} is: {why}. If it names every column, "
        "pass header=True (--header); if it is data, header=False (--no-header); if it is a title, remove it"
    )
