"""Simulation-based calibration (Talts et al. 2018) of β, for each method."""

import numpy as np
import pandas as pd
from pyro.infer.autoguide import AutoNormal
from scipy import stats

from experiments import study
from experiments.uncertainty.cohorts import match_topics
from pyro_survlda import SurvLDA, simulate
from pyro_survlda.priors import Prior
from pyro_survlda.survival import Cox

_BETA_SD = 1.5
_METHODS = {
    "nuts": {"method": "nuts", "chains": 1, "draws": 300},
    "AutoNormal": {"method": AutoNormal, "warmup": 400, "draws": 200},
    "svi": {"method": "svi"},
    "bootstrap": {"method": "bootstrap", "draws": 50},
}


def ranks(seed: int) -> list[dict]:
    """A row per method: the share of its draws below the true contrast of the two topics."""
    beta = np.random.default_rng([seed, 1]).normal(0, _BETA_SD, 2)
    truth = simulate(100, 2, n_features=12, length=20, beta=beta, random_state=seed)
    survival = Cox(beta_prior=Prior(_BETA_SD))
    model = SurvLDA(2, words="counts", survival=survival, random_state=seed).fit(truth.data)
    found = {"default": model.to_arviz()}
    found |= {name: model.infer(truth.data, **options) for name, options in _METHODS.items()}
    first, second = match_topics(model, truth)
    rows = []
    for name, draws in found.items():
        drawn = draws.posterior["beta"].to_numpy().reshape(-1, 2)
        rank = np.mean(drawn[:, second] - drawn[:, first] < beta[1] - beta[0])
        rows.append({"method": name, "rank": rank})
    return rows


def summarise(rows: pd.DataFrame) -> pd.DataFrame:
    measures = {
        "cohorts": "size",
        "in the middle 50%": lambda rank: rank.between(0.25, 0.75).mean(),
        "in the middle 90%": lambda rank: rank.between(0.05, 0.95).mean(),
        "p of uniform ranks": lambda rank: stats.kstest(rank, "uniform").pvalue,
    }
    return rows.groupby("method", sort=False)["rank"].agg(**measures).reset_index()


TABLE = study.Table(
    "Simulation-based calibration",
    "Each cohort has 100 documents of 20 words and two topics. Its β and weights come from the "
    "model's prior, and its topics from `simulate`'s, which is near the model's empirical one. "
    "Under an exact posterior, the rank of the true difference in β among the draws is uniform "
    "(Kolmogorov and Smirnov's test). Only NUTS and `AutoNormal` aim at that posterior: the "
    "default estimates the effect of the fitted weights, and the other two are tempered.",
    ranks,
    [{"seed": seed} for seed in range(50)],
    summarise,
)
