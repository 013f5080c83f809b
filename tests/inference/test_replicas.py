from dataclasses import replace

import numpy as np
import pytest
import torch
from pyro import poutine

from pyro_survlda import start_guide
from pyro_survlda.inference.isolation import isolated
from pyro_survlda.inference.search.trials import Setting, run_trials
from pyro_survlda.inference.training.batches import Batches


def test_a_replica_equals_the_same_fit_run_alone(make_problem, data):
    problem = make_problem(data)
    settings = [Setting(3, 5.0, 1.0), Setting(3, 60.0, 0.3), Setting(3, 0.0, 1.0)]
    together, [alone] = run_trials(problem, settings), run_trials(problem, settings[1:2])
    for name, value in alone.guide.values().items():
        np.testing.assert_allclose(
            together[1].guide.values()[name], value, atol=1e-2
        )  # Adam magnifies round-off
    assert together[1].concordance == pytest.approx(alone.concordance, abs=1e-4)
    assert together[0].log_likelihood != pytest.approx(alone.log_likelihood, abs=0.01)


def test_a_fold_never_sees_its_own_outcomes(make_problem, data):
    problem = make_problem(data)
    held_out = (problem.designs.folds == 2).numpy()
    changed = data.assign(time=data["time"].where(~held_out, data["time"].to_numpy()[::-1]))
    before, after = (
        run_trials(p, [Setting(3, 100.0, 1.0)])[0].guide.topic_weights(p.cohort).detach()
        for p in (problem, make_problem(changed))
    )
    moved = (before - after).abs().amax((1, 2))
    assert moved[2] < 1e-3
    assert moved[[0, 1, 3, 4, 5]].min() > 0.02


def test_minibatches_add_up_to_the_whole_cohorts_word_term(make_problem, data):
    problem = make_problem(data.iloc[:600])
    cohort, model = problem.cohort, problem.model(3, 1.0)
    with isolated(0, cohort.device), torch.no_grad():
        guide, batches = start_guide(model, cohort), Batches(cohort, 200, n_documents=50)

        def word_term(part):
            values = guide.sites() | {"log_weights": guide.log_weights(part)}
            trace = poutine.trace(poutine.condition(model, values)).get_trace(part)
            trace.compute_log_prob()
            return float(trace.nodes["words"]["log_prob_sum"])

        one_pass = zip(range(12), batches.cycle(cohort.subject_weights), strict=False)
        estimates = [word_term(part) for _, part in one_pass]
        assert np.mean(estimates) == pytest.approx(word_term(cohort), rel=1e-5)


def test_batches_keep_matched_pairs_together(make_problem, data):
    cohort = replace(make_problem(data).cohort, strata=torch.arange(700) % 350)
    with isolated(0, cohort.device):
        batches = Batches(cohort, 100, n_documents=50)
    assert sorted(torch.cat(batches.rows).tolist()) == list(range(700))
    assert all(len(cohort.strata[rows].unique()) == 50 for rows in batches.rows)


def test_batches_that_are_not_kept_train_the_same_fit(make_problem, data, monkeypatch):
    def history():
        return run_trials(make_problem(data), [Setting(3, 20.0, 1.0)])[0].history

    kept = history()
    monkeypatch.setattr("pyro_survlda.inference.training.batches._MOST_KEPT", 1)
    np.testing.assert_array_equal(history(), kept)
