"""Finding the header among a file's first rows, and naming the columns."""

from collections.abc import Sequence

from pyro_survlda.data.cells.gaps import GAPS
from pyro_survlda.data.cells.levels import fold
from pyro_survlda.data.cells.numbers import parse_number
from pyro_survlda.data.files.column_types import tidy
from pyro_survlda.data.labels import require_columns
from pyro_survlda.errors import InputError

HEAD_ROWS = 200  # searched for the header; also the sample by which other rows are judged
UNNAMED = "Unnamed: "
Row = list[str]


class AbsentColumn(InputError):
    """A file lacks `column`, which was asked for. The first of its `parts` names the place."""


def find_header(rows: Sequence[Row], wanted: Sequence[str]) -> int:
    """Return the position of the header: the likeliest row, unless another names all `wanted`."""
    likeliest = _likeliest_header(rows)
    keys = set(map(fold, wanted))
    for position in [likeliest, *range(len(rows))]:
        row = rows[position]
        # One name alone may be a value in a row of data, such as "death".
        credible = position == likeliest or len(keys) > 1 or not _has_number(row)
        if credible and keys <= set(map(fold, _uncommented(row))):
            return position
    return likeliest


def _likeliest_header(rows: Sequence[Row]) -> int:
    """Pick, from the rows above the first that holds numbers, the one with the most names."""
    filled = [len(row) - row.count("") for row in rows]
    if not any(filled):
        raise InputError("The table is empty. Export it again.")
    half = max(filled) / 2
    wide = [position for position, count in enumerate(filled) if count > half]
    plain = [position for position in wide if not _is_comment(rows[position])] or wide
    first_data = next((position for position in plain if _has_number(rows[position])), None)
    if first_data is None:
        return plain[0]
    if above := [position for position in plain if position < first_data]:
        return max(above, key=lambda position: len(set(rows[position]) - GAPS))
    # NumPy and others write the header itself as a comment.
    if first_data - 1 in wide and len(rows[first_data - 1]) == len(rows[first_data]):
        return first_data - 1
    return first_data


def _is_comment(row: Row) -> bool:
    return row[0].startswith("#") and row[0] not in GAPS


def _has_number(row: Row) -> bool:
    return any(map(parse_number, row))


def _uncommented(row: Row) -> Row:
    return [row[0].removeprefix("# "), *row[1:]] if row else row


def header_names(row: Row, line: int, wanted: Sequence[str]) -> list[str]:
    """Return the column names that a header row gives, refusing a row of data."""
    cells = [cell for cell in row if cell]
    counting = cells == [str(position) for position in range(len(cells))]
    if not counting and all((n := parse_number(cell)) and not n.unit for cell in cells):
        raise InputError(f"Line {line} holds numbers, not column names. Add a header line.")
    return column_names(_uncommented(row), wanted)


def column_names(found: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """Return distinct, tidy names, with those in `wanted` spelled as the caller spells them."""
    names = [
        " ".join(tidy(name).split()) or f"{UNNAMED}{position}"
        for position, name in enumerate(found)
    ]
    by_key: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        by_key.setdefault(fold(name), []).append(position)
    for name in wanted:
        similar = by_key.get(fold(name), [])
        matches = [position for position in similar if names[position] == name] or similar
        if len(matches) > 1:
            raise InputError(
                f"Columns {matches[0] + 1} and {matches[1] + 1} are both named {name!r}. "
                "Rename one of them."
            )
        if matches:
            names[matches[0]] = name
    try:
        require_columns(wanted, names, "Header")
    except InputError as error:
        raise AbsentColumn(*error.parts, column=next(n for n in wanted if n not in names)) from None

    taken, repeats = set(names), dict.fromkeys(names, 0)
    for position, name in enumerate(names):
        while repeats[name] and names[position] in taken:
            names[position] = f"{name}.{repeats[name]}"
            repeats[name] += 1
        repeats[name] = repeats[name] or 1
        taken.add(names[position])
    return names
