"""The largest fit and the largest result, each set so that its arrays take a few gigabytes."""

from dataclasses import replace

from pyro_survlda.errors import InputError, Option
from pyro_survlda.inference.search.grid import Grid

MOST_WORDS, MOST_SUBJECTS = 150_000, 1_000_000
MOST_WORDS_BY_TOPICS = 3_000_000
MOST_SUBJECTS_BY_TOPICS = 20_000_000
MOST_RESULT_CELLS = 500_000_000


def require_room_to_fit(n_subjects: int, n_words: int, grid: Grid) -> Grid:
    """The grid, kept from searching past the limits.

    Subjects x words has no limit of its own, since only a minibatch is ever dense.
    """
    n_topics, room = max(grid.n_topics or [2]), grid.most_topics
    limits = (
        (n_words, "words", MOST_WORDS, MOST_WORDS_BY_TOPICS),
        (n_subjects, "subjects", MOST_SUBJECTS, MOST_SUBJECTS_BY_TOPICS),
    )
    for count, unit, most, most_by_topics in limits:
        if count > most:
            raise InputError(
                f"The data has {count:,} {unit}, past the limit of {most:,}. Use fewer."
            )
        if count * n_topics > most_by_topics:
            raise InputError(
                f"{count:,} {unit} x {n_topics} topics is past the limit of {most_by_topics:,}. "
                "Give a smaller ",
                Option("n_topics"),
                f", or fewer {unit}.",
            )
        room = min(room, most_by_topics // max(1, count))
    return replace(grid, most_topics=room)


def require_room_for_result(n_subjects: int, width: int, unit: str) -> None:
    if n_subjects * width > MOST_RESULT_CELLS:
        raise InputError(
            f"{n_subjects:,} subjects x {width:,} {unit} is past the limit of "
            f"{MOST_RESULT_CELLS:,} cells for one result. Ask for fewer at once."
        )
