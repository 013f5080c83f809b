from copy import copy
from dataclasses import replace

import numpy as np
import pytest
from lifelines import KaplanMeierFitter

from pyro_survlda import simulate


def at_known_weights(model):
    """The model with bands for its coefficients and baseline alone, which have references."""
    model, result = copy(model), model._result
    model._fitted = replace(result, risk_error=replace(result.risk_error, variance=0.0))
    return model


def band_errors(model, X, time, **options):
    """The standard error of the log cumulative hazard that the band implies."""
    band = model.predict_survival_interval(X, [time], **options)
    return np.log(np.log(band["lower"]) / np.log(band["upper"])).to_numpy() / (2 * 1.959964)


def test_at_known_weights_bands_match_a_bootstrap(quick, counts):
    from sksurv.linear_model import CoxPHSurvivalAnalysis
    from sksurv.util import Surv

    model = quick(words="counts", n_topics=2, eta=0, n_steps=40).fit(counts)
    x, y = model.oof_weights_.to_numpy()[:, 1:], Surv.from_dataframe("event", "time", counts)
    new = counts.iloc[np.argsort(x[:, 0])[[5, 150, 295]]]
    logs = []
    for rows in np.random.default_rng(0).integers(300, size=(120, 300)):
        cox = CoxPHSurvivalAnalysis(tol=1e-3).fit(x[rows], y[rows])
        hazards = cox.predict_cumulative_hazard_function(model.transform(new).to_numpy()[:, 1:])
        logs.append([np.log(hazard(0.5)) for hazard in hazards])
    errors = band_errors(at_known_weights(model), new, 0.5)
    np.testing.assert_allclose(errors, np.std(logs, axis=0), rtol=0.25)


def test_bands_hold_the_curve_and_widen_with_fewer_subjects(quick, counts_model, counts):
    new, times = counts.head(30), [0, 0.2, 1]
    wide, narrow = (counts_model.predict_survival_interval(new, times, p) for p in (0.95, 0.5))
    curves = wide.pivot(index="time", columns="subject", values="survival")
    np.testing.assert_allclose(curves, counts_model.predict_survival_function(new, times))
    nested = [wide["lower"], narrow["lower"], wide["survival"], narrow["upper"], wide["upper"]]
    assert (np.diff(nested, axis=0) >= 0).all() and wide["upper"].max() == 1
    small = quick(words="counts", n_steps=40).fit(counts.head(60))
    assert band_errors(small, new, 0.5).mean() > 1.5 * band_errors(counts_model, new, 0.5).mean()


def test_at_known_weights_and_without_effects_tied_bands_are_greenwoods(quick):
    data = simulate(700, 2, n_features=10, beta=0).data.eval("time = ceil(time)")
    model = at_known_weights(quick(words="counts", n_topics=2, eta=5).fit(data))
    bands = model.predict_survival_interval(data, [1])
    limits = KaplanMeierFitter().fit(data["time"], data["event"]).confidence_interval_.loc[1]
    narrowest = (bands["upper"] - bands["lower"]).min()
    assert narrowest == pytest.approx(np.ptp(limits.to_numpy()), rel=0.05)
