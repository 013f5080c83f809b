"""Model files that a release wrote must open, whole, for ever. Never regenerate one.

For a new format version, run this file as a script to add that version's samples.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pyro_survlda import SurvLDA, simulate
from pyro_survlda.results.file.migrations import VERSION

FOLDER = Path(__file__).with_name("released")
SAMPLES = {
    "table": {"strata": "site", "adjust_for": "age", "text": "note", "bins": {"dose": [1, 2]}},
    "sage-weibull": {"topics": "sage", "survival": "weibull", "prevalence_by": "site"},
    "ctm-deepsurv": {"topics": "ctm", "survival": "deepsurv", "guide": "deep"},
    "etm-deephit": {"topics": "etm", "survival": "deephit", "content_by": "site"},
    "linear-lognormal": {"survival": "lognormal", "guide": "linear"},
    "kernel-bag": {"guide": "kernel", "words": "bag", "direct": False},
    "competing-piecewise": {"survival": "piecewise"},
    "counts": {"words": "counts", "topics": "mixture", "seed_words": {"named": ["w0"]}},
}


def results(model, rows):
    found = {
        "transform": model.transform(rows),
        "predict": model.predict(rows),
        "words": model.predict_words(rows[:1]),
        "bands": model.predict_survival_interval(rows, [0.2, 1])[["survival", "lower", "upper"]],
        "summary": model.summary().select_dtypes("number"),
        "top_words": model.top_words(2).loc[:, "relative_frequency":"stability"],
        "adjustment": model.adjustment_summary(),
        "search": model.cv_results_[["eta", "concordance"]],
    }
    return {name: np.asarray(values, dtype=float).tolist() for name, values in found.items()}


@pytest.mark.filterwarnings("ignore:This model comes from a file of format version 1")
@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.survlda")), ids=lambda path: path.stem)
def test_a_released_file_gives_the_results_that_it_gave(path):
    model, then = SurvLDA.load(path), json.loads(path.with_suffix(".json").read_text())
    if path.name.startswith("v1-"):  # its `hr` was per standard deviation of a topic
        with pytest.warns(UserWarning, match="Refit"):
            ratios = model.summary().select_dtypes("number").columns.str.startswith("hr")
        then["results"]["summary"] = np.where(ratios, np.nan, then["results"]["summary"])
        rows = pd.DataFrame(then["rows"])
        with pytest.warns(UserWarning, match="Refit it to have bands"):  # they left out most error
            model.predict_survival_interval(rows)
        then["results"]["bands"] = np.array(then["results"]["bands"]) * [1, np.nan, np.nan]
        with pytest.raises(ValueError, match="Refit"):
            model.predict_risk_draws(rows)
        for call in model.contrasts, model.plot_coefficients:
            with pytest.raises(ValueError, match="Refit"):
                call()
    now = results(model, pd.DataFrame(then["rows"]))
    for key, expected in then["results"].items():
        np.testing.assert_allclose(now[key], expected, rtol=1e-4, atol=1e-5, err_msg=key)
    assert model.summary().index.tolist() == then["topics"]


def write_samples():
    random, size = np.random.default_rng(0), 300
    table = simulate(size, 2, words="table", n_features=6).data.assign(
        site=random.choice(["north", "south"], size),
        age=random.normal(60, 10, size).round(),
        dose=random.gamma(2, 1, size).round(1),
        smoker=random.random(size) < 0.3,
        note=random.choice(["cough and fever", "chest pain at rest", "fever at night"], size),
    )
    table["time"] *= np.exp(1 - 0.5 * table["dose"])  # work for the direct term
    for name, options in SAMPLES.items():
        data = simulate(size, 2, n_features=8).data if name == "counts" else table
        outcome = {"event_value": 1, "competing_value": 2} if "competing" in name else {}
        if outcome:
            data = data.assign(event=data["event"] * random.integers(1, 3, size))
        path = FOLDER / f"v{VERSION}-{name}.survlda"
        if not path.exists():
            model, rows = SurvLDA(3, eta=10, **options).fit(data, **outcome), data[:3]
            model.save(path)
            record = {"rows": rows.to_dict("list"), "topics": model.summary().index.tolist()}
            text = json.dumps(record | {"results": results(model, rows)})
            path.with_suffix(".json").write_text(text + "\n")


if __name__ == "__main__":
    write_samples()
