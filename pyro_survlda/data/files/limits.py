"""The largest input that is read."""

from pyro_survlda.errors import InputError

# Set to fit in 6 GB of memory: a CSV at the limit of rows took 4.0 GB, and of cells 4.9 GB.
LIMITS = {
    "bytes": 1_000_000_000,
    "bytes of text": 500_000_000,
    "bytes in one line": 16_000_000,
    "rows": 10_000_000,
    "columns": 200_000,
    "cells": 200_000_000,
    "cells in one sheet": 20_000_000,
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
