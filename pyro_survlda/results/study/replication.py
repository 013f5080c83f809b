"""Whether each topic is found again in another cohort, with its findings and its hazard ratio."""

import numpy as np
import pandas as pd
import torch
from scipy.special import ndtr

from pyro_survlda.errors import warn
from pyro_survlda.inference.effects import topic_effects
from pyro_survlda.inference.isolation import isolated
from pyro_survlda.inference.refit import refit
from pyro_survlda.inference.training.batches import Batches
from pyro_survlda.results import hazard_ratios, summaries
from pyro_survlda.results.groups import WordShares, word_shares
from pyro_survlda.results.result import Result, TrainingRecord


def refitted_effects(
    result: Result, record: TrainingRecord, cause: int
) -> tuple[np.ndarray, np.ndarray]:
    """`coef` and its spread for one cause, found in these subjects as they were in training."""
    cohort, survival = record.cohort, result.model.survival
    weights = torch.from_numpy(record.weights)
    with isolated(result.seed, cohort.device):
        fit = refit(result.guide, weights.float(), Batches.sized_for(cohort))
    sites = survival.by_cause(fit.sites)[cause]
    effects = topic_effects(survival, sites, weights[None], cohort.subject_weights).detach()
    return effects[0].numpy(), fit.displacements(effects).T.numpy()


def topic_table(
    result: Result,
    effects: tuple[np.ndarray, np.ndarray],
    shares: WordShares,
    reference: int,
    prob: float,
) -> pd.DataFrame:
    """The subjects of `result.record` beside the training subjects' figures."""
    record, old = result.training, result.figures
    if not hazard_ratios.has_hazard_ratios(result):
        warn(hazard_ratios.REFIT)
    n_dominant = record.groups.sum(0)
    table = {
        "n_dominant": n_dominant,
        "n_events": record.groups[record.outcomes.event].sum(0),
        "share": n_dominant / len(record.rows),
        "training_share": old.n_dominant / result.n_subjects,
        "mean_weight": np.average(record.weights, 0, record.outcomes.weights),
        "training_mean_weight": old.mean_weight,
        "finding_agreement": _row_correlations(
            shares.share_dominant - shares.share_rest, old.share_dominant - old.share_rest
        ),
    }
    gaps = old.typical_weights - old.typical_weights[reference]
    table |= hazard_ratios.ratios(gaps @ effects[0], gaps @ effects[1], prob)
    then = hazard_ratios.topic_ratios(result, reference, prob)
    table |= {f"training_{name}": values for name, values in then.items()}
    change, spread = effects[0] - old.coef, np.hstack([effects[1], old.coef_spread])
    with np.errstate(invalid="ignore"):  # the reference has no ratio to differ
        z = gaps @ change / np.linalg.norm(gaps @ spread, axis=1)
    table["p_difference"] = 2 * ndtr(-abs(z))
    table["reference"] = result.names[reference]
    return pd.DataFrame(table, result.topics)


def finding_table(result: Result, shares: WordShares) -> pd.DataFrame:
    """Each topic's top words, with their shares here and in training."""
    top = summaries.top_words(result)[["topic", "word", "column"]]
    cells = result.topics.get_indexer(top["topic"]), result.words.get_indexer(top["word"])
    table = {}
    for name in "share_dominant", "share_rest":
        table[name] = getattr(shares, name)[cells]
        table[f"training_{name}"] = getattr(result.figures, name)[cells]
    return top.assign(**table)


def case_mix(result: Result, shares: WordShares) -> pd.DataFrame:
    """Every word's share of subjects here and in training, those that differ most first."""
    table = {"share": shares.share_all, "training_share": result.figures.share_all}
    order = np.argsort(-abs(table["share"] - table["training_share"]), kind="stable")
    return pd.DataFrame(table, result.words).iloc[order]


def new_shares(result: Result) -> WordShares:
    """NaN for a topic that leads in nobody here, and for a column that is empty here."""
    record = result.training
    shares = word_shares(record.weights, record.cohort.counts)
    shares.share_dominant[~record.groups.any(0)] = np.nan
    empty = [column.label for column in record.characteristics if np.isnan(column.values).all()]
    unknown = result.inputs.words.vocabulary["column"].isin(empty).to_numpy()
    for values in vars(shares).values():
        values[..., unknown] = np.nan
    return shares


@np.errstate(invalid="ignore", divide="ignore")
def _row_correlations(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return pd.DataFrame(first.T).corrwith(pd.DataFrame(second.T)).to_numpy()
