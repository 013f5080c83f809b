import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar

from pyro_survlda import cox_log_likelihood
from pyro_survlda.risk.baseline import baseline_steps
from pyro_survlda.risk.cox import partial_log_likelihood
from pyro_survlda.risk.risk_sets import RiskSets


def tensors(case):
    def column(name, dtype=torch.float64):
        return None if case.get(name) is None else torch.tensor(case[name], dtype=dtype)

    strata = case["strata"] and torch.tensor(np.unique(case["strata"], return_inverse=True)[1])
    options = {"entry": column("entry"), "strata": strata, "weights": column("weights")}
    return column("log_risk"), column("time"), column("event", torch.long), options


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-9), (torch.float32, 1e-4)])
def test_likelihood_and_gradient_equal_r(oracle, ties, dtype, tolerance):
    for case in oracle["cox"]:
        log_risk, time, event, options = tensors(case)
        log_risk = log_risk.to(dtype).requires_grad_()
        value = cox_log_likelihood(log_risk, time, event, ties=ties, **options)
        value.backward()
        close = {"rtol": tolerance, "atol": tolerance, "err_msg": case["name"]}
        np.testing.assert_allclose(value.item(), case["expected"][f"loglik_{ties}"], **close)
        np.testing.assert_allclose(log_risk.grad, case["expected"][f"grad_{ties}"], **close)


def cumulative_baseline(log_risk, time, event, entry=None, strata=None, weights=None):
    weights = torch.ones_like(time) if weights is None else weights
    index = RiskSets(time, event, entry, strata)
    steps = baseline_steps(log_risk.double()[:, None], index, weights[:, None])[0][:, 0]
    return index, torch.cat([steps[index.strata == s].cumsum(0) for s in index.strata.unique()])


def test_baseline_without_ties_equals_r(oracle):
    n_compared = 0
    for case in oracle["cox"]:
        log_risk, time, event, options = tensors(case)
        index, hazard = cumulative_baseline(log_risk, time, event, **options)
        expected = sorted(case["expected"]["baseline"], key=lambda part: part["stratum"] or 0)
        np.testing.assert_allclose(index.times, np.concatenate([p["time"] for p in expected]))
        if index.n_times == len(index.events):
            wanted = np.concatenate([part["cumhaz"] for part in expected])
            np.testing.assert_allclose(hazard, wanted, rtol=1e-9)
            n_compared += 1
    assert n_compared > 1


@pytest.mark.parametrize("n_outlasting", [1, 30, 3000])
def test_tied_events_take_the_step_of_highest_likelihood(n_outlasting):
    random, n = np.random.default_rng(0), 200 + n_outlasting
    risk, weights, event = (
        np.exp(random.normal(0, 2, n)),
        random.uniform(1, 3, n),
        np.arange(n) < 200,
    )

    def minus_log_likelihood(log_step):
        hazard = np.exp(log_step) * risk
        return -weights @ np.where(event, np.log(-np.expm1(-hazard)), -hazard)

    best = np.exp(minimize_scalar(minus_log_likelihood, (-3, 0)).x)
    given = map(torch.tensor, (np.log(risk), np.ones(n), event))
    assert cumulative_baseline(*given, weights=torch.tensor(weights))[1] == pytest.approx(
        best, 1e-6
    )


def test_a_risk_set_that_empties_leaves_a_curve_for_those_yet_to_enter():
    time, entry = torch.tensor([2.0, 2, 4, 5]), torch.tensor([0.0, 0, 3, 3])
    hazard = cumulative_baseline(torch.zeros(4), time, torch.ones(4), entry)[1]
    assert hazard.tolist() == pytest.approx([1.5, 2, 3])


def random_cohort(seed, n):
    generator = torch.Generator().manual_seed(seed)
    time = torch.randint(1, 7, (n,), generator=generator).double()
    entry = time - torch.randint(1, 6, (n,), generator=generator)
    event = torch.rand(n, generator=generator) < 0.7
    strata = torch.randint(3, (n,), generator=generator)
    return torch.randn(n, generator=generator).double(), time, event, entry, strata


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 40))
def test_breslow_likelihood_equals_its_definition(seed, n):
    log_risk, time, event, entry, strata = random_cohort(seed, n)
    at_risk = (entry < time[:, None]) & (time[:, None] <= time) & (strata == strata[:, None])
    expected = (log_risk - (at_risk * log_risk.exp()).sum(1).log())[event].sum()
    value = cox_log_likelihood(log_risk, time, event, entry=entry, strata=strata, ties="breslow")
    assert value.item() == pytest.approx(expected.item(), abs=1e-10)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.integers(2, 40))
def test_a_weight_of_zero_is_the_same_as_leaving_the_subject_out(seed, n):
    log_risk, time, event, entry, strata = random_cohort(seed, n)
    kept = torch.stack([torch.arange(n) % 2 == 0, torch.arange(n) % 2 == 1])
    risk_sets = RiskSets(time, event, entry, strata).weigh(kept.T, "efron")
    together = partial_log_likelihood(log_risk.expand(3, 2, n), risk_sets)
    for replica, rows in enumerate(kept):
        alone = cox_log_likelihood(
            log_risk[rows], time[rows], event[rows], entry=entry[rows], strata=strata[rows]
        )
        np.testing.assert_allclose(together[:, replica], alone.item(), atol=1e-10)


def test_batches_and_second_derivatives():
    log_risk, time, event, entry, _ = random_cohort(0, 12)
    batch = torch.stack([log_risk, 2 * log_risk]).expand(3, 2, 12).clone().requires_grad_()
    value = cox_log_likelihood(batch, time, event)
    assert value.shape == (3, 2)
    assert value[1, 1].item() == pytest.approx(cox_log_likelihood(2 * log_risk, time, event).item())
    assert torch.autograd.gradgradcheck(
        lambda risk: cox_log_likelihood(risk, time, event, entry=entry), batch[0]
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ties": "exact"}, "efron"),
        ({"event": torch.tensor([1, 2, 0])}, "1 or 0"),
        ({"entry": torch.tensor([0.0, 2, 0])}, "before"),
        ({"weights": torch.ones(2)}, "`weights` must have one value"),
    ],
)
def test_bad_arguments_are_named(change, message):
    arguments = {"time": torch.tensor([1.0, 2, 3]), "event": torch.ones(3)} | change
    with pytest.raises(ValueError, match=message):
        cox_log_likelihood(torch.zeros(3), **arguments)


def test_whole_number_risks_are_not_rounded():
    value = cox_log_likelihood(torch.arange(3), torch.tensor([1, 2, 2]), torch.tensor([1, 1, 0]))
    assert value.item() == pytest.approx(1 - np.log(1 + np.e + np.e**2) - np.log(np.e + np.e**2))
