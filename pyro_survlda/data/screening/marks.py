"""What the subjects who share a mark, such as a level, a gap or a word, show of its timing.

Something known from the start can hasten the event. It cannot keep those who wait long for their
event from being censored, nor pick out exactly those whose event comes before some time.
"""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy

from pyro_survlda.data.screening.evidence import Leak, Sign
from pyro_survlda.risk.life_table import censoring_hazard
from pyro_survlda.risk.outcomes import Outcomes

EXACT = 0.995  # of the greatest possible rank correlation; a flag needs a hazard ratio of 400
NEXT_TO_NONE = 0.02  # of the cases that chance would give; real tables have a few slips
# Deaths in hospital are nearly all of the earliest. A tenth of the subjects with 12 times the
# hazard have as many once in 100.
_N_EARLIEST, _MOST = 20, 0.85
_DEATH = re.compile(r"(?i:deaths?|dead|died|deceased|expired?|mortality)(?![a-z])")


class Marks:
    """Judges marks by the sums of `weights`, (subjects, 6), over the subjects who have each."""

    def __init__(self, outcomes: Outcomes) -> None:
        ended, time = outcomes.cause > 0, outcomes.time
        rank = np.zeros(len(time))
        rank[ended] = scipy.stats.rankdata(time[ended])
        hazard = censoring_hazard(replace(outcomes, cause=(~ended).astype(int)))  # of the event
        earliest = ended & (time <= np.sort(time[ended])[:_N_EARLIEST][-1])
        self.weights = np.c_[ended, ~ended, censoring_hazard(outcomes), hazard, rank, earliest]
        self._censored_at, self._totals = hazard[~ended], self.weights.sum(0)

    def judge(
        self,
        sums: np.ndarray,
        name: Callable[[int], str],
        surprise: float,
        auc: np.ndarray | float,
        is_flag: np.ndarray | bool = True,
        has_endpoint: bool = False,
    ) -> dict[int, Leak]:
        """The leaks by row of ``sums``, (marks, 6). Evidence must have a chance of e^-surprise.

        ``auc`` is that of the mark's column. ``is_flag`` says that it has two values, as an
        endpoint's status has; less evidence will do if the table has another endpoint's time.
        """
        n_ended, n_censored, expected, hazard, rank, n_earliest = sums.T
        all_ended, all_censored, *_, all_earliest = self._totals
        size, chance = (n_ended + n_censored).round().astype(int), np.exp(-surprise)

        pairs = np.maximum(n_ended * (all_ended - n_ended), 1)
        lateness = (rank - n_ended * (n_ended + 1) / 2) / pairs
        orderings = -scipy.special.betaln(n_ended + 1, all_ended - n_ended + 1) - np.log1p(
            all_ended
        )
        # A strong predictor beats chance too, so the bar is doubled if any were censored.
        splits = (np.abs(2 * lateness - 1) >= EXACT) & (
            orderings >= surprise * (1 + (n_censored > 0))
        )

        share = all_censored / (all_ended + all_censored)
        is_short = scipy.special.bdtr(n_censored.round(), size, share) <= chance
        # A column that all but restates the event may have many more slips.
        most = np.where(np.greater_equal(auc, 0.9), 0.5, NEXT_TO_NONE) * expected
        escapes = (
            is_short & (n_censored <= most) & (scipy.special.pdtr(n_censored, expected) <= chance)
        )

        found = {i: Leak(Sign.SPLITS_TIMES, name(i)) for i in np.flatnonzero(splits).tolist()}
        is_flag = np.broadcast_to(is_flag, len(sums))
        for i in np.flatnonzero(escapes | (is_short & (n_censored == 0))).tolist():
            missed = size[i] * self._censored_share(size[i] / max(hazard[i], 1e-12))
            # Where most have the event, all of those who enrolled first may have had it by now.
            is_sure = escapes[i] and share >= 0.25
            is_early = is_flag[i] and _MOST * all_earliest <= n_earliest[i] < all_ended
            # At 2, a baseline flag with nobody censored has a chance of 1 in 7.
            if is_sure or _DEATH.search(name(i)) or (has_endpoint and is_flag[i] and missed >= 2):
                found.setdefault(i, Leak(Sign.NEVER_CENSORED, name(i)))
            elif escapes[i] or missed >= surprise or is_early:
                found.setdefault(i, Leak(Sign.ONLY_WITH_EVENT, name(i)))
        return found

    def _censored_share(self, hazard_ratio: float) -> float:
        """The share that would be censored, at this ratio to the cohort's hazard."""
        outlasting = np.exp(min(0, 1 - hazard_ratio) * self._censored_at)
        return float(outlasting.sum() / len(self.weights))
