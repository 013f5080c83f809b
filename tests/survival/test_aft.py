import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from pyro_survlda import aft_log_likelihood, simulate
from tests.planted import fit

FAMILIES = {"weibull": stats.gumbel_l, "lognormal": stats.norm, "loglogistic": stats.logistic}


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-9), (torch.float32, 1e-4)])
def test_rows_equal_r_and_have_finite_gradients(oracle, dtype, tolerance):
    for case in oracle["aft"]:
        location, scale = (
            torch.tensor(case[name], dtype=dtype, requires_grad=True)
            for name in ("location", "scale")
        )
        time, event = torch.tensor(case["time"], dtype=dtype), torch.tensor(case["event"])
        entry = case["entry"] and torch.tensor(case["entry"], dtype=dtype)
        rows = aft_log_likelihood(case["family"], location, scale, time, event, entry=entry)
        rows.sum().backward()
        assert rows.dtype == dtype
        np.testing.assert_allclose(
            rows.detach(),
            case["expected"]["loglik_rows"],
            tolerance,
            tolerance,
            err_msg=case["name"],
        )
        assert location.grad.isfinite().all() and scale.grad.isfinite()


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.sampled_from(list(FAMILIES)), st.floats(-5, 5), st.floats(0.3, 3), st.floats(0.01, 100))
def test_rows_equal_scipy(family, location, scale, time):
    log_time = FAMILIES[family](location, scale)
    times, where = (torch.full((2,), value, dtype=torch.float64) for value in (time, location))
    rows = aft_log_likelihood(family, where, scale, times, torch.tensor([1, 0]), entry=times / 2)
    expected = np.array(
        [log_time.logpdf(np.log(time)) - np.log(time), log_time.logsf(np.log(time))]
    )
    np.testing.assert_allclose(rows, expected - log_time.logsf(np.log(time / 2)), 1e-7, 1e-9)


def test_the_normal_tail_keeps_its_gradient_in_float32():
    location = torch.tensor([-3000.0], requires_grad=True)
    aft_log_likelihood("lognormal", location, 1.0, torch.ones(1), torch.zeros(1)).backward()
    assert location.grad.item() == pytest.approx(3000, rel=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"family": "gamma"}, "family must be one of weibull"),
        ({"time": torch.tensor([0.0, 1.0])}, "must be positive"),
        ({"scale": -1.0}, "must be positive"),
        ({"event": torch.tensor([1, 2])}, "1 or 0"),
        ({"event": torch.tensor([1])}, "`event` must have one value"),
        ({"entry": torch.ones(2)}, "`entry` must be before"),
    ],
)
def test_bad_input_is_refused(change, message):
    good = {"family": "weibull", "location": torch.zeros(2), "scale": 1.0, "time": torch.ones(2)}
    with pytest.raises(ValueError, match=message):
        aft_log_likelihood(**good | {"event": torch.ones(2)} | change)


def test_each_stratum_gets_its_planted_weibull_shape_in_any_unit():
    data = simulate(1200, 3, beta=[-1, 0, 1], length=150).data
    data["site"] = np.tile(["a", "b"], 600)
    data["time"] = 1e4 * data["time"] ** np.where(data["site"] == "a", 1 / 0.7, 1 / 3)
    shape = fit(data, survival="weibull", strata="site", n_steps=30).details_["shape"]
    np.testing.assert_allclose(shape[["site = a", "site = b"]], [0.7, 3], rtol=0.1)


def test_events_close_together_and_late_censoring_give_a_finite_fit():
    data = simulate(200, 3).data
    data["time"] = np.where(data["event"], 364 + data.index % 3, 3000)
    model = fit(data, survival="weibull", n_steps=20)
    assert np.isfinite(model.summary()[["coef", "sd"]]).all(axis=None)
    assert model.predict_survival_function(data, [500]).mean(axis=None) > 0.3
