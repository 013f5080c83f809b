"""Grambsch and Therneau's (1994) test of proportional hazards, on exact risk sets.

It is the test of lifelines' `proportional_hazard_test`, with ranked times. lifelines takes the
covariates' variance to be the same in every risk set; here it is computed, which strata and delayed
entry need.
"""

import numpy as np
import torch
from torch import Tensor
from torch.linalg import pinv

from pyro_survlda.risk.cox import CoxDerivatives, fit_cox
from pyro_survlda.survival.base import BETA_SCALE
from pyro_survlda.tensors import Cohort


def trend_statistics(covariates: Tensor, cohort: Cohort, contrasts: Tensor) -> Tensor:
    """A chi-squared (1 df) per row of `contrasts`, for a drift of that mix of coefficients in time.

    `covariates` is (subjects, terms) in float64, and `contrasts` is (any, terms).
    """
    from scipy.stats import rankdata  # slow to import

    sets, covariates = cohort.risk_sets("efron"), covariates - covariates.mean(0)
    # The model's own weak prior keeps a perfect split finite.
    beta, _, converged = fit_cox(covariates, sets, BETA_SCALE**-2)
    times = cohort.outcomes.time[sets.index.events].numpy()
    if not converged or np.ptp(times) == 0:
        return contrasts.new_full((len(contrasts),), torch.nan)
    fit, rank = CoxDerivatives(covariates, sets, beta), torch.from_numpy(rankdata(times))[:, None]
    rank = (rank - rank.mean()) / rank.std()

    # The score for the drift, less the part that the constant coefficients take up.
    mixed = fit.information(rank)
    taken = pinv(fit.information(), rtol=1e-10, hermitian=True) @ mixed
    scores = fit.scores(rank) - fit.scores() @ taken
    inverse = pinv(fit.information(rank.square()) - mixed @ taken, rtol=1e-10, hermitian=True)
    influence = scores @ inverse @ contrasts.T
    cluster = cohort.outcomes.cluster
    if cluster is not None:
        influence = influence.new_zeros(int(cluster.max()) + 1, len(contrasts)).index_add(
            0, cluster, influence
        )
    if cohort.weights is None and cluster is None:
        variance = (contrasts @ inverse * contrasts).sum(1)
    else:  # sampling weights and clusters need the sandwich
        variance = influence.square().sum(0)
    return influence.sum(0).square() / variance
