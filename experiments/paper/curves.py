"""Turning the baselines' outputs into survival curves at the wanted times."""

import numpy as np
from scipy.interpolate import make_interp_spline
from sksurv.linear_model.coxph import BreslowEstimator

from experiments.paper.task import Task


def cox_curves(task: Task, train_risk: np.ndarray, risk: np.ndarray) -> np.ndarray:
    """Curves (times, subjects) from log hazards, with Breslow's baseline."""
    centre = train_risk.mean()
    baseline = BreslowEstimator().fit(train_risk - centre, task.event, task.time)
    steps = baseline.cum_baseline_hazard_
    hazard = np.append(0, steps.y)[np.searchsorted(steps.x, task.times, side="right")]
    return np.exp(-np.outer(hazard, np.exp(risk - centre)))


class TimeBins:
    """Intervals of time that hold equally many training events, closed on the right."""

    def __init__(self, task: Task, count: int) -> None:
        shares = np.linspace(0, 1, count + 1)[1:]
        ends = np.quantile(task.time[task.event], shares, method="higher")
        self.ends = np.unique(np.append(ends, task.time.max()))
        self.index = np.searchsorted(self.ends, task.time)  # each training subject's interval

    def curves(self, survival: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Interpolate survival (subjects, ends) to (times, subjects).

        Steps would tie all subjects within the first interval, which Antolini's C scores 0.
        """
        knots = np.append(np.nextafter(0, -1, dtype=np.float32), self.ends)
        values = np.vstack([np.ones(len(survival)), survival.T])
        return make_interp_spline(knots, values, k=1)(times.clip(max=knots[-1])).clip(0, 1)

    @staticmethod
    def risk(survival: np.ndarray) -> np.ndarray:
        """One risk per subject: the chance of an event, averaged over the intervals."""
        return 1 - survival.mean(axis=1)
