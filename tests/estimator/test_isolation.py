"""A fit depends on its data and seed alone, and changes nothing else."""

import io
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyro
import pytest
import torch
from sklearn.exceptions import NotFittedError

from pyro_survlda import SurvLDA, start_guide
from pyro_survlda.guides import KernelAmortizer, LinearAmortizer


def global_state():
    return {
        "torch": torch.get_rng_state().tolist(),
        "numpy": repr(np.random.get_state()),
        "python": random.getstate(),
        "threads": torch.get_num_threads(),
        "dtype": torch.get_default_dtype(),
        "grad": torch.is_grad_enabled(),
        "store": {name: id(value) for name, value in pyro.get_param_store().named_parameters()},
        "validation": (
            pyro.infer.is_validation_enabled(),
            pyro.distributions.is_validation_enabled(),
        ),
    }


def use_everything(model, data, folder):
    """Fit, save, load and call on it. Returns the numbers that came out."""
    model.fit(data).save(folder / "model")
    model = SurvLDA.load(folder / "model")
    with pytest.warns(UserWarning, match="tempered"):
        drawn = model.infer(data, method="svi", draws=2)
    results = [
        model.summary().select_dtypes("number"),
        model.predict_words(data),
        model.predict_median(data),
        model.predict_survival_interval(data, [1]).select_dtypes("number"),
        model.evaluate(data)["estimate"],
        model.to_arviz(data, draws=2).posterior_predictive["words"],
        drawn.posterior["beta"],
    ]
    return np.concatenate([np.ravel(result) for result in results])


@pytest.fixture(scope="module")
def usual(quick, table, tmp_path_factory):
    return use_everything(quick(), table, tmp_path_factory.mktemp("usual"))


@pytest.fixture
def unusual_torch():
    threads = torch.get_num_threads()
    torch.set_default_dtype(torch.float64)
    torch.set_num_threads(2)
    with pyro.get_param_store().scope():
        pyro.param("survlda.site_beta", torch.ones(7))
        yield
    torch.set_default_dtype(torch.float32)
    torch.set_num_threads(threads)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_the_callers_state_is_neither_used_nor_changed(
    quick, table, usual, unusual_torch, mode, tmp_path
):
    data = table.copy()
    with mode():
        before = global_state()
        results = use_everything(quick(), data, tmp_path)
        assert global_state() == before
    np.testing.assert_array_equal(results, usual)
    pd.testing.assert_frame_equal(data, table)


def test_threads_never_see_another_default_dtype_or_thread_count(model, table, unusual_torch):
    with ThreadPoolExecutor(3) as pool:
        calls, seen = [pool.submit(model.predict, table) for _ in range(12)], set()
        while not calls[-1].done():
            seen.add(torch.get_default_dtype())
    with ThreadPoolExecutor(1) as later:
        assert later.submit(torch.get_num_threads).result() == 2
    assert seen <= {torch.float64} and torch.get_default_dtype() == torch.float64


def test_a_default_device_is_set_aside(quick, table, usual, tmp_path):
    with torch.device("meta"):
        np.testing.assert_array_equal(use_everything(quick(), table, tmp_path), usual)


@pytest.mark.parametrize("amortizer", [LinearAmortizer, KernelAmortizer])
def test_a_state_dict_holds_the_whole_guide(model, table, amortizer):
    cohort, other = model.encode(table[:200]), model.encode(table[100:])
    first, second = (start_guide(model.model_, c, amortizer()) for c in (cohort, other))
    second.load_state_dict(first.state_dict())
    assert torch.equal(second.topic_weights(cohort), first.topic_weights(cohort))


def test_another_fit_leaves_the_first_alone_and_differs_by_its_seed(quick, model, table):
    before = model.predict(table)
    other = quick(n_steps=40, random_state=1).fit(table)
    np.testing.assert_array_equal(model.predict(table), before)
    assert not np.allclose(other.predict(table), before)


def test_results_are_copies(model):
    for name in "topic_words_", "oof_weights_", "oof_risk_", "history_":
        before = getattr(model, name).to_numpy(copy=True)
        result = getattr(model, name)
        result.iloc[:] = 0
        np.testing.assert_array_equal(getattr(model, name), before)
    summary = model.summary()
    summary.loc[:, ["coef", "mean_weight"]] = 0.0
    assert model.summary()["coef"].any()


@pytest.mark.filterwarnings("ignore:Encountered NaN")
def test_divergence_is_an_error_that_keeps_the_earlier_fit(quick, table):
    model, wild = quick(), pyro.optim.SGD({"lr": 1e30})
    with pytest.raises(ValueError, match=r"diverged at step \d+.*Try"):
        model.set_params(optimizer=wild).fit(table)
    with pytest.raises(NotFittedError):
        model.predict(table)
    before = model.set_params(optimizer=None).fit(table).predict(table)
    with pytest.raises(ValueError, match="diverged"):
        model.set_params(optimizer=wild).fit(table.drop(columns="age"))
    np.testing.assert_array_equal(model.predict(table), before)


def test_outcomes_never_reach_a_prediction(model, table):
    expected = model.predict_survival_function(table)
    for data in table.drop(columns=["time", "event"]), table.assign(time=-1, event="?"):
        pd.testing.assert_frame_equal(model.predict_survival_function(data), expected)


def test_at_eta_0_the_topics_do_not_depend_on_outcomes(quick, table):
    shuffled = table[["time", "event"]].sample(frac=1, random_state=0).set_axis(table.index)
    fits = [quick(eta=0, n_steps=None).fit(data) for data in (table, table.assign(**shuffled))]
    first, second = (np.sort(fit.topic_words_, axis=0) for fit in fits)  # their order may differ
    np.testing.assert_allclose(first, second, rtol=1e-4)
    assert not np.allclose(fits[0].summary()["coef"], fits[1].summary()["coef"], atol=0.1)


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "in_notebook", "progress", "is_shown"),
    [
        (Terminal, False, True, True),
        (io.StringIO, True, True, True),
        (Terminal, True, False, False),
        (io.StringIO, False, True, False),
    ],
)
def test_one_bar_and_only_for_a_watcher(
    quick, table, monkeypatch, capsys, stream, in_notebook, progress, is_shown
):
    monkeypatch.setattr(sys, "stderr", screen := stream())
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    if in_notebook:
        monkeypatch.setitem(sys.modules, "ipykernel", sys)
    quick(progress=progress, n_steps=1).fit(table.head(30))
    assert screen.getvalue().count("Fitting: 0 ") == bool(screen.getvalue()) == is_shown
    assert "\n" not in screen.getvalue() and not capsys.readouterr().out
