"""Several fits to the same subjects, side by side by their out-of-fold log scores."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import torch

from pyro_survlda.errors import InputError, Option
from pyro_survlda.inference.isolation import isolated
from pyro_survlda.inference.scores.outcomes import survival_scores
from pyro_survlda.inference.scores.words import word_scores
from pyro_survlda.results.result import Result, TrainingRecord

# Each subject's words are read about a thousand times, so a large cohort's are sampled.
_MOST_WORD_CELLS, _FEWEST_READ, _MOST_READ = 300_000, 100, 2000

Results = dict[Hashable, Result]


def log_scores(results: Results) -> pd.DataFrame:
    """Subjects x (`score`, `model`), in the order of the first model's subjects."""
    first, scores = next(iter(results.values())), {}
    orders = _common_orders(results)
    alike = _sharing_words(results, orders)
    back = next(iter(orders.values())).argsort()
    has_baseline = np.all([_in_seen_strata(results[k].training)[v] for k, v in orders.items()], 0)
    if not has_baseline.any():
        raise InputError(
            "Each of the ",
            Option("strata"),
            " lies in one fold, as matched sets do, so no baseline is learned for a held-out "
            "subject. Compare the models' cv_concordance_ instead.",
        )
    for name, result in results.items():
        record, order = result.training, orders[name]
        with isolated(result.seed, record.cohort.device):
            weights, folds = torch.from_numpy(record.weights), torch.from_numpy(record.folds)
            found = survival_scores(
                result.guide, weights, record.predicting, folds, record.restraint
            )
            scores["survival", name] = np.where(has_baseline, found.numpy()[order], np.nan)[back]
            words = _word_scores(result, order) if name in alike else np.full(len(order), np.nan)
            scores["words", name] = words[back]
    table = pd.DataFrame(
        np.column_stack([scores[kind, name] for kind in ("survival", "words") for name in results]),
        first.training.index,
    )
    columns = [["survival", "words"], pd.Index(list(results), tupleize_cols=False)]
    return table.set_axis(pd.MultiIndex.from_product(columns, names=["score", "model"]), axis=1)


def compare_models(results: Results) -> pd.DataFrame:
    """A row per model, best first."""
    scores, outcomes = log_scores(results), next(iter(results.values())).training.outcomes

    def total(values: pd.Series) -> tuple[float, float]:
        """Over all subjects, from those who were scored, with its standard error."""
        known = values.notna().to_numpy()
        if not known.any():
            return np.nan, np.nan
        own, found = outcomes[known], values.to_numpy()[known]
        counted = own.weights * outcomes.weights.sum() / own.weights.sum()
        gaps = found - np.average(found, weights=counted)
        return float(counted @ found), own.standard_error(counted * gaps)

    table = pd.DataFrame(index=scores["survival"].columns)
    for kind, prefix in ("survival", ""), ("words", "words_"):
        columns = [column for _, column in scores[kind].items()]
        table[f"{prefix}elpd"] = elpd = np.array([total(column)[0] for column in columns])
        best = columns[np.nan_to_num(elpd, nan=-np.inf).argmax()]
        differences = [total(column - best) for column in columns]
        table[[f"{prefix}difference", f"{prefix}difference_se"]] = differences
    return table.sort_values("elpd", ascending=False, kind="stable")


def _common_orders(results: Results) -> dict[Hashable, np.ndarray]:
    """For each fit, the order of its rows that lines them up with the others'."""
    orders, subjects = {}, {}
    for name, result in results.items():
        outcomes, labels = result.training.outcomes, result.training.index.to_flat_index()
        parts: dict[str, Any] = {
            "row labels": labels.map(str),
            "times": outcomes.time,
            "events": outcomes.cause,
            "entry times": outcomes.start,
            "weights": outcomes.weights,
        }
        frame = pd.DataFrame(parts).sort_values(list(parts))
        orders[name] = frame.index.to_numpy()
        subjects[name] = frame.reset_index(drop=True).assign(
            clusters=outcomes[orders[name]].representatives
        )
    (first, expected), *others = subjects.items()
    for name, found in others:
        if differing := [part for part in expected if not found[part].equals(expected[part])]:
            sizes = f"they have {len(expected):,} and {len(found):,} rows"
            reason = f"their {differing[0]} differ" if len(found) == len(expected) else sizes
            raise InputError(
                f"{first!r} and {name!r} were not fitted to the same subjects and outcomes: "
                f"{reason}. Fit every model to the same rows, with the same outcome columns."
            )
    return orders


def _in_seen_strata(record: TrainingRecord) -> np.ndarray:
    """Whether each subject's stratum also has subjects in another fold."""
    return (
        pd.Series(record.folds).groupby(record.outcomes.strata).transform("nunique").to_numpy() > 1
    )


def _sharing_words(results: Results, orders: dict[Hashable, np.ndarray]) -> list[Hashable]:
    """The largest group of fits that model the same words; none, if no two do."""

    def match(one: Hashable, other: Hashable) -> bool:
        a, b = results[one], results[other]
        return (
            a.words.equals(b.words)
            and torch.equal(a.model.layout.columns.codes, b.model.layout.columns.codes)
            and not (
                a.training.cohort.counts[orders[one]] != b.training.cohort.counts[orders[other]]
            ).nnz
        )

    group = max(([other for other in results if match(one, other)] for one in results), key=len)
    return group if len(group) >= min(2, len(results)) else []


def _word_scores(result: Result, order: np.ndarray) -> np.ndarray:
    """For the subjects in `order`: evenly spaced ones have a score, and the others NaN."""
    record, scores = result.training, np.full(len(order), np.nan)
    assert record.fold_guide is not None
    most = np.clip(_MOST_WORD_CELLS // len(result.words), _FEWEST_READ, _MOST_READ)
    read = np.linspace(0, len(order) - 1, min(most, len(order))).round().astype(int)
    for fold in np.unique(record.folds[order[read]]):
        own = read[record.folds[order[read]] == fold]
        guide = record.fold_guide.replicas(torch.tensor([fold]), 0.0)
        scores[own] = word_scores(guide, record.cohort.take(torch.from_numpy(order[own]))).numpy()
    return scores
