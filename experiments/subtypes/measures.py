"""How well subjects' weights (subjects, topics) agree with their known classes."""

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import average_precision_score, normalized_mutual_info_score

LEAST_CLASS = 8


def agreement(classes: pd.Series, weights: np.ndarray) -> dict[str, float]:
    return {
        "topics": weights.shape[1],
        "NMI": float(normalized_mutual_info_score(classes, weights.argmax(1))),
        "matched precision": matched_precision(classes, weights),
    }


def matched_precision(classes: pd.Series, weights: np.ndarray) -> float:
    """The mean over classes of their own topic's average precision; 0 for a class without one."""
    sizes = classes.value_counts()
    precision = np.array(
        [
            [average_precision_score(classes == name, topic) for topic in weights.T]
            for name in sizes.index[sizes >= LEAST_CLASS]
        ]
    )
    return float(precision[linear_sum_assignment(precision, maximize=True)].sum() / len(precision))
