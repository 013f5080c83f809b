import numpy as np
import pytest

from pyro_survlda.inference.search.selection import balanced, choose, fewest, optimism
from pyro_survlda.inference.search.trials import Setting, Trial


def trials(*rows, noise=0.0001):
    """Rows of topics, η, concordance and word gain, with independent errors of sd `noise`."""
    errors = noise * np.eye(len(rows))
    return [
        Trial(
            Setting(n_topics, eta, 1.0),
            None,
            np.empty(0),
            np.array([concordance]),
            error[None],
            0.0,
            np.array([gain]),
        )
        for (n_topics, eta, concordance, gain), error in zip(rows, errors, strict=True)
    ]


def test_the_published_rule_takes_the_fewest_topics_near_the_best():
    tried = trials(
        (2, 10, 0.640, 0.1), (3, 10, 0.646, 0.2), (3, 40, 0.647, 0.2), (6, 10, 0.65, 0.4)
    )
    assert choose(tried, fewest).setting == Setting(3, 40, 1.0)


def test_the_balanced_rule_also_asks_for_word_fit():
    tried = trials((2, 10, 0.65, 0.1), (4, 10, 0.648, 0.38), (6, 10, 0.649, 0.4), (9, 10, 0.6, 0.9))
    assert choose(tried, balanced).setting.n_topics == 4
    assert choose(tried, fewest).setting.n_topics == 2


@pytest.mark.parametrize(
    ("gain", "noise", "eta"), [(0.0, 0.0001, 10), (0.004, 0.0001, 40), (-0.002, 0.01, 40)]
)
def test_a_smaller_eta_must_be_shown_to_cost_nothing(gain, noise, eta):
    tried = trials((4, 10, 0.65, 0.2), (4, 40, 0.65 + gain, 0.1), noise=noise)
    assert choose(tried, balanced).setting.eta == eta


def test_the_tolerance_widens_to_the_noise():
    rows = (2, 10, 0.64, 0.1), (4, 10, 0.65, 0.1)
    assert choose(trials(*rows), balanced).setting.n_topics == 4
    assert choose(trials(*rows, noise=0.02), balanced).setting.n_topics == 2


@pytest.mark.parametrize(("level", "n_topics"), [(0.49, 4), (0.6, 3)])
def test_a_lucky_concordance_near_chance_does_not_outvote_the_words(level, n_topics):
    tried = trials((3, 10, level + 0.02, 0.09), (4, 10, level, 0.12), noise=0.01)
    assert choose(tried, balanced).setting.n_topics == n_topics


def test_optimism_is_the_expected_best_of_equals_and_nothing_without_a_choice():
    equals = trials(*[(4, eta, 0.5, 0.1) for eta in range(1, 7)], noise=0.02)
    best_of_six_normals = 1.267
    expected = best_of_six_normals * 0.02 * np.sqrt(2)
    assert optimism(equals, fewest, 0) == pytest.approx(expected, rel=0.1)
    assert optimism(equals[:1], fewest, 0) == pytest.approx(0)
