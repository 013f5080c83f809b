"""Decision curves (Vickers and Elkin 2006), with the observed risks allowing for censoring."""

import numpy as np
import pandas as pd

from pyro_survlda.arguments import normal_quantile
from pyro_survlda.risk.curves import event_free
from pyro_survlda.risk.outcomes import Outcomes

_STEPS = np.array([0.05, 0.02, 0.01, 0.005, 0.002, 0.001, 0.0005, 0.0002, 0.0001])
_FEWEST_THRESHOLDS = 10


def decision_curve(outcomes: Outcomes, curves: pd.DataFrame, prob: float) -> pd.DataFrame:
    """From times x subjects predicted shares without the event; none where any is unknown."""
    rows = []
    for time, curve in curves.dropna().iterrows():
        risks = 1 - curve.to_numpy()
        everyone = 1 - event_free(outcomes, np.array([time]), prob)[0, 0]
        for threshold in _thresholds(risks):
            found = _net_benefit(outcomes, risks >= threshold, time, threshold, prob)
            rows.append((time, threshold, *found, (everyone - threshold) / (1 - threshold)))
    names = ["time", "threshold", "share_treated", "net_benefit", "lower", "upper", "treat_all"]
    return pd.DataFrame(rows, columns=names, dtype=float)


def _thresholds(risks: np.ndarray) -> np.ndarray:
    """Round ones, up to where the model would treat one subject in twenty."""
    highest = min(np.quantile(risks, 0.95), 0.95)
    step = next((step for step in _STEPS if highest >= _FEWEST_THRESHOLDS * step), _STEPS[-1])
    return (step * np.arange(1, max(2, highest // step + 1))).round(4)


def _net_benefit(
    outcomes: Outcomes, treated: np.ndarray, time: float, threshold: float, prob: float
) -> tuple[float, float, float, float]:
    """True positives less false ones weighted by the threshold's odds, per subject.

    That is share x (their risk - threshold) / (1 - threshold). Its limits combine those of the two
    factors, which are independent, as Zou and Donner's do.
    """
    if not treated.any():
        return 0.0, 0.0, 0.0, 0.0
    weights = outcomes.weights / outcomes.weights.sum()
    share = weights @ treated
    share_margin = normal_quantile(prob) * outcomes.standard_error(weights * (treated - share))
    risk, highest, lowest = 1 - event_free(outcomes[treated], np.array([time]), prob)[:, 0]
    excess = risk - threshold
    margins = np.hypot(share * np.array([risk - lowest, highest - risk]), excess * share_margin)
    return share, *((share * excess + [0, -margins[0], margins[1]]) / (1 - threshold))
