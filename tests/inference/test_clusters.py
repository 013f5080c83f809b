"""Rows that belong together: folds, resamples and variances."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from lifelines import CoxPHFitter

from pyro_survlda import metrics, simulate
from pyro_survlda.diagnostics.proportional_hazards import trend_statistics
from pyro_survlda.errors import InputError
from pyro_survlda.inference.folds import N_FOLDS, deal_folds
from pyro_survlda.inference.isolation import isolated
from pyro_survlda.inference.refit import refit
from pyro_survlda.inference.training.batches import Batches
from pyro_survlda.tensors import Cohort
from tests.planted import fit, vague

N = 300
THRICE = np.arange(N).repeat(3)


def clustered(cohort, cluster):
    cohort = cohort.take(torch.arange(len(cohort)))
    return replace(cohort, follow_up=replace(cohort.outcomes, cluster=torch.as_tensor(cluster)))


def thrice(cohort):
    return clustered(cohort.take(torch.tensor(THRICE)), THRICE)


def refitted(model, cohort, weights):
    """The refit, and the sd of the second topic's effect against the first's."""
    with isolated(0, cohort.device):
        found = refit(model.guide_, torch.tensor(weights).float(), Batches.sized_for(cohort))
    return found, found.displacements(found.sites["beta"][:, 0].diff()[:, 0]).norm().item()


@pytest.fixture(scope="module")
def data():
    return simulate(N, 2).data


@pytest.fixture(scope="module")
def cox(data):
    return fit(data, survival=vague("cox"), n_topics=2, n_steps=10)


@pytest.mark.parametrize("seed", range(5))
def test_clusters_and_matched_sets_stay_whole_in_even_folds(seed):
    random = np.random.default_rng(seed)
    event, sets = random.random(N) < 0.3, np.arange(N) // 3
    cluster = np.where(random.random(N) < 0.1, random.integers(N, size=N), np.arange(N))
    cohort = Cohort.from_tensors(np.ones((N, 2)), np.ones(N), event)
    with isolated(seed, cohort.device):
        folds, _ = deal_folds(replace(clustered(cohort, cluster), strata=torch.tensor(sets)))
    folds = pd.Series(folds.numpy())
    assert folds.groupby(cluster).nunique().max() == folds.groupby(sets).nunique().max() == 1
    np.testing.assert_allclose(np.bincount(folds, event), event.sum() / N_FOLDS, atol=5)


def test_too_few_clusters_are_refused(cox, data):
    with pytest.raises(InputError, match="cluster_col has 3 clusters"):
        deal_folds(clustered(cox.encode(data), np.arange(N) % 3))


def test_the_sandwich_equals_lifelines(cox, data):
    weights = cox.oof_weights_
    family = data["time"].rank().astype(int).to_numpy() // 4  # relatives have like outcomes
    frame = data[["time", "event"]].assign(second=weights.iloc[:, 1], family=family)
    theirs = CoxPHFitter().fit(frame, "time", "event", cluster_col="family")
    _, sd = refitted(cox, clustered(cox.encode(data), family), weights.to_numpy())
    assert sd == pytest.approx(theirs.standard_errors_["second"], rel=0.005)


@pytest.mark.parametrize(
    ("survival", "slack"), [("cox", 0.02), ("weibull", 0.02), ("deepsurv", 0.3)]
)
def test_copies_of_a_row_add_no_certainty(data, survival, slack):
    model = fit(data, n_topics=2, n_steps=10, survival=vague(survival))
    cohort, weights = model.encode(data), model.oof_weights_.to_numpy()
    variances = []
    for rows, own in (np.arange(N), clustered(cohort, np.arange(N))), (THRICE, thrice(cohort)):
        found, _ = refitted(model, own, weights[rows])
        apart = torch.tensor([[[0.2, 0.8], [0.8, 0.2]]]).double()
        gap = model.model_.survival.topic_risk(found.sites, apart).diff()
        variances.append(found.displacements(gap).norm().item())
    assert variances[1] == pytest.approx(variances[0], rel=slack)


def test_start_stop_rows_give_the_fit_of_whole_ones(cox, data):
    whole, weights = cox.encode(data), cox.oof_weights_.to_numpy()
    split = thrice(whole)
    known, part = split.outcomes, torch.arange(3 * N) % 3
    entry, time = known.time * (part / 3).double(), known.time * ((part + 1) / 3).double()
    known = replace(known, entry=entry, time=time, cause=known.cause * (part == 2))
    ours, sd = refitted(cox, replace(split, follow_up=known), weights[THRICE])
    wanted, wanted_sd = refitted(cox, clustered(whole, np.arange(N)), weights)
    torch.testing.assert_close(ours.sites["beta"][0], wanted.sites["beta"][0])
    assert sd == pytest.approx(wanted_sd, rel=1e-4)


def test_copies_change_neither_the_baselines_variance_nor_the_trend_test(cox, data):
    cohort, weights = (
        clustered(cox.encode(data), np.arange(N)),
        torch.tensor(cox.oof_weights_.values),
    )
    sites, found = {"beta": torch.tensor([[[-1.0, 1.0]]]).double()}, []
    for own, values in (cohort, weights), (thrice(cohort), weights[THRICE]):
        variance = cox.model_.survival.baseline(sites, values[None], own)["baseline_variance"]
        trend = trend_statistics(values[:, :1], own, values.new_ones(1, 1))
        found.append([variance[len(variance) // 2].item(), trend.item()])
    assert found[1] == pytest.approx(found[0], rel=0.1)


def test_copies_do_not_narrow_the_metrics_intervals(cox, data):
    def widths(rows, **cluster):
        part = data.iloc[rows]
        given = part["time"], part["event"], cox.predict(part)
        curves = cox.predict_survival_function(part, [0.5, 1])
        table = metrics.evaluate_predictions(*given, curves, **cluster)
        limits = metrics.bootstrap_interval(
            metrics.harrell_concordance, *given, draws=50, **cluster
        )
        return [*(table["upper"] - table["lower"]), np.ptp(limits)]

    np.testing.assert_allclose(widths(THRICE, cluster=THRICE), widths(np.arange(N)), rtol=0.15)
