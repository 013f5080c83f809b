"""Curves where many events tie, where times differ by round-off, and once follow-up has ended."""

import numpy as np
import pandas as pd
import pytest
from lifelines import KaplanMeierFitter
from matplotlib import pyplot

from pyro_survlda import metrics, simulate
from tests.planted import fit


@pytest.fixture(scope="module")
def yearly():
    data = simulate(700, 3).data
    years = np.ceil(data["time"] / data["time"].quantile(0.6))
    return data.assign(time=years.clip(upper=3), event=data["event"] * (years <= 3))


@pytest.mark.parametrize("survival", ["cox", "deepsurv", "deephit"])
def test_tied_curves_follow_kaplan_meier_and_end_with_it(yearly, survival):
    model = fit(yearly, survival=survival, n_steps=20)
    observed = KaplanMeierFitter().fit(yearly["time"], yearly["event"]).predict([1, 2, 3])
    curves = model.predict_survival_function(yearly, [1, 2, 3, 3.01])
    np.testing.assert_allclose(curves.mean(axis=1, skipna=False), [*observed, np.nan], atol=0.015)
    assert model.predict_cumulative_incidence(yearly, [4]).isna().all(axis=None)
    np.testing.assert_array_equal(model.predict_median(yearly) <= 3, curves.loc[3] <= 0.5)


@pytest.mark.parametrize("blur", ["subtracted", "single precision"])
def test_round_off_changes_no_answer(yearly, blur):
    random, times = np.random.default_rng(0), [0.1, 0.2, 0.3]
    tenths = yearly["time"]
    exact = yearly.assign(time=tenths / 10, entry=random.integers(0, tenths) / 10)
    start, columns = random.uniform(1990, 2020, (len(exact), 1)), exact[["time", "entry"]]
    blurred = (columns + start) - start if blur == "subtracted" else columns.astype(np.float32)
    found = []
    for data in exact, exact.assign(**blurred):
        model = fit(data, {"entry_col": "entry"}, n_steps=10)
        tables = model.evaluate(data, times=times), model.check_calibration(1, times)
        found.append([model.predict_survival_function(data, times), *tables])
    for ours, wanted in zip(*found, strict=True):
        pd.testing.assert_frame_equal(ours, wanted, atol=1e-5)


def test_each_stratum_ends_with_its_own_follow_up():
    data = simulate(400, 3).data.assign(site=["new", "old"] * 200)
    end = data["time"].median()
    cut = (data["site"] == "new") & (data["time"] > end)
    data.loc[cut, ["time", "event"]] = end, 0
    model, times = fit(data, strata="site", n_steps=10), [end / 2, end, 2 * end]

    bands = model.predict_survival_interval(data[:2], times)
    unknown = bands[["survival", "lower", "upper"]].isna().sum(axis=1)
    assert unknown.tolist() == [0, 0, 3, 0, 0, 0]
    table = model.evaluate(data, times=times).set_index("metric")["estimate"]
    assert table["brier"].isna().tolist() == [False, False, True]
    assert table.drop("brier").notna().all()
    curves = model.predict_survival_function(data)
    assert metrics.antolini_concordance(data["time"], data["event"], curves) > 0.55
    calibration = model.check_calibration(1, times)
    np.testing.assert_allclose(calibration["predicted"], calibration["observed"], atol=0.02)
    line = model.plot_survival(data[:1], times=times).lines[0]
    assert np.isnan(line.get_ydata()).tolist() == [False, False, True]
    pyplot.close("all")
