"""Which trials make up the benchmark, and gathering their results."""

import hashlib
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from experiments import jobs
from experiments.data import SUPPORT, Dataset
from experiments.paper.methods import BASELINES, METHODS, PAIRINGS
from experiments.paper.registry import REGISTRY
from experiments.paper.trial import PAPER_SPLIT, run_trial

STABILITY_SEEDS = (1, 2)  # beside seed 0, on the first split


@dataclass(frozen=True)
class Trial:
    data: str
    method: str
    split: int | str
    seed: int
    job: jobs.Job = field(compare=False)


def plan(datasets: list[Dataset], splits: int) -> list[Trial]:
    """Every trial of every method, in the order of the methods."""
    digests = {dataset.name: _digest(dataset) for dataset in datasets}
    return [
        Trial(
            dataset.name,
            name,
            split,
            seed,
            jobs.Job(
                f"paper/{dataset.name}/{name}-split-{split}-seed-{seed}",
                partial(run_trial, dataset, name, split, seed),
                digests[dataset.name] + ("" if name in BASELINES else jobs.package_version()),
            ),
        )
        for name in METHODS
        for dataset in datasets
        for split, seed in _runs(dataset, name, splits)
    ]


def collect(trials: list[Trial], cache_dir: Path) -> pd.DataFrame:
    """A row for each trial that has a result; `current` is false if the code has since changed."""
    rows: list[dict[str, Any]] = []
    for trial in trials:
        if last := jobs.saved(trial.job, cache_dir):
            keys = {key: getattr(trial, key) for key in ("data", "method", "split", "seed")}
            rows.append(keys | last.result | {"current": last.current})
    return pd.DataFrame(rows)


def _runs(dataset: Dataset, name: str, splits: int) -> list[tuple[int | str, int]]:
    if dataset.name == REGISTRY:
        return [] if name in PAIRINGS else [(0, 0)]
    if name in PAIRINGS:
        return [(split, 0) for split in range(splits)] if dataset.kind == "table" else []
    runs: list[tuple[int | str, int]] = [(split, 0) for split in range(splits)]
    if dataset.name in SUPPORT:
        runs.append((PAPER_SPLIT, 0))
    if METHODS[name].has_topics:
        runs += [(0, seed) for seed in STABILITY_SEEDS]
    return runs


def _digest(dataset: Dataset) -> str:
    text = dataset.kind + dataset.frame.to_csv(index=False, float_format="%.10g")
    return hashlib.sha256(text.encode()).hexdigest()[:16]
