"""One simulated cohort: fit it, and set its intervals beside what they estimate."""

import time

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from experiments.uncertainty.bands import N_NEW, PROB, judge_bands, simulated_truth
from pyro_survlda import SurvLDA, simulate
from pyro_survlda.simulation import Simulation

# Log hazards of pure topics, from the lowest to the highest; the cohorts cycle through the spans.
EFFECT_SPANS = {"noise": (0.0,), "real": (1.5, 3.0, 5.0), "strong": (4.0,)}


def draw(words: str, outcome: str, n_subjects: int, seed: int) -> Simulation:
    """The population depends on the seed alone, so a larger size gives a fresh sample of it."""
    spans, n_topics = EFFECT_SPANS[outcome], 3 + seed // 12 % 2
    beta = np.linspace(-0.5, 0.5, n_topics) * spans[seed % len(spans)]
    shape = {"n_features": 20, "alpha": 0.5} if words == "table" else {"n_features": 60}
    return simulate(n_subjects, n_topics, words=words, beta=beta, random_state=seed, **shape)


def cox_coefficients(columns: np.ndarray, fresh: pd.DataFrame) -> np.ndarray:
    """Of columns that sum to 1 in each row, against the first.

    Newton's method, written here so that it shares no code with what it judges. No times tie.
    """
    order = np.argsort(-fresh["time"].to_numpy())
    x, event = columns[order, 1:], fresh["event"].to_numpy(bool)[order]
    x, beta = x - x.mean(0), np.zeros(x.shape[1])
    for _ in range(6):
        risk = np.exp(x @ beta)
        total = risk.cumsum()
        mean = ((risk[:, None] * x).cumsum(0) / total[:, None])[event]
        expected = risk * (event / total)[::-1].cumsum()[::-1]
        information = (x.T * expected) @ x - mean.T @ mean
        beta += np.linalg.solve(information, (x[event] - mean).sum(0))
    return np.append(0, beta)


def large_sample_coefficients(model: SurvLDA, fresh: pd.DataFrame) -> np.ndarray:
    """Cox's coefficients of the fitted topics in new subjects, centred as `summary` centres."""
    beta = cox_coefficients(model.transform(fresh).to_numpy(), fresh)
    return beta - beta @ model.summary()["mean_weight"].to_numpy()


def large_sample_contrasts(model: SurvLDA, fresh: pd.DataFrame, beta: np.ndarray) -> pd.DataFrame:
    """Each topic's log hazard ratio in new subjects: of `typical` subjects, and of the `groups`.

    Both are NaN for a topic that leads in too few of them to tell.
    """
    weights = model.transform(fresh)
    leading = weights.idxmax(axis=1)
    kept = leading.map(leading.value_counts()) >= 100
    groups = pd.get_dummies(leading[kept], dtype=float)
    risks = pd.DataFrame({"typical": weights[kept].groupby(leading).mean() @ beta})
    risks["groups"] = cox_coefficients(groups.to_numpy(), fresh[kept])
    risks = risks.reindex(weights.columns)
    return risks - risks.loc[model.summary()["reference"].iloc[0]]


def match_topics(model: SurvLDA, truth: Simulation) -> np.ndarray:
    """For each true topic, the fitted one whose weights follow it best; -1 if there are too few."""
    n_true = len(truth.beta)
    likeness = np.corrcoef(truth.weights.T, model.oof_weights_.T)[:n_true, n_true:]
    matched = np.full(n_true, -1)
    rows, columns = linear_sum_assignment(likeness, maximize=True)
    matched[rows] = columns
    return matched


def judge_weights(model: SurvLDA, fresh: Simulation, matched: np.ndarray) -> dict[str, float]:
    """Of new subjects. A true topic that no fitted one matches is never covered."""
    draws = model.to_arviz(fresh.data[: N_NEW // 2], draws=200).posterior["topic_weights"]
    limits = np.quantile(draws.to_numpy()[0], [(1 - PROB) / 2, (1 + PROB) / 2], axis=0)
    (lower, upper), target = limits[..., matched], fresh.weights.to_numpy()[: N_NEW // 2]
    covered = (lower <= target) & (target <= upper) & (matched >= 0)
    return {"weights cover": covered.mean(), "weights half-width": (upper - lower).mean() / 2}


def default_intervals(words: str, outcome: str, n_subjects: int, seed: int) -> list[dict]:
    """A row per fitted topic, from a default fit, search included.

    The figures of the bands and of the subjects' weights are the cohort's, so each row has them.
    """
    truth = draw(words, outcome, n_subjects, seed)
    model, seconds = _timed(lambda: SurvLDA(words=words, random_state=seed).fit(truth.data))
    summary = model.summary(PROB)
    target, contrasts = np.zeros(len(summary)), {"typical": 0.0, "groups": 0.0}
    fresh = draw(words, outcome, 5000 if outcome == "noise" else max(20_000, 25 * n_subjects), seed)
    if outcome != "noise":
        target = large_sample_coefficients(model, fresh.data)
        contrasts = large_sample_contrasts(model, fresh.data, target)
    matched = match_topics(model, truth)
    rows = summary[["coef", "sd", "lower", "upper", "hr", "hr_lower", "hr_upper"]].assign(
        target=target,
        **contrasts,
        is_reference=summary.index == summary["reference"],
        riskiest=np.arange(len(summary)) == matched[-1],
        **judge_bands(model, simulated_truth(fresh, words)),
        **judge_weights(model, fresh, matched),
        eta=model.eta_,
        cv_concordance=model.cv_concordance_,
        seconds=seconds,
    )
    return rows.to_dict("records")


def method_intervals(method: str, outcome: str, n_subjects: int, seed: int) -> list[dict]:
    """A row per topic for one method, on counts, with the true number of topics."""
    truth = draw("counts", outcome, n_subjects, seed)
    estimator = SurvLDA(len(truth.beta), words="counts", random_state=seed)
    model, seconds = _timed(lambda: estimator.fit(truth.data))
    posterior = model.to_arviz()
    if method != "default":
        short = {"chains": 1, "draws": 400} if method == "nuts" else {}
        posterior, seconds = _timed(lambda: model.infer(truth.data, method=method, **short))
    draws = posterior.posterior["beta"].to_numpy().reshape(-1, model.n_topics_)
    if method == "nuts":  # it estimates the effect of the latent weights
        target = np.empty(model.n_topics_)
        target[match_topics(model, truth)] = truth.beta - truth.weights.mean() @ truth.beta
    elif outcome == "noise":
        target = np.zeros(model.n_topics_)
    else:
        target = large_sample_coefficients(model, draw("counts", outcome, 20_000, seed).data)
    lower, upper = np.quantile(draws, [(1 - PROB) / 2, (1 + PROB) / 2], axis=0)
    rows = pd.DataFrame({"lower": lower, "upper": upper, "target": target, "seconds": seconds})
    return rows.to_dict("records")


def _timed(work):
    start = time.process_time()
    return work(), time.process_time() - start
