"""Dealing subjects into folds, with those who belong together kept together."""

from dataclasses import replace

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from pyro_survlda.errors import InputError, Option
from pyro_survlda.risk.outcomes import MATCHED_SET, Outcomes
from pyro_survlda.tensors import Cohort

N_FOLDS = 5


def deal_folds(cohort: Cohort) -> tuple[Tensor, Tensor]:
    """Each subject's fold, and the subjects shuffled by group. It draws from torch's state.

    Groups are dealt in turn, those with the most events first, so every fold has its share.
    """
    outcomes = cohort.checked_outcomes()
    shuffled = torch.randperm(len(cohort), device=cohort.device).cpu().numpy()
    # Numbered by their place in the shuffle, so that the groups' own codes do not matter.
    _, places, groups = np.unique(_groups(outcomes)[shuffled], True, True)
    cause = outcomes.cause[shuffled]
    sizes, competing, events = (np.bincount(groups, part) for part in (None, cause > 1, cause == 1))
    folds = np.empty(len(cohort), np.int64)
    folds[shuffled] = np.lexsort((places, -sizes, -competing, -events)).argsort()[groups] % N_FOLDS
    by_group = shuffled[places[groups].argsort(kind="stable")]
    return torch.from_numpy(folds).to(cohort.device), torch.from_numpy(by_group).to(cohort.device)


def by_fold(cohort: Cohort, folds: np.ndarray) -> Outcomes:
    """Outcomes with each fold a stratum, since risks from different fits need not share a scale."""
    outcomes = cohort.checked_outcomes()
    return replace(outcomes, strata=outcomes.strata * N_FOLDS + folds)


def _groups(outcomes: Outcomes) -> np.ndarray:
    """Codes of the rows that share a cluster or a matched set, directly or through others."""
    n = len(outcomes)
    cluster = np.arange(n) if outcomes.cluster is None else outcomes.cluster
    if outcomes.cluster is not None and (found := len(np.unique(cluster))) < N_FOLDS:
        raise InputError(
            Option("cluster_col"),
            f" has {found} clusters, and folds and intervals need at least {N_FOLDS}. For a few "
            "centres, use ",
            Option("strata"),
            " instead.",
        )
    is_matched = np.bincount(outcomes.strata)[outcomes.strata] <= min(MATCHED_SET, n / N_FOLDS)
    first_set = cluster.max() + 1
    links = cluster[is_matched], first_set + outcomes.strata[is_matched]
    size = first_set + outcomes.strata.max() + 1
    graph = sparse.coo_matrix((np.ones(is_matched.sum()), links), (size, size))
    joined = sparse.csgraph.connected_components(graph, directed=False)[1][cluster]
    # Controls who serve in several sets can chain them into more than a fold holds.
    most = max(n / N_FOLDS, np.bincount(cluster).max())
    return joined if np.bincount(joined).max() <= most else cluster


def hidden_by_design(folds: Tensor) -> Tensor:
    """(designs, subjects): each fold in turn, and then nobody."""
    return folds == torch.arange(N_FOLDS + 1, device=folds.device)[:, None]
