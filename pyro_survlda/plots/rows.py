"""Which words are shown, and in what order."""

import numpy as np
import pandas as pd

_ALL_FIT, _USUAL_ROWS, _ROWS_PER_TOPIC = 80, 56, 3
_LARGEST_WHOLE_COLUMN = 7  # five bins, a common value and "missing"


def telling_first(top_words: pd.DataFrame) -> pd.DataFrame:
    """Top words by what they add to their topic's divergence, so that rare ones come last."""
    divergence = top_words["probability"] * np.log(top_words["relative_frequency"])
    return top_words.iloc[np.argsort(-divergence.to_numpy(), kind="stable")]


def choose_rows(
    log_ratios: np.ndarray, vocabulary: pd.DataFrame, terms: np.ndarray, max_words: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the words to show, and for each the number of its block of rows.

    A table's column is a block, with columns and values in the vocabulary's order. Terms are
    gathered in a block per topic, and so are flags where words must be left out.

    Parameters
    ----------
    log_ratios : (topics, words), log frequency relative to the cohort's.
    terms : (words,), whether each is a count or a term of a text column.
    """
    n_topics, n_words = log_ratios.shape
    columns = pd.factorize(vocabulary["column"].to_numpy())[0]
    sizes = np.bincount(columns)[columns]
    alone = terms | (sizes == 1)
    room = max_words or (
        n_words if n_words <= _ALL_FIT else max(_USUAL_ROWS, _ROWS_PER_TOPIC * n_topics)
    )
    if n_words <= room:
        return _in_blocks(np.arange(n_words), log_ratios, columns, terms, alone)

    # Columns are shown whole only if that leaves every topic its turn, and many columns a place.
    largest = min(_LARGEST_WHOLE_COLUMN, room // n_topics) if n_words <= 3 * room else 0
    whole = ~alone & (sizes <= largest)
    chosen: set[int] = set()
    for word in _by_turns(log_ratios, vocabulary["frequency"].to_numpy(), room, terms):
        wanted = np.flatnonzero(columns == columns[word]).tolist() if whole[word] else [word]
        if len(chosen.union(wanted)) <= room:
            chosen.update(wanted)
    return _in_blocks(np.array(sorted(chosen)), log_ratios, columns, alone, alone)


def _in_blocks(
    words: np.ndarray,
    log_ratios: np.ndarray,
    columns: np.ndarray,
    gathered: np.ndarray,
    alone: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Words in their order, then the `gathered` ones by topic. Neighbours `alone` share a block."""
    shown, gathered = log_ratios[:, words], gathered[words]
    blocks = np.where(gathered, columns.max() + 1 + shown.argmax(0), columns[words])
    order = np.lexsort((np.where(gathered, -shown.max(0), words), blocks))
    return words[order], np.where(alone[words] & ~gathered, -1, blocks)[order]


def _by_turns(
    log_ratios: np.ndarray, frequency: np.ndarray, depth: int, terms: np.ndarray
) -> list[int]:
    """Words as the topics would pick them in turn.

    A topic picks the words that add most to its divergence from the cohort, which are those that
    place most subjects in it. Among terms alone it also picks those of the highest ratio.
    """
    divergence = frequency * np.exp(log_ratios) * log_ratios
    merits = np.vstack([log_ratios, divergence]) if terms.all() else divergence
    rankings = np.argsort(-merits, axis=1, kind="stable")
    return pd.unique(rankings[:, :depth].T.ravel()).tolist()
