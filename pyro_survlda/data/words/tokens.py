"""Cutting a note into terms, in any script."""

import re
import unicodedata
from functools import cache

_NEGATIONS = {"no", "not", "nor", "never", "neither", "none", "nothing", "nobody", "without"}
_STEMS = "ca wo sha ai do does did is are was were has have had could would should must need might"
# Without their apostrophe, as they are often typed.
_CONTRACTIONS = dict.fromkeys([*(f"{stem}nt" for stem in _STEMS.split()), "cannot"], "not")
_APOSTROPHE = re.compile("[’‘ʼ´`′＇]")
_ASCII_WORD = re.compile(r"\b[a-z]\w+", re.ASCII)
_INVISIBLE = re.compile("[\xad\u200c\u200d\u2060\ufeff]")  # soft hyphens and joiners
# Scripts written without spaces: Han; then kana, Thai, Lao, Myanmar and Khmer.
_HAN = "々\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U0003ffff"
_SPELLED = "\u3040-\u30ff\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_UNSPACED_LETTER = rf"[{_HAN}{_SPELLED}](?<=[^\W\d])"


def terms(note: str) -> list[str]:
    """The note's words but for English stop words; in scripts without spaces, pairs of letters.

    ``can't`` gives ``not``. A term starts with a letter, so dates and record numbers are none.
    """
    letter, unspaced, word, stop_words = _rules()

    def pairs(run: re.Match[str]) -> str:
        letters = letter.findall(run[0])
        return f" {' '.join(map(str.__add__, letters, letters[1:] or ['']))} "

    is_ascii = note.isascii()  # then the same words are found three times as fast
    if not is_ascii:
        note = unicodedata.normalize("NFKC", _APOSTROPHE.sub("'", _INVISIBLE.sub("", note)))
    note = note.replace("İ", "i").lower().replace("n`t", "nt").replace("n't", "nt")
    words = _ASCII_WORD.findall(note) if is_ascii else word.findall(unspaced.sub(pairs, note))
    return [_CONTRACTIONS.get(each, each) for each in words if each not in stop_words]


def count_words(cell: str) -> float:
    """About how many words a cell has: one per two Han characters, or four other unspaced ones."""
    spaced, n_han = re.subn(f"[{_HAN}]", " ", cell)
    spaced, n_spelled = re.subn(_UNSPACED_LETTER, " ", spaced)
    return len(re.findall(r"[^\W\d_]\S*", spaced)) + n_han / 2 + n_spelled / 4


@cache
def _rules() -> tuple[re.Pattern[str], re.Pattern[str], re.Pattern[str], frozenset[str]]:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    # The re module has no class for combining marks, and its \w leaves them out.
    marks = "".join(c for c in map(chr, range(2**16)) if unicodedata.category(c)[0] == "M")
    letter = f"{_UNSPACED_LETTER}[{marks}]*"
    # One letter alone is a word only from the Han characters on, which takes in Korean.
    word = rf"(?<![\w{marks}])[^\W\d_](?:[\w{marks}]+|(?<=[\u3400-\U0003ffff]))"
    # With "does" and "did" left out as "do" is, "didn't" and "did not" read alike.
    stop_words = (ENGLISH_STOP_WORDS | {"does", "did"}) - _NEGATIONS - set(_CONTRACTIONS)
    return re.compile(letter), re.compile(f"{letter}(?:{letter})*"), re.compile(word), stop_words
