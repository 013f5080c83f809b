from copy import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from lifelines import KaplanMeierFitter

from experiments.uncertainty.bands import judge_bands, simulated_truth
from experiments.uncertainty.cohorts import judge_weights, match_topics
from pyro_survlda import SurvLDA, simulate
from pyro_survlda.survival import SURVIVAL_MODELS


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


@pytest.mark.filterwarnings("ignore:.*unseen or rare")
@pytest.mark.parametrize("words", ["table", "counts"])
def test_bands_and_weights_cover_the_truth_without_being_wide(words):
    found = []
    for seed, size in enumerate([500, 500, 2000], 700):
        shape = {"words": words, "n_features": 30, "random_state": seed}
        truth, fresh = simulate(size, 3, **shape), simulate(4200, 3, **shape)
        model = SurvLDA(3, words=words).fit(truth.data)
        bands = judge_bands(model, simulated_truth(fresh, words))
        found.append(bands | judge_weights(model, fresh, match_topics(model, truth)))
    mean = pd.DataFrame(found).mean()
    assert mean.filter(like="cover").min() >= 0.85
    assert mean["findings half-width"] < 3 * mean["findings error"]


def test_bands_widen_for_an_effect_that_the_fit_has_missed(quick):
    data = simulate(1000, 2, words="table", n_features=12, beta=0).data
    flag = np.random.default_rng(0).random(1000) < 0.5
    errors = []
    for effect in 0, 1:
        cohort = data.assign(flag=flag, time=data["time"] * np.exp(-effect * flag))
        model = quick(n_topics=2, eta=0).fit(cohort)
        assert abs(np.corrcoef(model.predict(cohort), flag)[0, 1]) < 0.2
        errors.append(band_errors(model, cohort[:50], 0.3).mean())
    assert errors[0] < 0.15 and 1.96 * errors[1] > 0.5  # by which every log hazard is off


@pytest.mark.parametrize("survival", SURVIVAL_MODELS)
def test_every_model_widens_its_bands_and_keeps_them_when_saved(quick, counts, survival, tmp_path):
    model, new = quick(words="counts", survival=survival).fit(counts), counts[:20]
    model.save(tmp_path / "model.survlda")
    loaded = SurvLDA.load(tmp_path / "model.survlda")
    findings, subject = (band_errors(model, new, 0.5, kind=k) for k in ("findings", "subject"))
    assert (1.02 * band_errors(at_known_weights(model), new, 0.5) < findings).all()
    assert (findings < subject).all()
    np.testing.assert_allclose(band_errors(loaded, new[:5], 0.5, kind="subject"), subject[:5], 1e-3)
    pd.testing.assert_frame_equal(loaded.predict_risk_draws(new), model.predict_risk_draws(new))


def test_draws_of_risk_agree_with_the_bands(model, table):
    new, kinds = table[:20], ("findings", "subject")
    findings, subject = (model.predict_risk_draws(new, 4000, kind) for kind in kinds)
    assert findings.shape == (4000, 20) and findings.columns.equals(new.index)
    np.testing.assert_allclose(findings.mean(), model.predict(new), atol=0.03)
    narrow, wide = (band_errors(model, new, 0.5, kind=kind) for kind in kinds)
    np.testing.assert_allclose(findings.std(), narrow, rtol=0.2)  # a band has the baseline's too
    np.testing.assert_allclose((subject - model.predict(new)).pow(2).mean() ** 0.5, wide, rtol=0.2)
    assert model.predict_risk_draws(new[:0], 3, "subject").shape == (3, 0)


def test_plots_draw_the_band_of_the_kind_asked_for(counts_model, counts):
    limits = counts_model.predict_survival_interval(counts[:1], [0.5, 1], kind="subject")
    for plot in counts_model.plot_subject, counts_model.plot_survival:
        ax = plot(counts[:1], times=[0.5, 1], kind="subject")
        heights = ax.collections[0].get_paths()[0].vertices[:, 1]
        assert (heights.min(), heights.max()) == (limits["lower"].min(), limits["upper"].max())
    with pytest.raises(ValueError, match="kind must be one of 'findings', 'subject'"):
        counts_model.plot_subject(counts[:1], kind="patient")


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
