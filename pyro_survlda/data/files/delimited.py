"""Text files: the separator, the header line and whole rows, then one pandas call."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import pandas as pd

from pyro_survlda.data.cells.gaps import NUMBER_GAPS
from pyro_survlda.data.cells.numbers import only_mark, spread
from pyro_survlda.data.files.column_types import CODE, decimal_marks, tidy
from pyro_survlda.data.files.header import HEAD_ROWS, Row, find_header, header_names
from pyro_survlda.data.files.limits import LIMITS, check_limit, check_shape
from pyro_survlda.data.files.request import Request
from pyro_survlda.data.files.rows import is_note, report_left_out, require_rows, subjects
from pyro_survlda.data.files.source import text_encoding
from pyro_survlda.errors import InputError, Option

ROW_NAMES = "\0row names"  # no file has this name, since NULs are removed
_SEPARATORS = "\t;|,"
_WORD = re.compile(r"[^-+0-9.,eE\n]")
_SPACED_NUMBER = re.compile(r" -?[0-9]")
_SAMPLE_CELLS = 50_000  # parsed in Python to choose the columns' types; pandas parses the rest
_NAME_IT = (
    "Give it the extension of its format, or name its encoding with ",
    Option("encoding"),
    ".",
)


def read_delimited(data: bytes, request: Request) -> pd.DataFrame:
    """Return the subjects of a text file, by line number."""
    lines, separator = _lines(data, request.encoding), request.separator
    if declared := re.fullmatch(r'"?sep=(.)"?\1*', lines[0], re.IGNORECASE):
        separator, lines[0] = separator or declared[1], ""
    # The limit is global and meant for whole fields; a clinical note can pass the default.
    field_limit = csv.field_size_limit(LIMITS["bytes in one line"])
    try:
        separator = separator or _find_separator(lines)
        if separator == " ":
            lines = [line.strip(" ") for line in lines]
        names, start = _read_header(lines, separator, request.wanted)
        records = _whole_rows(lines, start, separator, len(names))
        sample = spread([*records.values()], max(100, _SAMPLE_CELLS // len(names)))
        columns = dict(zip(names, zip(*_split(sample, separator), strict=False), strict=False))
    except csv.Error as error:
        raise InputError(f"The file is not a readable table ({error}). Check its quotes.") from None
    finally:
        csv.field_size_limit(field_limit)
    require_rows(len(records))

    marks = decimal_marks(cells for name, cells in columns.items() if name not in request.keep)
    if separator == "," and "," in marks:
        # "1,2" may be a list, which says nothing about an unquoted 1.234 in another column.
        marks.add(".")
    mark = request.decimal or only_mark(marks)
    text = {*request.keep, *(name for name, cells in columns.items() if _needs_text(cells))}
    line_numbers, body = pd.Index(records), "\n".join(records.values()).encode()
    del lines, records
    frame = _parse(body, names, text, sep=separator, decimal=mark or ".")
    # A column can hold what the sample did not show: a word, or a 1.200 that may be 1200.
    trusted = "if" if mark or (separator == "," and not marks) else "i"
    if doubtful := [n for n, t in frame.dtypes.items() if n not in text and t.kind not in trusted]:
        frame[doubtful] = _parse(body, names, set(doubtful), sep=separator, usecols=doubtful)
    frame.index = line_numbers
    return subjects(frame, request, marks)


def _lines(data: bytes, encoding: str | None) -> list[str]:
    encoding = encoding or text_encoding(data)
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except (LookupError, UnicodeError) as error:
        raise InputError(f"The file is not text in {encoding} ({error}). ", *_NAME_IT) from None
    if "\0" in text[: text.find("\n")].rstrip("\0"):
        raise InputError("The file is not text: its first line has NUL bytes. ", *_NAME_IT)
    # Databases write NUL for an empty string.
    return text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n").split("\n")


def _split(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _usual_width(rows: Sequence[Row]) -> tuple[int, int]:
    """Return how many rows have the commonest number of fields, and that number."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 1))


def _find_separator(lines: list[str]) -> str:
    """Pick the separator that cuts the most of the first rows into equally many fields."""
    head = [*islice((line.strip(" ") for line in lines if line.strip()), HEAD_ROWS)]
    for mark in _SEPARATORS:
        check_limit("columns", min((line.count(mark) for line in head), default=0))
    fits = {}
    for mark in _SEPARATORS + " ":
        rows = [*_split(head, mark)] if any(mark in line for line in head) else []
        # Only the parser knows whether a line with a "#" is a comment, or goes on a quoted note.
        rows = [row for row in rows if not row[0].startswith("#")] or rows
        count, width = _usual_width(rows)
        # A row that spans lines counts once, so the score is the share of rows that fit.
        fits[mark] = (count / max(1, len(rows)), width)
    best = max(_SEPARATORS, key=fits.__getitem__)
    if fits[best][0] >= 0.5:  # titles and notes need not fit
        return best
    # One column of phrases has spaces too, but not as evenly, and no numbers after them.
    if fits[" "][0] > 0.6 and _SPACED_NUMBER.search("\n".join(head)):
        return " "
    # A tab leaves the rows of a one-column file whole.
    return best if sum(best in line for line in head if line[0] != "#") > 1 else "\t"


