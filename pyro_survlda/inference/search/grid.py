"""Which settings to try."""

import math
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import torch

from pyro_survlda.guides.grades import without_grades
from pyro_survlda.guides.latent_classes import Classes
from pyro_survlda.guides.rough_topics import class_model, sample_of
from pyro_survlda.inference.folds import N_FOLDS
from pyro_survlda.inference.isolation import isolated
from pyro_survlda.inference.problem import Problem
from pyro_survlda.inference.search.selection import Rule, balanced, choose
from pyro_survlda.inference.search.trials import Setting, Trial, run_trials
from pyro_survlda.inference.training.schedule import SMALL_ETAS
from pyro_survlda.inference.workers.pool import Workers

_FIRST_TOPICS = 4
_EVENTS_PER_TOPIC = 20  # a topic's log hazard is then known to about 0.2
_MOST_CLASSES = 16  # more add under 0.01 of NMI on labelled cohorts, and seldom come back
_N_RESTARTS = 3


@dataclass(frozen=True)
class Grid:
    """The values to search. None leaves them to the search. `direct` allows a direct term."""

    n_topics: list[int] | None
    eta: list[float] | None
    penalty: list[float] | None
    direct: bool = True
    most_topics: int = 32

    @property
    def size(self) -> int:
        """The number of settings that the user listed."""
        return math.prod(len(axis or [0]) for axis in (self.n_topics, self.eta, self.penalty))


class Search(NamedTuple):
    """A refit needs room for `n_spare` latent classes beside those that got a topic."""

    trials: list[Trial]
    n_spare: int


def search(problem: Problem, grid: Grid, rule: Rule, workers: Workers) -> Search:
    """Cross-validate the grid.

    A table's words give its number of topics before any training. For a bag of words, or under the
    published rule, that number moves down or up for as long as the rule follows it.
    """
    layout, cohort = problem.template.layout, problem.cohort
    n_events = int((cohort.outcomes.cause > 0).sum())
    fewest = max(2, 0 if layout.seeds is None else len(layout.seeds) + 1)
    most = max(fewest, min(grid.most_topics, n_events // _EVENTS_PER_TOPIC, layout.n_words))
    sizes, classes, n_spare = grid.n_topics, None, 0
    if sizes is None and rule is balanced and layout.may_have_classes:
        classes, n_spare = _supported_classes(problem, most) if layout.has_classes else (None, 0)
        sizes = [max(fewest, len(classes or ()))]
        # Where each design has its own columns, each needs its own classes.
        if len(classes or ()) < fewest or problem.is_wide:
            classes = None
    etas, penalties = grid.eta or _etas(problem, grid), grid.penalty or [1.0]
    if cohort.outcomes.event.sum() < N_FOLDS:  # too few to tell settings apart
        etas = etas[-1:]

    def run(n_topics: list[int]) -> list[Trial]:
        settings = [Setting(*values) for values in product(n_topics, etas, penalties)]
        blocks = [(block, classes) for block in _blocks(problem, settings)]
        return [trial for done in workers.map(run_trials, blocks) for trial in done]

    trials = run(sizes or [min(most, max(fewest, _FIRST_TOPICS))])
    while sizes is None and (size := _next_size(trials, rule, fewest, most)):
        trials += run([size])
    return Search(trials, n_spare)


def _etas(problem: Problem, grid: Grid) -> list[float]:
    """Small where the words have syndromes to keep apart, and a direct term can take the rest."""
    layout = problem.template.layout
    if grid.direct and (layout.has_classes or not layout.may_have_classes):
        return SMALL_ETAS
    # Longer documents outweigh the outcome more, but less than in proportion.
    strong = float(f"{22 * max(1.0, float(problem.cohort.lengths.mean())) ** 0.6:.2g}")
    return [strong / 4, strong]


def _supported_classes(problem: Problem, most: int) -> tuple[Classes, int]:
    """The latent classes that a table's words support, at most one for every two columns.

    Also the spare classes that a refit needs: for the grades that were left out, or for what
    resampling makes up. Refits of six planted classes would choose 11 to 16, and such spurious
    classes crowd out rare ones.
    """
    model = problem.template.replicas(torch.tensor([-1]), 0.0)
    most = max(2, min(most, _MOST_CLASSES, 1 + model.layout.columns.size // 2))
    with isolated(problem.seed, problem.cohort.device):
        sample = sample_of(problem.narrowed.cohort)
        restarts = sample.subject_weights.expand(_N_RESTARTS, -1)
        em = class_model(model, sample, restarts)
        found = em.choose(most)
    kept = without_grades(found, model.layout, em.word_weights)
    return kept, max(len(found) - len(kept), len(kept) // 3)


def _next_size(trials: list[Trial], rule: Rule, fewest: int, most: int) -> int | None:
    chosen = choose(trials, rule).setting.n_topics
    tried = {trial.setting.n_topics for trial in trials}
    below = max((size for size in tried if size < chosen), default=None)
    if below is None and chosen > fewest:
        return chosen - 1
    if chosen == max(tried) < most:
        return min(most, math.ceil(1.5 * chosen))
    if below is not None and chosen - below > max(1, chosen / 3):
        return (below + chosen) // 2
    return None


def _blocks(problem: Problem, settings: list[Setting]) -> list[list[Setting]]:
    """Group settings into runs. The grouping never depends on the number of workers."""
    blocks = []
    for size in dict.fromkeys(setting.n_topics for setting in settings):
        alike = [setting for setting in settings if setting.n_topics == size]
        for rows in problem.narrowed.batches.blocks(len(alike), size, N_FOLDS + 1):
            blocks.append([alike[row] for row in rows])
    return blocks
