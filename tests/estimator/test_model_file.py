import copy
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from safetensors.torch import save as torch_bytes

from pyro_survlda import SurvLDA, simulate


@pytest.fixture
def path(model, tmp_path):
    model.save(tmp_path / "model.survlda")
    return tmp_path / "model.survlda"


def public_results(model, X):
    yield from (model.summary(), model.top_words(), model.adjustment_summary(), model.columns_)
    yield from (model.topic_words_, model.vocabulary_, model.cv_results_, model.history_)
    yield from (model.transform(X), model.predict_words(X), model.predict_median(X))
    yield from (model.predict_survival_interval(X), model.evaluate(X), model.explain(X))
    yield from (model.predict(X), *model.details_.values())
    for site in model.to_arviz(X, draws=2).posterior.data_vars.values():
        yield site.to_dataframe()
    yield [model.n_topics_, model.eta_, model.penalty_, model.cv_concordance_]
    yield [model.n_subjects_, model.n_events_, *model.feature_names_in_]


def assert_same_results(first, second, X):
    for a, b in zip(public_results(first, X), public_results(second, X), strict=True):
        pd.testing.assert_frame_equal(pd.DataFrame(a), pd.DataFrame(b), check_exact=True)


def test_every_result_comes_back_exactly(quick, table, path):
    data = table.rename(columns={"time": "days"}).assign(
        event=table["event"].map({0: "Alive", 1: "Dead"}),
        start=table["time"] / 3,
        w=1 + table["age"] % 2,
        note="seen " + table["x5"] + "_sign then " + table["x6"] + "_drug",
    )
    options = {"strata": "x0", "adjust_for": ["x1"], "prevalence_by": ["x2"], "content_by": ["x3"]}
    model = quick(**options, text=["note"], bins={"age": [50, 60]}, n_topics=[3])
    model.fit(data, duration_col="days", event_value="Dead", entry_col="start", weights_col="w")
    model.rename_topics(["low", "middle", "high"]).save(path)
    loaded = SurvLDA.load(str(path))
    assert loaded.get_params() == model.get_params()
    assert_same_results(loaded, model, data.head(60))


def test_saving_again_gives_the_same_bytes(path):
    for _ in range(3):
        SurvLDA.load(path).save(again := path.with_name("again"))
        assert again.read_bytes() == path.read_bytes()


def test_extras_come_back_and_are_kept_until_a_new_fit(model, table, path):
    assert SurvLDA.load(path).extras_ == {}
    model.save(path, {"id": "patient", "grid": np.arange(3.0), 1: {"pair": (None, [True])}})
    SurvLDA.load(path).save(path)
    extras = (loaded := SurvLDA.load(path)).extras_
    np.testing.assert_array_equal(extras.pop("grid"), np.arange(3.0), strict=True)
    assert extras == {"id": "patient", 1: {"pair": (None, [True])}}
    assert loaded.fit(table.head(30)).extras_ == {}
    with pytest.raises(ValueError, match=r"plain values.*'code'"):
        model.save(path, {"code": print})


def test_no_subject_is_in_the_file(model, table, path):
    assert all(len(table) not in array.shape for array in load_file(path).values())
    assert b"p123" not in path.read_bytes()
    loaded = SurvLDA.load(path)
    assert not hasattr(loaded, "oof_weights_")
    with pytest.raises(ValueError, match="model file does not hold"):
        _ = loaded.oof_risk_


def test_a_topic_that_dominates_one_subject_does_not_spell_out_their_words(quick):
    data = simulate(14, 4, n_features=40, separation=1).data
    model = quick(words="counts", n_topics=8).fit(data)
    sizes = model.summary()["n_dominant"]
    assert (sizes == 1).any()
    shares = model.top_words(40).pivot(index="topic", columns="word", values="share_dominant")
    has_word = (data[shares.columns] > 0).to_numpy()
    left_over = has_word.sum(0) - (sizes * (sizes != 1)) @ shares
    for row in [*shares.to_numpy(), left_over.to_numpy()]:
        assert not np.isclose(has_word, row).all(axis=1).any()


def test_a_failed_save_leaves_the_old_file_and_nothing_else(model, path, monkeypatch):
    def fill_the_disk(self, content):
        self.write_text("half")
        raise OSError("no space left")

    before = path.read_bytes()
    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(OSError, match="no space"):
        copy.deepcopy(model).rename_topics(list("abc")).save(path)
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("share", [0, 0.0001, 0.01, 0.5, 0.9999])
def test_a_truncated_file_is_called_so(path, share):
    content = path.read_bytes()
    path.write_bytes(content[: int(share * len(content))])
    with pytest.raises(ValueError, match="truncated"):
        SurvLDA.load(path)


def test_no_flipped_bit_goes_unnoticed(path):
    content, random = path.read_bytes(), np.random.default_rng(0)
    for position in [*range(100), *random.integers(len(content), size=300)]:
        damaged = bytearray(content)
        damaged[position] ^= 1 << random.integers(8)
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="damaged|not a .*model file|newer"):
            SurvLDA.load(path)


def test_a_newer_format_is_called_so(path):
    with safe_open(path, "numpy") as file:
        metadata = file.metadata()
    save_file(load_file(path), newer := path.with_name("newer"), metadata | {"version": "9"})
    with pytest.raises(ValueError, match=r"newer format \(version 9\).*Upgrade"):
        SurvLDA.load(newer)


@pytest.mark.parametrize(
    "content",
    [b"time,event\n1,0\n", pickle.dumps(range(9)), torch_bytes({"w": torch.ones(2).bfloat16()})],
    ids=["csv", "pickle", "other safetensors"],
)
def test_a_foreign_file_is_called_so(path, content):
    path.write_bytes(content)
    with pytest.raises(ValueError, match="not a .*model file"):
        SurvLDA.load(path)


class Bent(torch.nn.Linear):
    def forward(self, features):
        return super().forward(features).relu()


def test_a_guide_of_ones_own_must_be_passed_again(quick, table, path):
    model = quick(guide=torch.nn.Linear).fit(table)
    model.save(path)
    with pytest.raises(ValueError, match=r"SurvLDA.load\(path, guide=...\)"):
        SurvLDA.load(path)
    assert_same_results(SurvLDA.load(path, guide=torch.nn.Linear), model, table.head(60))
    for other in Bent, lambda *sizes: torch.nn.Sequential(torch.nn.Linear(*sizes)):
        with pytest.raises(ValueError, match="not the network"):
            SurvLDA.load(path, guide=other)
