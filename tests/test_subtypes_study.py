"""The measures, the peers and the cache of the study of known subtypes."""

import numpy as np
import pandas as pd
import pytest

from experiments import jobs, study
from experiments.implied_weights import concordances, likeliest_weights
from experiments.subtypes import peers
from experiments.subtypes.cohorts import planted_classes
from experiments.subtypes.measures import agreement
from pyro_survlda import SurvLDA


def test_a_topic_serves_one_class_and_rare_classes_do_not_count():
    classes = pd.Series(np.repeat(["a", "b", "c", "rare"], [10, 10, 10, 3]))
    exact = pd.get_dummies(classes).to_numpy(float)
    assert agreement(classes, exact) == {"topics": 4, "NMI": 1, "matched precision": 1}
    merged = np.column_stack([exact[:, 0] + exact[:, 1], exact[:, 2]])
    assert agreement(classes, merged)["matched precision"] == pytest.approx((0.5 + 0 + 1) / 3)


def test_stepmix_finds_planted_classes_despite_gaps(monkeypatch):
    monkeypatch.setattr(peers, "SIZES", (2, 6))
    dataset, classes = planted_classes(900)
    features = dataset.frame.drop(columns=["time", "event"])
    features = features.mask(np.random.default_rng(0).random(features.shape) < 0.02)
    found = agreement(classes[700:], peers.latent_classes(features[:700], features[700:])[1])
    assert found["topics"] == 6 and found["matched precision"] > 0.85


def test_the_words_alone_imply_the_planted_classes():
    dataset, classes = planted_classes(900)
    train, test = dataset.split(0)
    model = SurvLDA(6, eta=1, penalty=1).fit(train)
    assert agreement(classes[test.index], likeliest_weights(model, test))["NMI"] > 0.6
    scores = concordances(model, test, test)
    assert scores["whole model"] == pytest.approx(model.score(test))
    assert scores["words' weights"] == pytest.approx(scores["guide's weights"], abs=0.03)


def test_peers_do_not_run_again_when_the_package_changes(monkeypatch):
    table = study.Table("", "", list, [{"seed": 0}], pd.DataFrame, "", list, [{"seed": 0}])
    before = table.planned("study")
    monkeypatch.setattr(jobs, "package_version", lambda: "edited")
    same = [
        a.version == b.version
        for (_, a), (_, b) in zip(before, table.planned("study"), strict=True)
    ]
    assert same == [False, True]
    assert before[0][1].name != before[1][1].name
