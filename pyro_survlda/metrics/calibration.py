"""The calibration slope: a Cox regression of the outcome on the predicted risk alone."""

import numpy as np
import torch
from numpy.typing import ArrayLike

from pyro_survlda.metrics.concordance import Influence
from pyro_survlda.risk.cox import CoxDerivatives, fit_cox
from pyro_survlda.risk.outcomes import Outcomes, read_numbers
from pyro_survlda.risk.risk_sets import RiskSets


def calibration_slope(
    time: ArrayLike,
    event: ArrayLike,
    risk: ArrayLike,
    *,
    entry: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> float:
    """The Cox coefficient of `risk`, with Efron's ties.

    For a log hazard, 1 is right, less means that the risks are too extreme, and more that they
    are too timid. The parameters are those of `harrell_concordance`.

    Returns
    -------
    float
        NaN if there is no finite slope: no events, a constant risk or a perfect ordering.
    """
    outcomes = Outcomes.read(time, event, entry, strata, weights)
    return slope_influence(outcomes, read_numbers("risk", risk, len(outcomes)))[0]


@torch.inference_mode(False)  # sums over risk sets use autograd
def slope_influence(outcomes: Outcomes, risk: np.ndarray) -> Influence:
    """The slope, and the influences that give its robust variance."""
    present = outcomes.weights > 0
    values, influence = np.unique(risk[present]), np.zeros(len(risk))
    if len(values) > 1 and outcomes.event[present].any():
        # Quartiles, so that one wild risk does not squeeze the others together.
        low, middle, high = np.quantile(values, [0.25, 0.5, 0.75])
        covariate = torch.from_numpy((risk[present, None] - middle) / (high - low))
        known = outcomes[present]
        index = RiskSets(
            *map(torch.from_numpy, (known.time, known.event, known.start, known.strata))
        )
        sets = index.weigh(torch.from_numpy(known.weights[:, None] / known.weights.mean()), "efron")
        slope, _, converged = fit_cox(covariate, sets)
        at = CoxDerivatives(covariate, sets, slope)
        if converged and at.information() > 1e-9:  # without information, every slope fits alike
            influence[present] = (at.scores() / at.information())[:, 0].numpy()
            return float(slope) / (high - low), influence / (high - low)
    return np.nan, influence * np.nan
