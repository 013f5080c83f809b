"""Result files: claimed before the work, safe to open in a spreadsheet, and whole or absent."""

import glob
import json
import os
import re
import shutil
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from pyro_survlda.atomic import UNFINISHED, scratch_beside
from pyro_survlda.cli.signals import on_stop
from pyro_survlda.errors import InputError

MODEL_FILE = "model.survlda"
_EARLIER = "earlier"  # copies of the files being replaced, within the scratch folder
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
        nearest = next(filter(os.path.lexists, (self.folder, *self.folder.parents)))
        try:
            (probe := scratch_beside(nearest / "probe")).mkdir()
            probe.rmdir()
        except OSError as error:
            raise InputError(
                f"Cannot write in {nearest}: {error.strerror}. Choose another --out."
            ) from None

    @contextmanager
    def staged(self) -> Iterator[Path]:
        """Yield a scratch folder. If the block ends well, all its files move into place or none."""
        first = self.folder / self.names[0].replace(".", "-")
        for left_by_a_kill in self.folder.glob(f"{glob.escape(first.name[:50])}{UNFINISHED}*"):
            shutil.rmtree(left_by_a_kill, ignore_errors=True)
        scratch = scratch_beside(first)
        try:
            scratch.mkdir(parents=True)
            yield scratch
            # Stopping between two moves would mix this result with an earlier one.
            with on_stop(signal.SIG_IGN):
                self._move_in(scratch)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)

    def _move_in(self, scratch: Path) -> None:
        moved: list[str] = []
        try:
            self.check()  # another run may have finished meanwhile
            (scratch / _EARLIER).mkdir()
        except (InputError, OSError) as error:
            raise self._undo(scratch, moved, str(error)) from None
        for name in self.names:
            target = self.folder / name
            try:
                if target.exists() and name != self.names[-1]:  # no failure can follow the last
                    shutil.copy2(target, scratch / _EARLIER / name, follow_symlinks=False)
                (scratch / name).replace(target)
            except OSError as error:
                cause = f"Cannot replace {target} ({error.strerror}); it may be open elsewhere."
                raise self._undo(scratch, moved, cause) from None
            moved.append(name)

    def _undo(self, scratch: Path, moved: list[str], cause: str) -> InputError:
        """Put the earlier files back and keep the new ones aside; return the error that says so."""
        kept = self.folder / f"new-results-{scratch.name.rpartition(UNFINISHED)[2]}"
        shutil.move(scratch, kept)
        for name in moved:
            shutil.copy2(self.folder / name, kept / name)
            if os.path.lexists(earlier := kept / _EARLIER / name):
                earlier.replace(self.folder / name)
            else:
                (self.folder / name).unlink()
        shutil.rmtree(kept / _EARLIER, ignore_errors=True)
        return InputError(f"{cause} Nothing was replaced, and the new results are in {kept}.")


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
