"""The metrics against R, scikit-survival, pycox and lifelines, and against their definitions."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyro_survlda import metrics


def close(expected):
    return pytest.approx(np.nan if expected is None else expected, rel=1e-9, abs=1e-9, nan_ok=True)


def design(case):
    return {name: case[name] for name in ("entry", "strata", "weights")}


def test_harrell_equals_r(oracle):
    for case in oracle["cox"]:
        if case["name"] == "float32_times":  # R was told not to tie its all but equal times
            continue
        found = metrics.harrell_concordance(
            case["time"], case["event"], case["log_risk"], **design(case)
        )
        assert found == close(case["expected"]["concordance"]["c"]), case["name"]


def test_test_set_metrics_equal_the_references(oracle):
    for case in oracle["metrics"]:
        test, expected = (case["test"]["time"], case["test"]["event"]), case["expected"]
        train = {f"train_{name}": values for name, values in case["train"].items()}
        curves = pd.DataFrame(np.transpose(case["survival"]), index=case["times"])
        assert metrics.harrell_concordance(*test, case["risk"]) == close(expected["harrell"]["c"])
        assert metrics.antolini_concordance(*test, curves) == close(expected["antolini"])
        uno = metrics.uno_concordance(*test, case["risk"], tau=case["tau"], **train)
        assert uno == close(expected["uno"])
        assert metrics.brier_score(*test, curves, **train) == close(expected["brier"])
        integral = metrics.integrated_brier_score(*test, curves, **train)
        assert integral == close(expected["integrated_brier"])


@pytest.mark.parametrize("last_event", [0, 1])
def test_a_test_subject_may_outlast_training(last_event):
    train = {"train_time": [1, 2, 3, 4], "train_event": [1, 0, 1, last_event]}
    curves = pd.DataFrame(0.5, index=[2.5], columns=range(3))
    assert metrics.brier_score([1, 3, 9], [1, 1, 0], curves, **train) == close([1 / 3])
    # The pairs of the first event weigh 1 each, and the wrong pair of the second 1.5².
    assert metrics.uno_concordance([1, 5, 9], [1, 1, 0], [3, 1, 2], **train) == close(2 / 4.25)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(seed=st.integers(0, 10**6), size=st.integers(1, 40), late=st.booleans())
def test_concordances_equal_a_count_of_all_pairs(seed, size, late):
    random = np.random.default_rng(seed)
    time, event = random.integers(0, 12, size), random.random(size) < 0.6
    entry = time - random.integers(1, 9, size) if late else np.full(size, -1)
    strata, weights = random.integers(0, 2, size), random.uniform(0.1, 3, size)
    risk = random.integers(0, 6, size)
    grid = np.sort(random.choice(12, 4, replace=False))
    curves = random.integers(0, 5, (4, size)) / 4

    moment = time[:, None]
    outlasts = (time > moment) | ((time == moment) & ~event)
    comparable = event[:, None] & outlasts & (entry < moment) & (strata == strata[:, None])
    pairs = comparable * np.outer(weights, weights)
    read = curves[[max((grid <= t).sum() - 1, 0) for t in time]]

    def share(score):
        return (pairs * score).sum() / pairs.sum() if pairs.any() else None

    options = {"entry": entry, "strata": strata, "weights": weights}
    harrell = metrics.harrell_concordance(time, event, risk, **options)
    assert harrell == close(share((np.sign(risk[:, None] - risk) + 1) / 2))
    antolini = metrics.antolini_concordance(time, event, pd.DataFrame(curves, grid), **options)
    assert antolini == close(share(read.diagonal()[:, None] < read))


@pytest.mark.filterwarnings("ignore:.*weights are not integers")
@pytest.mark.parametrize("name", ["no_ties", "heavy_ties", "weights_ties", "entry_strata_weights"])
def test_calibration_slope_equals_lifelines(oracle, name):
    from lifelines import CoxPHFitter

    case = next(case for case in oracle["cox"] if case["name"] == name)
    given_columns = [key for key, values in design(case).items() if values is not None]
    frame = pd.DataFrame({key: case[key] for key in ["time", "event", "log_risk", *given_columns]})
    roles = {key if key == "strata" else f"{key}_col": key for key in given_columns}
    reference = CoxPHFitter().fit(frame, "time", "event", **roles).params_["log_risk"]
    found = metrics.calibration_slope(case["time"], case["event"], case["log_risk"], **design(case))
    assert found == pytest.approx(reference, abs=1e-4)


@pytest.mark.parametrize(
    ("event", "risk"), [([0, 0, 0], [1, 3, 2]), ([1, 1, 1], [2, 2, 2]), ([1, 1, 1], [3, 2, 1])]
)
def test_calibration_slope_is_nan_without_a_finite_maximum(event, risk):
    assert np.isnan(metrics.calibration_slope([1, 2, 3], event, risk))
