"""Public cohorts to try the model on."""

import hashlib
import os
import urllib.request
from http.client import HTTPException
from importlib.metadata import distribution
from pathlib import Path

import pandas as pd

from pyro_survlda.atomic import atomic_path
from pyro_survlda.data.files.source import load
from pyro_survlda.errors import InputError, Option
from pyro_survlda.reader import read_table

SUPPORT_URL = "https://hbiostat.org/data/repo/support2csv.zip"
SUPPORT_COHORTS = ("ARF/MOSF", "COPD/CHF/Cirrhosis", "Cancer", "Coma")
# The digest is of the CSV inside, so that it holds however the file is packed.
_SUPPORT_SHA256 = "79621945edf2a5c8dc36359684ff356d3c6025e773ba4fefac26f865f7894c78"
_SUPPORT_COLUMNS = (
    "d.time death age sex race num.co diabetes dementia ca meanbp hrt resp temp wblc sod crea"
)
# SUPPORT's notes advise these normal values where the test was not done.
_SUPPORT_NORMAL = {"wblc": 9.0, "crea": 1.01}
_DOWNLOAD_BYTES = 20_000_000  # the CSV has 3 MB, so a longer answer is not it
_DEMO_NAMES = {
    "time": "time",
    "cens": "event",
    "age": "age",
    "menostat": "menopause",
    "horTh": "hormone_therapy",
    "tsize": "tumor_size_mm",
    "tgrade": "tumor_grade",
    "pnodes": "positive_nodes",
    "progrec": "progesterone_receptor",
    "estrec": "estrogen_receptor",
}


def load_support(
    cohort: int | str,
    path: str | os.PathLike[str] | None = None,
    *,
    cache_dir: str | os.PathLike[str] | None = None,
) -> pd.DataFrame:
    """Build one of the paper's four cohorts of seriously ill adults from the SUPPORT study.

    Knaus et al., Annals of Internal Medicine 122:191-203, 1995. Data obtained from
    https://hbiostat.org/data courtesy of the Vanderbilt University Department of Biostatistics.

    Parameters
    ----------
    cohort : int or str
        1 or "ARF/MOSF", 2 or "COPD/CHF/Cirrhosis", 3 or "Cancer", 4 or "Coma".
    path : path, optional
        Your copy of ``support2csv.zip``, or of the CSV in it, plain or gzipped. By default
        the file is downloaded once. Either way its checksum is verified.
    cache_dir : path, optional
        Where the download is kept. The default is ``pyro-survlda`` in ``$XDG_CACHE_HOME``,
        or else in ``~/.cache``.

    Returns
    -------
    DataFrame
        ``time`` in days, ``event`` (1 is death) and 14 features. Missing ``wblc`` and ``crea``
        take normal values, and rows with any other gap are left out.
    """
    disease = _disease_class(cohort)
    source = _cached_support(cache_dir) if path is None else Path(path).expanduser()
    if path is not None and not _is_support(source):
        raise InputError(
            f"{source} is absent, or lacks the published SUPPORT file's checksum. "
            f"Get it again from {SUPPORT_URL}, and do not save it from a spreadsheet."
        )
    study = read_table(source)
    subjects = study.loc[study["dzclass"] == disease, _SUPPORT_COLUMNS.split()]
    subjects = subjects.fillna(_SUPPORT_NORMAL)
    whole = (subjects.select_dtypes("number") % 1 == 0).all()
    subjects = subjects.astype(dict.fromkeys(whole.index[whole], "int64"))
    subjects = subjects.dropna().reset_index(drop=True)
    return subjects.rename(columns={"d.time": "time", "death": "event"})


def load_demo() -> pd.DataFrame:
    """Return 686 women with node-positive breast cancer, from the copy that lifelines ships.

    This is the German Breast Cancer Study Group's trial (GBSG2): Schumacher et al., Journal of
    Clinical Oncology 12:2086-2093, 1994; Sauerbrei and Royston, Journal of the Royal
    Statistical Society A 162:71-94, 1999.

    Returns
    -------
    DataFrame
        ``time`` in days, ``event`` (1 is recurrence or death) and 8 features.
    """
    # Found through the package's metadata, since importing lifelines takes over a second.
    source = distribution("lifelines").locate_file("lifelines/datasets/gbsg2.csv")
    return pd.read_csv(str(source))[list(_DEMO_NAMES)].rename(columns=_DEMO_NAMES)


def _disease_class(cohort: int | str) -> str:
    for number, name in enumerate(SUPPORT_COHORTS, 1):
        if str(cohort).strip().lower() in (str(number), name.lower()):
            return name
    raise InputError(
        Option("cohort"), f" must be 1 to 4 or one of {SUPPORT_COHORTS}, not {cohort!r}."
    )


def _is_support(path: Path) -> bool:
    try:
        return hashlib.sha256(load(path)[0]).hexdigest() == _SUPPORT_SHA256
    except InputError:
        return False


def _cached_support(cache_dir: str | os.PathLike[str] | None) -> Path:
    if cache_dir is None:
        cache_dir = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "pyro-survlda")
    cached = Path(cache_dir).expanduser() / "support2csv.zip"
    if _is_support(cached):
        return cached
    advice = f"Get {SUPPORT_URL} another way, and pass it as load_support(cohort, path=...)."
    try:
        with urllib.request.urlopen(SUPPORT_URL, timeout=30) as response:
            download = response.read(_DOWNLOAD_BYTES)
    except (OSError, HTTPException) as error:
        raise OSError(f"Cannot download the SUPPORT data ({error}). {advice}") from error
    cached.parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(cached) as scratch:
        scratch.write_bytes(download)
        if not _is_support(scratch):
            raise OSError(f"The download does not have the SUPPORT file's checksum. {advice}")
    return cached
