"""pycox's networks. A fifth of the training rows stops training and picks the settings."""

from collections.abc import Callable
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
import torchtuples
from pycox.models import CoxPH, DeepHitSingle
from sklearn.model_selection import train_test_split

from experiments.paper.curves import TimeBins, cox_curves
from experiments.paper.features import matrices
from experiments.paper.task import Prediction, Task
from pyro_survlda.metrics import harrell_concordance

_GRID = [
    {"layers": [32, 32], "dropout": 0.1, "weight_decay": 0.0},
    {"layers": [32, 32], "dropout": 0.4, "weight_decay": 0.01},
    {"layers": [64], "dropout": 0.5, "weight_decay": 0.03},
]


def deepsurv(task: Task) -> Prediction:
    """DeepSurv (Katzman et al. 2018)."""
    train, test = (part.astype(np.float32) for part in matrices(task))

    def risk(model: CoxPH, features: np.ndarray) -> np.ndarray:
        return model.predict(features)[:, 0].astype(float)

    model, chosen = _tune(task, train, task.time.astype(np.float32), 1, CoxPH, risk, [{}])
    test_risk = risk(model, test)
    return Prediction(test_risk, cox_curves(task, risk(model, train), test_risk), chosen)


def deephit(task: Task) -> Prediction:
    """DeepHit (Lee et al. 2018) on 20 intervals, with a heavy or a light ranking loss."""
    train, test = (part.astype(np.float32) for part in matrices(task))
    bins = TimeBins(task, 20)
    # pycox takes a censored subject to outlive its interval, so it counts in the one it finished.
    finished = (np.searchsorted(bins.ends, task.time, side="right") - 1).clip(0)
    interval = np.where(task.event, bins.index, finished)

    def risk(model: DeepHitSingle, features: np.ndarray) -> np.ndarray:
        return bins.risk(model.predict_surv(features))

    losses = [{"alpha": 0.2}, {"alpha": 0.8}]
    model, chosen = _tune(task, train, interval, len(bins.ends), DeepHitSingle, risk, losses)
    return Prediction(risk(model, test), bins.curves(model.predict_surv(test), task.times), chosen)


def _tune(
    task: Task,
    features: np.ndarray,
    duration: np.ndarray,
    outputs: int,
    family: type,
    risk: Callable[[Any, np.ndarray], np.ndarray],
    losses: list[dict[str, float]],
) -> tuple[Any, dict[str, Any]]:
    fitting, held = train_test_split(
        np.arange(len(features)), test_size=0.2, stratify=task.event, random_state=task.seed
    )
    event = task.event.astype(np.float32)
    fits = []
    for settings, loss in product(_GRID, losses):
        with torch.random.fork_rng(), TemporaryDirectory() as folder:
            torch.manual_seed(task.seed)
            net = torchtuples.practical.MLPVanilla(
                features.shape[1], settings["layers"], outputs, False, settings["dropout"]
            )
            optimiser = torchtuples.optim.Adam(0.003, weight_decay=settings["weight_decay"])
            model = family(net, optimiser, device="cpu", **loss)
            stop = torchtuples.cb.EarlyStopping(patience=8, file_path=str(Path(folder, "best.pt")))
            model.fit(
                features[fitting],
                (duration[fitting], event[fitting]),
                # Even batches, since a small last one may hold no event.
                batch_size=int(np.ceil(len(fitting) / np.ceil(len(fitting) / 256))),
                epochs=200,
                callbacks=[stop],
                verbose=False,
                val_data=(features[held], (duration[held], event[held])),
                val_batch_size=1024,
            )
        score = harrell_concordance(task.time[held], task.event[held], risk(model, features[held]))
        fits.append((score, model, settings | loss))
    return max(fits, key=lambda fit: fit[0])[1:]
