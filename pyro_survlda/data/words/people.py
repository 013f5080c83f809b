"""People's names, which must never become words: in a column of their own, and inside notes."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Hashable
from functools import cache
from importlib.resources import files

import numpy as np
import pandas as pd
from scipy import sparse

from pyro_survlda.data.words.bins import FEW_VALUES
from pyro_survlda.data.words.text import TextColumn

# Headers are matched without accents, case or punctuation.
_PATIENT = (
    "pa[tc]iente?[ns]?|pat|pt|subject|participant|client|person|paziente|pacjenta?|hasta|пациента?"
    "|患者|病人|환자"
)
_NAME = (
    "(sur|fore|first|middle|last|family|given|full|maiden|nick|vor|nach|familien|[fl])?names?"
    "|initials|(pre)?nom(defamille)?|nombres?(completo)?|apellidos?|(sobre|cog)?nome(completo)?"
    "|(voor|achter)?naam|(for|efter|etter)?na(mn|vn)|(etu|suku)nimi|imie|nazwisko|jmeno|prijmeni"
    "|ad[iı]?soyad[iı]?|soyad[iı]?|isim|nama|hoten|фио|имя|фамилия|отчество|призвище|ονομα|επωνυμο"
    "|姓名?|氏名|名前|名字|苗字|이름|성명|الاسم|اسم|שם|नाम"
)
_HEADER = re.compile(rf"({_PATIENT})?({_NAME})\d?((de[l]?|d[ou]|des)?({_PATIENT}))?")
_WORD = re.compile(r"[^\s\d,.;:()/+_-]+")
_NAME_CELL = re.compile(r"[^\d,;:()\[\]/+_|&<>=]+(,[^\d,;:()\[\]/+_|&<>=]+)?")
_CAPITALISED = r"[^\W\d_a-z][^\W\d_A-Z]+"
_RUN = re.compile(rf"{_CAPITALISED}(?: {_CAPITALISED})+")
_TITLES = "Mrs?|Ms|Miss|Dr|Prof|Herrn?|Frau|Sra?|Mme|Sig|Patiente?|Patientin|Paciente|Pt|Name"
_TITLES_IN_ONE_CASE = r"mrs?|dr|MRS|DR|MR\.|NAME:"
# A pattern that starts with letters, and not with \b, is found several times as fast.
_TITLED = [
    re.compile("(?:" + re.sub(r"(?<![^|])\w", r"\g<0>(?<![A-Za-z].)", titles) + f")[.:]? ({name})")
    for titles, name in [(_TITLES, f"(?:{_CAPITALISED} ?){{1,3}}"), (_TITLES_IN_ONE_CASE, r"\w+")]
]
_TITLED_UNSPACED = re.compile(
    r"(\w{2,3}) ?(?:さん|様|先生|女士|님|씨)|(?:姓名|氏名)[:：] ?(\w{2,4})"
)


def holds_names(label: Hashable, cells: list[str], n_rows: int) -> bool:
    """Whether a column's distinct cells, commonest first, are people's names.

    The header may say so. Or the cells have common names, or are put together as names are.
    """
    header = "".join(_WORD.findall(_plain(str(label))))
    if _HEADER.fullmatch(header):
        return True
    words = [_WORD.findall(cell) for cell in cells[:200] if _NAME_CELL.fullmatch(cell)]
    if len(words) < 0.8 * len(cells[:200]) or not all(words):
        return False
    if len(cells) > FEW_VALUES and re.fullmatch(_PATIENT, header):
        return True
    # Where names are as varied as in the United States, the list has most of the twenty commonest.
    if sum(map(_is_common, words[:20])) >= max(2, 0.3 * len(words[:20])):
        return True
    first, last = ({cell[end].casefold() for cell in words} for end in (0, -1))
    combine_freely = len(words) > 1.5 * (len(first) + len(last))
    if len(cells) <= 20 or not (combine_freely or len(cells) > 0.3 * n_rows):
        return False
    length = np.mean([len(cell) for cell in words])
    if np.mean([word[0].islower() for cell in words for word in cell]) < 0.4:  # as "de" and "van"
        return bool(1.5 < length < 7)
    # In a list of findings, what comes first in one cell comes last in another.
    return bool(1.5 < length < 4.5 and len(first & last) < 0.2 * len(first))


def name_terms(
    text: TextColumn, counts: sparse.csr_matrix, notes: pd.Series, own: list[pd.Series]
) -> np.ndarray:
    """Which terms are, or contain, a name. ``own`` are the columns that name each note's subject.

    A name is a common one, or a term that in half of its notes is the subject's own or follows a
    title, or one that is all but always capitalised beside many different capitalised words.
    The public pathology reports lose 10 of their 2000 terms to these rules.
    """
    cells = notes.astype(object).where(notes.notna(), "").astype(str).tolist()
    n_notes = counts.getnnz(axis=0)

    def share_in(spans: pd.Series) -> np.ndarray:
        return text.read(spans).multiply(counts).getnnz(axis=0) / np.maximum(n_notes, 1)

    runs = [_RUN.findall(cell) for cell in cells]
    partners: dict[str, Counter[str]] = defaultdict(Counter)
    for run, n in Counter(run.lower() for found in runs for run in found).items():
        for word in run.split():
            partners[word][run] += n
    is_varied = [
        len(seen := partners.get(term.lower(), Counter())) >= 3
        and 2 * max(seen.values()) <= seen.total()
        for term in text.terms
    ]
    is_name = np.array(is_varied) & (share_in(pd.Series(map(" ".join, runs))) >= 0.9)
    for spans in [pd.Series(map(_titled, cells)), *own]:
        is_name |= share_in(spans) >= 0.5
    names = _common_names() | {_plain(term) for term in np.array(text.terms)[is_name]}
    return is_name | [not names.isdisjoint(_plain(term).split()) for term in text.terms]


def _titled(note: str) -> str:
    found = [name for pattern in _TITLED for name in pattern.findall(note)]
    if not note.isascii():
        found += map("".join, _TITLED_UNSPACED.findall(note))
    return " ".join(found)


def _is_common(words: list[str]) -> bool:
    names, plain = _common_names(), [_plain(word) for word in words]
    if plain[0] in ("st", "saint", "san", "santa"):  # a hospital or a town
        return False
    # Chinese, Japanese and Korean names start with the family's, and have no space.
    is_unspaced = plain[0] >= "\u3400" and len(plain[0]) <= 5
    if is_unspaced and not names.isdisjoint(plain[0][:n] for n in (1, 2, 3)):
        return True
    return 2 * sum(word in names for word in plain) >= len(plain)


def _plain(text: str) -> str:
    """In lower case and without the accents of Latin, Greek, Cyrillic and Arabic letters."""
    bare = re.sub("[\u0300-\u036f\u064b-\u0655]", "", unicodedata.normalize("NFD", text.lower()))
    return unicodedata.normalize("NFC", bare)


@cache
def _common_names() -> frozenset[str]:
    lines = (files(__package__) / "common_names.txt").read_text("utf-8").splitlines()
    return frozenset(_plain(" ".join(line for line in lines if line[0] != "#")).split())
