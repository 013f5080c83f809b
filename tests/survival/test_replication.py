"""Outcomes drawn from a fitted model follow its own curves, and look like the observed ones."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from pyro_survlda import simulate
from pyro_survlda.survival.replication import censor, draw_events
from tests.planted import fit


@pytest.fixture(scope="module", params=["cox", "weibull", "piecewise", "deephit"])
def fitted(request):
    data, random = simulate(300, 2, shape=1.5).data, np.random.default_rng(0)
    data["event"] *= random.choice([1, 1, 2], len(data))
    outcome = {"event_value": 1, "competing_value": 2}
    result = fit(data, outcome, survival=request.param, n_topics=2, n_steps=10)._result
    record = result.training
    weights = torch.from_numpy(record.weights)[None]
    return result.model, result.sites, weights, record.predicting


def draw(model, sites, weights, cohort):
    torch.manual_seed(0)
    return draw_events(model.survival, sites, weights.expand(60, -1, -1), cohort, model.layout)


def test_times_and_causes_follow_the_cumulative_incidence(fitted):
    model, sites, weights, cohort = fitted
    time, cause = draw(*fitted)
    grid = model.layout.time_grid[:9]
    expected = model.survival.cumulative_incidence(sites, weights, cohort, model.layout, grid)
    for code, curves in enumerate(expected[0], 1):
        found = ((time[..., None] <= grid) & (cause == code)[..., None]).double()
        np.testing.assert_allclose(found.mean((0, 1)), curves.mean(0), atol=0.012)


def test_a_late_entrant_is_drawn_given_that_they_lasted_until_entry(fitted):
    model, sites, weights, cohort = fitted
    grid = model.layout.time_grid[[2, 6]]
    late = replace(cohort.outcomes, entry=grid[0].expand(len(cohort)))
    time, _ = draw(model, sites, weights, replace(cohort, follow_up=late))
    curves = model.survival.cumulative_incidence(sites, weights, cohort, model.layout, grid)
    free = 1 - curves[0].sum(0)
    assert (time > grid[0]).all()
    expected = float((free[:, 1] / free[:, 0]).mean())
    assert float((time > grid[1]).double().mean()) == pytest.approx(expected, abs=0.012)


def test_censored_draws_have_the_observed_share_of_events_and_length_of_follow_up(fitted):
    observed = fitted[-1].outcomes
    time, cause = censor(*draw(*fitted), observed)
    assert time.max() <= observed.time.max()
    assert float(time.median()) == pytest.approx(float(observed.time.median()), rel=0.1)
    for code in range(3):
        share = float((observed.cause == code).double().mean())
        assert float((cause == code).double().mean()) == pytest.approx(share, abs=0.03)


def test_pointwise_terms_sum_to_the_likelihood_where_a_model_has_them(fitted):
    model, *given = fitted
    rows = model.survival.pointwise_log_likelihood(*given, model.layout)
    assert (rows is None) == (type(model.survival.single).__name__ in ("Cox", "DeepHit"))
    if rows is not None:
        assert rows.shape == (1, 300)
        torch.testing.assert_close(
            rows.sum(-1), model.survival.log_likelihood(*given, model.layout)
        )
