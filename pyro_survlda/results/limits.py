"""The largest fit and the largest result, each set so that its arrays take a few gigabytes."""

from pyro_survlda.errors import InputError, Option
from pyro_survlda.inference.search.grid import MOST_AUTO_TOPICS, Grid

MOST_WORDS = 500_000
MOST_WORDS_BY_TOPICS = 16_000_000
MOST_SUBJECTS_BY_TOPICS = 160_000_000
MOST_RESULT_CELLS = 500_000_000


def require_room_to_fit(n_subjects: int, n_words: int, grid: Grid) -> None:
    """Subjects x words has no limit of its own, since only a minibatch is ever dense."""
    if n_words > MOST_WORDS:
        raise InputError(
            f"The data has {n_words:,} words, past the limit of {MOST_WORDS:,}. "
            "Leave out the rarest words."
        )
    n_topics = max(grid.n_topics or [MOST_AUTO_TOPICS])
    limits = (
        (n_words, "words", MOST_WORDS_BY_TOPICS),
        (n_subjects, "subjects", MOST_SUBJECTS_BY_TOPICS),
    )
    for count, unit, most in limits:
        if count * n_topics > most:
            raise InputError(
                f"{count:,} {unit} x {n_topics} topics is past the limit of {most:,}. "
                "Give a smaller ",
                Option("n_topics"),
                f", or fewer {unit}.",
            )


def require_room_for_result(n_subjects: int, width: int, unit: str) -> None:
    if n_subjects * width > MOST_RESULT_CELLS:
        raise InputError(
            f"{n_subjects:,} subjects x {width:,} {unit} is past the limit of "
            f"{MOST_RESULT_CELLS:,} cells for one result. Ask for fewer at once."
        )
