"""An ordinary Cox regression on a few terms, as a paper reports it."""

from dataclasses import dataclass

import numpy as np
import torch

from pyro_survlda.inference.isolation import one_thread
from pyro_survlda.risk.cox import CoxDerivatives, fit_cox
from pyro_survlda.risk.outcomes import Outcomes
from pyro_survlda.tensors import FollowUp

# A prior sd of 100 moves no estimate, but keeps one finite where a group has no events.
_PRECISION = 1e-4
_LARGEST_SD = 10.0  # past this, the prior and not the data has set a log hazard ratio


@dataclass(frozen=True)
class CoxRegression:
    """Each spread is (terms, any), and its product with its transpose is a covariance of `coef`.

    Attributes
    ----------
    spread : robust where there are weights or clusters, and otherwise `model_spread`.
    """

    coef: np.ndarray
    spread: np.ndarray
    model_spread: np.ndarray

    def contrast(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The estimate and spread of (contrasts, terms) sums; NaN where the data give none."""
        is_known = np.linalg.norm(rows @ self.model_spread, axis=1) < _LARGEST_SD
        return np.where(is_known, rows @ self.coef, np.nan), rows @ self.spread


@one_thread()
@torch.inference_mode(False)  # sums over risk sets use autograd
def cox_regression(outcomes: Outcomes, terms: np.ndarray) -> CoxRegression:
    """On (subjects, terms) of about unit size, which may be collinear. Ties are Efron's."""
    covariates = torch.tensor(terms - terms.mean(0), dtype=torch.float64)
    index = FollowUp.of(outcomes).risk_sets(torch.tensor(outcomes.strata))
    sets = index.weigh(torch.tensor(outcomes.weights[:, None] / outcomes.weights.mean()), "efron")
    beta, root, converged = fit_cox(covariates, sets, _PRECISION)
    spread = model_spread = root.T.numpy()
    if outcomes.is_weighted or outcomes.cluster is not None:
        influences = (CoxDerivatives(covariates, sets, beta).scores() @ root.T @ root).T.numpy()
        spread = np.stack([outcomes.by_cluster(influence) for influence in influences])
    return CoxRegression(np.where(converged, beta.numpy(), np.nan), spread, model_spread)
