"""Which format a file is in, and the names of those that are not read."""

import re
from pathlib import PurePosixPath

from pyro_survlda.errors import InputError

_READ = {
    "workbook": "xlsx xlsm xlsb xls ods",
    "Parquet": "parquet pq",
    "SAS": "sas7bdat",
    "SAS transport": "xpt xport",
    "Stata": "dta",
    "SPSS": "sav zsav",
    "SPSS portable": "por",
}
# Extensions that no text table has, and how the content starts whatever the extension.
_NOT_READ = {
    "R data": ("rds rda rdata qs fst", rb"RD[ABX][23]\n|X\n\0\0\0"),
    "JSON": ("json jsonl ndjson", rb'\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:'),
    "XML or HTML": ("xml html htm", rb"(?i)\s*<(?:\?xml|!doctype|html|table)"),
    "Feather or Arrow": ("feather arrow ipc", rb"ARROW1\0|FEA1\0"),
    "HDF5": ("h5 hdf5 hdf h5ad", rb"\x89HDF"),
    "MATLAB": ("", rb"MATLAB \d\.\d MAT-file"),
    "NumPy": ("npy npz", rb"\x93NUMPY"),
    "pickle": ("pkl pickle joblib", rb"\x80[\x02-\x05]"),
    "SQLite": ("sqlite sqlite3", rb"SQLite format 3\0"),
    "DuckDB": ("duckdb", rb"(?s).{8}DUCK.\0"),
    "Access": ("mdb accdb", rb"\0\x01\0\0Standard "),
    "dBase": ("dbf", None),
    "ORC or Avro": ("orc avro", rb"Obj\x01"),
    "JMP": ("jmp", None),
    "Apple Numbers": ("numbers", None),
    "SAS catalog": ("sas7bcat", None),
    "PDF": ("pdf", rb"%PDF-"),
    "Word or other document": ("docx doc odt rtf pptx", rb"\{\\rtf"),
    "image": ("png jpg jpeg tif tiff", rb"\x89PNG|\xff\xd8\xff"),
    "tar, 7z, RAR or Zstandard": ("tar tgz 7z rar zst", rb"7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd"),
    "model": ("survlda", None),
}


def format_of(name: str) -> str:
    """Return "text" or a key of `_READ`, by the extension; refuse one that is not read."""
    extension = PurePosixPath(name).suffix[1:].lower()
    for kind, (extensions, _) in _NOT_READ.items():
        if extension in extensions.split():
            raise _not_read(name, kind)
    return next((kind for kind, known in _READ.items() if extension in known.split()), "text")


def check_start(name: str, start: bytes) -> None:
    """Refuse content that starts as a format that is not read."""
    for kind, (_, signature) in _NOT_READ.items():
        if signature and re.match(signature, start):
            raise _not_read(name, kind)


def _not_read(name: str, kind: str) -> InputError:
    return InputError(
        f"{name} is in a format that is not read ({kind}). Save the table as CSV, or as an "
        "Excel, Parquet, SAS, Stata or SPSS file."
    )
