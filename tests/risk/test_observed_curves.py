"""Kaplan-Meier's and Aalen-Johansen's curves against lifelines."""

import numpy as np
import pytest
from lifelines import AalenJohansenFitter, KaplanMeierFitter

from pyro_survlda.risk.curves import event_free
from pyro_survlda.risk.outcomes import Outcomes

TIMES = np.array([5.5, 1, 2, 11, 0.5])


@pytest.fixture
def tied():
    random = np.random.default_rng(3)
    return random.integers(1, 15, 200).astype(float), random.random(200) < 0.6, random


def test_copies_within_a_cluster_give_greenwoods_limits(tied):
    time, event, _ = tied
    rows = np.repeat(np.arange(200), 3)
    copies = Outcomes.read(time[rows], event[rows], cluster=rows)
    plain = event_free(Outcomes.read(time, event), TIMES, 0.9)
    np.testing.assert_allclose(event_free(copies, TIMES, 0.9), plain)


def test_a_time_alone_gets_what_it_gets_among_others(tied):
    outcomes = Outcomes.read(tied[0], tied[1] | (tied[0] == 14))  # the curve ends at 0
    times = np.append(TIMES, [14, 20])
    alone = np.hstack([event_free(outcomes, time, 0.9) for time in times[:, None]])
    np.testing.assert_allclose(alone, event_free(outcomes, times, 0.9), atol=1e-12)


@pytest.mark.filterwarnings("ignore:It looks like your weights")
def test_entry_and_weights_equal_lifelines(tied):
    time, event, random = tied
    entry, weights = time * random.random(200) ** 3, random.exponential(size=200)
    times = np.sort(TIMES)
    theirs = KaplanMeierFitter().fit(time, event, entry=entry, timeline=times)
    ours = event_free(Outcomes.read(time, event, entry), times, 0.95)
    np.testing.assert_allclose(ours[0], theirs.survival_function_.iloc[:, 0])
    np.testing.assert_allclose(ours[1:].T, theirs.confidence_interval_, atol=0.005)
    theirs = KaplanMeierFitter().fit(time, event, weights=weights, timeline=times)
    ours = event_free(Outcomes.read(time, event, weights=weights), np.append(times, 99), 0.95)
    np.testing.assert_allclose(ours[0], [*theirs.survival_function_.iloc[:, 0], np.nan])


def test_competing_events_equal_lifelines():
    random = np.random.default_rng(4)
    time, cause = random.exponential(8, 300), random.integers(0, 3, 300)
    theirs = AalenJohansenFitter().fit(time, cause, event_of_interest=1)
    rows = [40, 120, 250]
    times = theirs.cumulative_density_.index[rows].to_numpy()
    ours = 1 - event_free(Outcomes.read(time, cause, competing=True), times, 0.95)
    np.testing.assert_allclose(ours[0], theirs.cumulative_density_.iloc[rows, 0])
    np.testing.assert_allclose(ours[:0:-1].T, theirs.confidence_interval_.iloc[rows], atol=0.008)
