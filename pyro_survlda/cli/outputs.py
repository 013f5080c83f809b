"""Result files: claimed before the work, safe to open in a spreadsheet, and whole or absent."""

import json
import os
import re
import signal
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from pyro_survlda.cli.signals import on_stop
from pyro_survlda.errors import InputError

MODEL_FILE = "model.survlda"
# Spreadsheets skip leading blanks, and some take the full-width signs for the plain ones.
_FORMULA = re.compile(r"(?![-+]?\d*\.?\d+(?:[eE][-+]?\d+)?\Z)(?:[\t\r\n]|\s*[-=+@＝＋－＠])")
_CHUNK_ROWS = 20_000  # so that a long table is never one string


@dataclass(frozen=True)
class Destination:
    """Files to be written into one folder, which need not exist yet."""

    folder: Path
    names: Sequence[str]
    overwrite: bool
    inputs: Sequence[Path | None] = ()

    def check(self) -> None:
        """Refuse now what could not be written later."""
        for target in (self.folder / name for name in self.names):
            if not os.path.lexists(target):
                continue
            if not target.is_file():
                raise InputError(f"{target} exists and is not a plain file. Choose another --out.")
            if any(path and path.exists() and target.samefile(path) for path in self.inputs):
                raise InputError(f"{target} is an input of this command. Choose another --out.")
            if not self.overwrite:
                raise InputError(f"{target} exists. Choose another --out, or add --overwrite.")
        self._scratch().cleanup()

    @contextmanager
    def staged(self) -> Iterator[Path]:
        """Yield a scratch folder, whose files all move into place if the block ends well."""
        with self._scratch() as scratch:
            yield Path(scratch)
            self.check()  # another run may have finished meanwhile
            # Stopping between two moves would mix this result with an earlier one.
            with on_stop(signal.SIG_IGN):
                self.folder.mkdir(parents=True, exist_ok=True)
                for name in self.names:
                    Path(scratch, name).replace(self.folder / name)

    def _scratch(self) -> tempfile.TemporaryDirectory[str]:
        # On the target's own disk, since only there is a move atomic.
        nearest = next(filter(os.path.lexists, (self.folder, *self.folder.parents)))
        try:
            return tempfile.TemporaryDirectory(prefix=".partial-", dir=nearest)
        except OSError as error:
            raise InputError(
                f"Cannot write in {nearest}: {error.strerror}. Choose another --out."
            ) from None


def csv_pieces(table: pd.DataFrame) -> Iterator[str]:
    """The table as CSV, with its index first and an apostrophe before what would be a formula."""
    table = table.reset_index(allow_duplicates=True)
    for position, kind in enumerate(table.dtypes):
        if kind.kind not in "biuf":
            table.isetitem(position, table.iloc[:, position].astype(object).map(_as_text))
    table.columns = table.columns.map(_as_text)
    for start in range(0, len(table), _CHUNK_ROWS):
        rows = table.iloc[start : start + _CHUNK_ROWS]
        yield rows.to_csv(index=False, header=start == 0, lineterminator="\n")


def write_csv(table: pd.DataFrame, path: Path, encoding: str = "utf-8") -> None:
    with path.open("w", encoding=encoding, newline="") as file:
        file.writelines(csv_pieces(table))


def write_json(content: dict[str, Any], path: Path) -> None:
    # JSON has no NaN or infinity, so they become null.
    finite = json.loads(json.dumps(content), parse_constant=lambda _: None)
    path.write_text(json.dumps(finite, indent=2) + "\n")


def _as_text(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    # The csv module may leave a bare carriage return unquoted, where it would start a new row.
    return "'" * bool(_FORMULA.match(cell)) + cell.replace("\r\n", "\n").replace("\r", "\n")
