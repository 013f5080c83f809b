"""Setting a fit's survival bands beside new subjects' true survival."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import log_softmax, softmax
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, PoissonRegressor

from experiments.data import OUTCOME, load
from experiments.subtypes.cohorts import planted_classes
from pyro_survlda import SurvLDA
from pyro_survlda.simulation import Simulation

PROB = 0.9
N_NEW = 200
TIMES = np.array([0.2, 0.6, 1.2])  # survival at a hazard of 1 is then .82, .55 and .30


class Truth(NamedTuple):
    """New subjects, and their (subjects, times) survival given their findings and on their own."""

    data: pd.DataFrame
    findings: np.ndarray
    subject: np.ndarray


def survival_at(log_hazard: np.ndarray) -> np.ndarray:
    return np.exp(-np.exp(log_hazard)[..., None] * TIMES)


def simulated_truth(fresh: Simulation, words: str) -> Truth:
    """Of the first subjects. The next 4000 are draws from the prior, weighted by the likelihood."""
    data, weights = fresh.data[:N_NEW], fresh.weights.to_numpy()[: N_NEW + 4000]
    logits = weights[N_NEW:] @ np.log(fresh.topics.to_numpy())
    n_columns = data.shape[1] - len(OUTCOME) if words == "table" else 1
    log_probs = log_softmax(logits.reshape(len(logits), n_columns, -1), 2).reshape(logits.shape)
    counts = pd.get_dummies(data, prefix_sep=" = ").reindex(columns=fresh.topics.columns)
    posterior = softmax(counts.astype(float).fillna(0).to_numpy() @ log_probs.T, 1)
    survival = survival_at(weights @ fresh.beta.to_numpy())
    return Truth(data, posterior @ survival[N_NEW:], survival[:N_NEW])


def judge_bands(model: SurvLDA, truth: Truth) -> dict[str, float]:
    """Means over subjects and times. Widths and errors are on the scale of survival."""
    figures = {}
    for kind, target in {"findings": truth.findings, "subject": truth.subject}.items():
        bands = model.predict_survival_interval(truth.data, TIMES, PROB, kind)
        bands = bands.assign(target=target.ravel()).dropna()  # past the end of follow-up
        figures[f"{kind} cover"] = bands["target"].between(bands["lower"], bands["upper"]).mean()
        figures[f"{kind} half-width"] = (bands["upper"] - bands["lower"]).mean() / 2
        figures[f"{kind} error"] = (bands["survival"] - bands["target"]).abs().mean()
    return figures


def foreign_bands(cohort: str, n_subjects: int, seed: int) -> list[dict]:
    """One default fit to a cohort that the model did not generate."""
    everyone = _planted() if cohort == "planted" else _real_findings(cohort)
    rows = np.random.default_rng(seed).permutation(len(everyone.data))
    model = SurvLDA(random_state=seed).fit(everyone.data.iloc[rows[N_NEW:][:n_subjects]])
    new = rows[:N_NEW]
    truth = Truth(everyone.data.iloc[new], everyone.findings[new], everyone.subject[new])
    return [judge_bands(model, truth)]


@cache
def _planted() -> Truth:
    """Both regressions have the true form, and at this size err by about 0.02."""
    cohort, classes = planted_classes(40_000)
    data, marks = cohort.frame, cohort.frame.filter(regex="^(number|flag)")
    posterior = LogisticRegression().fit(marks, classes).predict_proba(marks)
    age = (data[["age"]] - data["age"].mean()).to_numpy() / 10
    hazards = PoissonRegressor(alpha=0, fit_intercept=False).fit(
        np.hstack([pd.get_dummies(classes), age]), data["event"] / data["time"], data["time"]
    )
    by_class = survival_at(hazards.coef_[:-1] + age * hazards.coef_[-1])
    own = by_class[np.arange(len(data)), classes]
    return Truth(data, (posterior[..., None] * by_class).sum(1), own)


@cache
def _real_findings(name: str) -> Truth:
    """Real subjects, with new times drawn from boosted trees that were fitted to their own."""
    real = load(name).frame.sort_values("time", kind="stable")
    features, random = real.drop(columns=OUTCOME), np.random.default_rng(0)
    exposure = (real["event"] / np.arange(len(real), 0, -1)).cumsum() + 1e-3  # Nelson and Aalen's
    trees = HistGradientBoostingRegressor(
        loss="poisson", learning_rate=0.05, max_iter=150, max_depth=3, min_samples_leaf=60
    )
    coded = pd.get_dummies(features).to_numpy(float)
    risk = np.log(trees.fit(coded, real["event"] / exposure, exposure).predict(coded))
    risk -= risk.mean()
    death, leaving = random.exponential(np.exp(-risk)), random.exponential(2.5, len(risk))
    data = features.assign(time=np.minimum(death, leaving), event=(death < leaving).astype(int))
    return Truth(data, survival_at(risk), survival_at(risk))
