"""The largest input that is read."""

from pyro_survlda.errors import InputError

LIMITS = {
    "bytes": 8_000_000_000,
    "bytes in one line": 16_000_000,
    "rows": 20_000_000,
    "columns": 200_000,
    "cells": 2_000_000_000,
    "cells in one sheet": 100_000_000,
}


def check_limit(unit: str, count: int) -> None:
    """Refuse a file that has more of `unit`, a key of `LIMITS`, than is allowed."""
    if count > LIMITS[unit]:
        raise InputError(
            f"The file is past the limit of {LIMITS[unit]:,} {unit}. "
            "Save only the rows and columns that you need."
        )


def check_shape(rows: int, columns: int) -> None:
    """Refuse a table that is too long, too wide or both together."""
    check_limit("rows", rows)
    check_limit("columns", columns)
    check_limit("cells", rows * columns)
