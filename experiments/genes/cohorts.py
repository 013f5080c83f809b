"""Simulated expression cohorts."""

import numpy as np
import pandas as pd

SIGNALS = ("programmes", "all genes", "three genes", "genes and programmes")
_N_PROGRAMMES = 12


def expression(n_subjects: int, n_genes: int, signal: str, seed: int) -> pd.DataFrame:
    """Overlapping programmes of 4 to 30% of the genes. The log risk has an sd of 1, or is 0.

    With an odd seed the values are log-normal, and each gene has its own scale and skew.
    """
    random = np.random.default_rng([seed, n_subjects, n_genes, *signal.encode()])
    activity = random.normal(size=(n_subjects, _N_PROGRAMMES))
    shares = 0.3 / np.arange(1, _N_PROGRAMMES + 1)[:, None] ** 0.8
    shape = _N_PROGRAMMES, n_genes
    loadings = random.normal(0, 0.8, shape) * (random.random(shape) < shares)
    genes = random.normal(size=(n_subjects, n_genes))
    genes += activity @ loadings
    genes /= np.sqrt(1 + np.square(loadings).sum(0))

    programmes = activity[:, random.choice(8, 3, replace=False)].sum(1)
    risk = {
        "programmes": programmes,
        "all genes": genes @ random.normal(size=n_genes),
        "three genes": genes[:, :3].sum(1),
        "genes and programmes": genes[:, :3].sum(1) + programmes,
        "none": np.zeros(n_subjects),
    }[signal]
    death = random.exponential(np.exp(-risk / (risk.std() or 1)))
    censoring = random.exponential(1.2, n_subjects)
    if seed % 2:
        genes *= random.uniform(0.3, 1.2, n_genes)
        genes += random.normal(3, 2, n_genes)
        np.exp(genes, out=genes)
    frame = pd.DataFrame(genes, columns=[f"gene_{j}" for j in range(n_genes)], copy=False)
    frame["time"], frame["event"] = np.minimum(death, censoring), (death < censoring).astype(int)
    return frame
