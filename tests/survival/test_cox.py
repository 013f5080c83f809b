import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from pyro_survlda import cox_log_likelihood
from pyro_survlda.risk.cox import partial_log_likelihood
from pyro_survlda.risk.risk_sets import RiskSets
from pyro_survlda.survival.cox import breslow_baseline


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


def test_baseline_equals_r(oracle):
    for case in oracle["cox"]:
        log_risk, time, event, options = tensors(case)
        weights = torch.ones_like(time) if options["weights"] is None else options["weights"]
        index = RiskSets(time, event, options["entry"], options["strata"])
        baseline = breslow_baseline(log_risk[None], index.weigh(weights[:, None], "breslow"))
        expected = sorted(case["expected"]["baseline"], key=lambda part: part["stratum"] or 0)
        for ours, theirs in [("baseline_time", "time"), ("baseline_hazard", "cumhaz")]:
            wanted = np.concatenate([part[theirs] for part in expected])
            np.testing.assert_allclose(baseline[ours].flatten(), wanted, rtol=1e-9)


def test_baseline_counts_only_those_who_have_entered():
    time, entry = torch.tensor([2.0, 4, 5]), torch.tensor([0.0, 0, 3])
    risk_sets = RiskSets(time, torch.ones(3), entry, None).weigh(torch.ones(3, 1), "breslow")
    hazard = breslow_baseline(torch.zeros(1, 3), risk_sets)["baseline_hazard"]
    assert hazard[0].tolist() == [0.5, 1.0, 2.0]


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
