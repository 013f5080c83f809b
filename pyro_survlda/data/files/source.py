"""A local file's unpacked bytes, and the format and encoding that they are in."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import IO, Any

from charset_normalizer import from_bytes

from pyro_survlda.data.files.formats import check_start, format_of
from pyro_survlda.data.files.limits import LIMITS, check_limit
from pyro_survlda.errors import InputError

_UNPACKERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# zipfile raises RuntimeError for a password and for an unknown compression method.
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def load(path: Path) -> tuple[bytes, str]:
    """Return the file's unpacked bytes and its format, as `format_of` names it."""
    if not path.is_file():
        found = "is not a file" if path.exists() else "does not exist"
        raise InputError(f"{path} {found}. Give the path of a table on this computer.")
    check_limit("bytes", path.stat().st_size)
    suffix = path.suffix.lower()
    try:
        if suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                member = _only_member(archive)
                check_limit("bytes", member.file_size)
                with archive.open(member) as stream:
                    return _read(stream, member.filename)
        with _UNPACKERS.get(suffix, open)(path, "rb") as stream:
            return _read(stream, path.stem if suffix in _UNPACKERS else path.name)
    except _DAMAGE as error:
        raise InputError(f"Cannot read {path}: {error}. Save or copy it again.") from error


def text_encoding(data: bytes) -> str:
    """Return the first of `_ENCODINGS` that the bytes can be in."""
    # The library's own ranking garbles 3% of short UTF-8 tables, so the order is ours.
    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=float("inf"))
    fitting = {name for match in matches for name in match.could_be_from_charset}
    return min(fitting, key=_ENCODINGS.index, default="utf_8")


def _only_member(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not PurePosixPath(member.filename).name.startswith(".")
    ]
    if len(members) != 1:
        names = [member.filename for member in members[:5]]
        raise InputError(
            f"The archive holds {len(members)} files {names}. Unpack it and name the table."
        )
    return members[0]


def _read(stream: IO[bytes], name: str) -> tuple[bytes, str]:
    """Read in pieces, so that a limit stops the unpacking as soon as it is passed."""
    kind = format_of(name)
    data, lines, piece_size = io.BytesIO(), 0, LIMITS["bytes in one line"] + 1
    while piece := stream.read(piece_size):
        check_limit("bytes", data.tell() + len(piece))
        if not data.tell():
            check_start(name, piece[:1000])
        if kind == "text":
            check_limit("bytes of text", data.tell() + len(piece))
            line_ends = piece.count(b"\n") or piece.count(b"\r")
            lines += line_ends
            check_limit("rows", lines)
            check_limit("bytes in one line", 0 if line_ends else len(piece))
        data.write(piece)
    if not data.tell():
        raise InputError(f"{name} is empty. Export the table again.")
    return data.getvalue(), kind
