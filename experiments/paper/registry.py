"""A simulated transplant registry, which stands in for the licensed UNOS data."""

import numpy as np
import pandas as pd

from experiments.data import Dataset

REGISTRY = "simulated_registry"


def simulate_registry() -> Dataset:
    """Draw 49 correlated features and ten years of follow-up, in days.

    No compared method is the true model. An early hazard after surgery and a late one have
    different causes, so hazards are not proportional, and each has a bend and an interaction.
    """
    size, random = 62_644, np.random.default_rng(0)
    loadings = random.normal(size=(6, 49)) * (random.random((6, 49)) < 0.3)
    latent = random.normal(size=(size, 6)) @ loadings + random.normal(size=(size, 49))
    latent /= latent.std(axis=0)
    measures, labs, liabilities, labels = np.split(latent, [12, 24, 43], axis=1)
    flags = liabilities > random.uniform(0, 1.8, liabilities.shape[1])
    levels = np.digitize(labels, [-0.8, 0.2, 1.0])

    early = 0.4 * labs[:, 0] + 0.3 * labs[:, 1].clip(0) + 0.5 * flags[:, 0] * (measures[:, 0] > 0)
    early += flags[:, 1:6] @ random.normal(0, 0.3, 5) + np.array([0, 0.3, -0.2, 0.5])[levels[:, 0]]
    late = 0.3 * measures[:, 0] + 0.12 * measures[:, 1] ** 2 + 0.15 * measures[:, 2] * labs[:, 2]
    late += measures[:, 3:8] @ random.normal(0, 0.1, 5) + flags[:, 6:12] @ random.normal(0, 0.2, 6)
    death = np.minimum(
        200_000 * (random.exponential(size=size) / np.exp(early)) ** (1 / 0.4),
        4_000 * (random.exponential(size=size) / np.exp(late)) ** (1 / 1.4),
    )
    leaving = random.uniform(0, 5_000, size).clip(max=3_650)

    recorded_labs = np.where(random.random(labs.shape) < 0.08, np.nan, np.exp(0.6 * labs))
    blocks = {
        "measure": (50 + 10 * measures).round(1),
        "lab": recorded_labs.round(2),
        "flag": flags.astype(int),
        "label": np.array(list("abcd"))[levels],
    }
    outcome = {"time": np.ceil(np.minimum(death, leaving)), "event": (death <= leaving).astype(int)}
    features = [pd.DataFrame(block).add_prefix(f"{name}_") for name, block in blocks.items()]
    return Dataset(REGISTRY, pd.concat([pd.DataFrame(outcome), *features], axis=1))
