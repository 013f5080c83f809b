"""The unsupervised peers. Each gives the weights of the training and the test subjects."""

import numpy as np
import pandas as pd
from sklearn.decomposition import NMF
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv
from stepmix import StepMix
from stepmix.utils import get_mixed_descriptor

from experiments.data import OUTCOME, Dataset
from experiments.paper.features import Words
from experiments.subtypes.cohorts import TEXT, TEXT_TOPICS, labelled
from experiments.subtypes.measures import agreement
from pyro_survlda.metrics import harrell_concordance

Weights = tuple[np.ndarray, np.ndarray]

SIZES = (2, 3, 4, 6, 8, 10, 12, 16)
STARTS, MOST_ITERATIONS = 5, 100
# Rarer findings only swell the AIC's penalty: on a split of `aml` they leave 6 classes for 12.
FEWEST_UNUSUAL = 10


def known_subtypes(data: str, method: str, split: int) -> list[dict]:
    dataset, classes = labelled(data)
    train, test = dataset.split(split)
    if method == "StepMix":
        known, new = latent_classes(train.drop(columns=OUTCOME), test.drop(columns=OUTCOME))
    else:
        size = TEXT_TOPICS if data == TEXT else classes.nunique()
        known, new = factors(Dataset(data, train, dataset.kind), test, size)
    outcome = Surv.from_arrays(train["event"] == 1, train["time"])
    risk = CoxPHSurvivalAnalysis(alpha=1).fit(known, outcome).predict(new)
    concordance = harrell_concordance(test["time"], test["event"], risk)
    return [agreement(classes[test.index], new) | {"concordance": concordance}]


def latent_classes(train: pd.DataFrame, test: pd.DataFrame) -> Weights:
    """StepMix's class probabilities, with the number of classes by AIC."""
    codes = pd.DataFrame({name: _codes(train[name], test[name]) for name in train})
    unusual = codes[: len(train)].apply(lambda code: code.count() - code.value_counts().max())
    levels = codes.loc[:, unusual >= FEWEST_UNUSUAL].max() + 1
    # A block for each number of levels, since StepMix pads a block's columns to its widest.
    blocks = [
        get_mixed_descriptor(codes, **{_family(count, codes[names]): list(names)})
        for count, names in levels.groupby(levels).groups.items()
    ]
    values = pd.concat([block for block, _ in blocks], axis=1)
    measurement = {str(n): part for n, (_, one) in enumerate(blocks) for part in one.values()}
    known, new = values[: len(train)], values[len(train) :]
    fits = (
        StepMix(
            size,
            measurement=measurement,
            n_init=STARTS,
            max_iter=MOST_ITERATIONS,
            abs_tol=1e-4,
            random_state=0,
            progress_bar=0,
        ).fit(known)
        for size in SIZES
    )
    best = min(fits, key=lambda fit: fit.aic(known))
    return best.predict_proba(known), best.predict_proba(new)


def factors(train: Dataset, test: pd.DataFrame, size: int) -> Weights:
    """NMF of the words' TF-IDF. A weight is the share of a subject's total that a factor gives."""
    words = Words(train)
    model = make_pipeline(TfidfTransformer(), NMF(size, max_iter=400, random_state=0))
    found = model.fit_transform(words.count(train.frame)), model.transform(words.count(test))
    known, new = (normalize(part * model[-1].components_.sum(1), "l1") for part in found)
    return known, new


def _codes(known: pd.Series, new: pd.Series) -> np.ndarray:
    """Quintiles or levels as 0, 1, ..., training rows first. Gaps and unseen levels are NaN."""
    values = pd.concat([known, new], ignore_index=True)
    if known.dtype.kind in "fi" and known.nunique() > 5:
        cuts = known.quantile([0.2, 0.4, 0.6, 0.8]).unique()
        values = pd.cut(values, [-np.inf, *cuts, np.inf], labels=False)
    codes = pd.Index(values[: len(known)].dropna().unique()).sort_values().get_indexer(values)
    return np.where(codes < 0, np.nan, codes)


def _family(levels: float, codes: pd.DataFrame) -> str:
    return ("binary" if levels == 2 else "categorical") + "_nan" * int(codes.isna().any(axis=None))