def _read_header(lines: list[str], separator: str, wanted: Sequence[str]) -> tuple[list[str], int]:
    """Return a name for every field of the rows, and the number of lines before those rows."""
    reader = _split((line + "\n" for line in lines), separator)
    rows, ends = [], []
    for row in islice(reader, HEAD_ROWS):
        check_limit("columns", len(row))
        rows.append([*map(tidy, row)])
        ends.append(reader.line_num)
        if len(rows) > 20 and len(rows) * len(row) > _SAMPLE_CELLS:
            break
    position = find_header(rows, wanted)
    header, below = rows[position], [row for row in rows[position + 1 :] if any(row)]
    width = _usual_width(below)[1]
    below = [row for row in below if len(row) == width]
    while len(header) > width > 1 and not header[-1]:
        header = header[:-1]
    if width > len(header) and not any(any(row[len(header) :]) for row in below):
        header = header + [""] * (width - len(header))
    names = header_names(header, ends[position], wanted)
    if width == len(names) + 1 and _has_row_names(lines[ends[position] - 1], below, separator):
        names.insert(0, ROW_NAMES)
    check_shape(len(lines), len(names))
    return names, ends[position]


def _has_row_names(header: str, rows: list[Row], separator: str) -> bool:
    """Tell whether the field that the header lacks is R's row name."""
    if len({row[0] for row in rows} - {""}) < len(rows):
        return False
    # An unquoted decimal comma also adds a field to every row, and would shift the columns.
    return separator != "," or header.startswith('"') or "." in "".join(chain(*rows))


def _whole_rows(lines: list[str], start: int, separator: str, width: int) -> dict[int, str]:
    """Return each row's text by line number. pandas alone would pad a short row silently."""
    records: dict[int, str] = {}
    misfits: dict[int, Row] = {}
    blank = f'{separator} \t"\xa0\x1a'
    numbered = enumerate(islice(lines, start, None), start + 1)
    for number, line in numbered:
        if not line.lstrip(blank):
            continue
        # Counting is twice as fast as parsing, and is right if no quote hides a separator.
        pieces = line.split('"')
        countable = separator != " " and len(pieces) % 2 and separator not in "".join(pieces[1::2])
        if countable and line.count(separator) == width - 1:
            records[number] = line
            continue
        row, record = _read_row(number, line, numbered, separator)
        if len(row) == width:
            records[number] = record
        else:
            misfits[number] = row
            if len(misfits) > HEAD_ROWS:
                break
    last, after_gap = next(reversed(records), start), False
    for number, row in misfits.items():
        after_gap = number > last and (after_gap or not lines[number - 2].lstrip(blank))
        comment = re.match(r"#\s|##|#[^\W\d]+\s", row[0])
        if len(misfits) > HEAD_ROWS or not (
            comment or (number > last and is_note(row, after_gap=after_gap))
        ):
            raise InputError(
                f"Line {number} has {len(row)} fields where the table has {width}: "
                f"{lines[number - 1][:60]!r}. The file may be cut short, or a value with a "
                f"{separator!r} in it may lack its quotes. Mend or remove that line, or name "
                "another separator with ",
                Option("separator"),
                ".",
            )
    report_left_out([*misfits], "a comment or note")
    return records


def _read_row(
    number: int, line: str, rest: Iterator[tuple[int, str]], separator: str
) -> tuple[Row, str]:
    """Return one row's fields and text, taking from `rest` while a quoted value goes on."""
    used: list[str] = []

    def feed() -> Iterator[str]:
        for _, text in chain([(number, line)], rest):
            used.append(text)
            yield text
        raise InputError(
            f"Line {number} opens a quote that never closes. The file may be cut short; "
            "otherwise close or remove that quote."
        )

    row = next(_split(feed(), separator))
    if len(used) > 1:
        # Two stray quotes would otherwise swallow the subjects between them.
        try:
            next(_split(used, separator, strict=True))
        except csv.Error:
            raise InputError(
                f"Line {number} opens a quote that runs into line {number + len(used) - 1}. "
                "Close or remove that quote."
            ) from None
    return row, "\n".join(used)


def _needs_text(cells: Sequence[str]) -> bool:
    joined = "\n".join(set(cells) - NUMBER_GAPS)
    return bool(_WORD.search(joined) or CODE.search(joined))


def _parse(body: bytes, names: list[str], text: set[str], **options: Any) -> pd.DataFrame:
    """Parse the columns in `text` as strings, with no cell taken as missing."""
    # Columns of mixed types are read a second time, as text.
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        return pd.read_csv(
            io.BytesIO(body),
            names=names,
            index_col=False,
            dtype=dict.fromkeys(text, object),
            na_values={name: NUMBER_GAPS for name in names if name not in text},
            keep_default_na=False,
            skipinitialspace=True,
            **options,
        )
