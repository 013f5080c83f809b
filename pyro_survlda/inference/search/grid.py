"""Which settings to try."""

import math
from dataclasses import dataclass
from itertools import product

from pyro_survlda.inference.folds import N_FOLDS
from pyro_survlda.inference.problem import Problem
from pyro_survlda.inference.search.selection import Rule, best_penalties, choose
from pyro_survlda.inference.search.trials import Setting, Trial, run_trials
from pyro_survlda.inference.workers.pool import Workers

_FIRST_TOPICS, MOST_AUTO_TOPICS = 4, 32
_EVENTS_PER_TOPIC = 20
_WEAKER, _STRONGER = 0.3, 3.0


@dataclass(frozen=True)
class Grid:
    """The values to search. None leaves them to the search."""

    n_topics: list[int] | None
    eta: list[float] | None
    penalty: list[float] | None


def search(problem: Problem, grid: Grid, rule: Rule, workers: Workers) -> list[Trial]:
    """Cross-validate the grid in stages.

    The best penalty hardly depends on the other settings, so an automatic one is searched once.
    An automatic number of topics moves down or up for as long as the rule follows it.
    """
    layout, cohort = problem.template.layout, problem.cohort
    n_events = int(cohort.outcomes.event.sum())
    fewest = max(2, 0 if layout.seeds is None else len(layout.seeds) + 1)
    most = max(fewest, min(MOST_AUTO_TOPICS, n_events // _EVENTS_PER_TOPIC, layout.n_words))
    sizes = grid.n_topics or [min(most, max(fewest, _FIRST_TOPICS))]
    # Longer documents outweigh the outcome more, but less than in proportion.
    strong = float(f"{22 * max(1.0, float(cohort.lengths.mean())) ** 0.6:.2g}")
    etas = grid.eta or [strong / 4, strong]
    penalties = grid.penalty or [1.0]

    def run(settings: list[Setting]) -> list[Trial]:
        blocks = [(block,) for block in _blocks(problem, settings)]
        return [trial for done in workers.map(run_trials, blocks) for trial in done]

    def crossed(n_topics: list[int]) -> list[Setting]:
        return [Setting(*values) for values in product(n_topics, etas, penalties)]

    if n_events < N_FOLDS:  # too few to tell settings apart
        return run(crossed(sizes)[-1:])
    if grid.penalty is None and max(etas) > 0:
        first = sizes[len(sizes) // 2]
        # With more features than events, a weaker penalty that suits few topics overfits more.
        others = [_WEAKER, _STRONGER] if cohort.features.width <= n_events else [_STRONGER]
        trials = run(crossed([first]) + [Setting(first, max(etas), p) for p in others])
        pilots = [trial for trial in trials if trial.setting.eta == max(etas)]
        penalties = [best_penalties(pilots)[0].setting.penalty]
        trials += run(crossed([size for size in sizes if size != first]))
    else:
        trials = run(crossed(sizes))

    while grid.n_topics is None and (size := _next_size(trials, rule, fewest, most)):
        trials += run(crossed([size]))
    return trials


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
        for rows in problem.batches.blocks(len(alike), size, N_FOLDS + 1):
            blocks.append([alike[row] for row in rows])
    return blocks
