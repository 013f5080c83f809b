"""Which trials make up the benchmark, and gathering their results."""

import hashlib
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import pandas as pd

from experiments import jobs
from experiments.data import N_SPLITS, SUPPORT, Dataset
from experiments.paper.methods import BASELINES, METHODS, PAIRINGS, VARIANTS
from experiments.paper.registry import REGISTRY
from experiments.paper.topic_measures import agreement
from experiments.paper.trial import PAPER_SPLIT, run_trial

STABILITY_SEEDS = (1, 2)  # beside seed 0, on the first split
_SIMPLE_SPLITS = 2
DESIGN = (
    f"In a whole run, the baselines and SurvLDA get {N_SPLITS} splits of each real cohort. Its "
    "variants get the same, but only the first split of text: the published rule is "
    '`selection="fewest"`, the kernel guide is `guide="kernel"`, and topics alone is '
    f"`direct=False`. Pairings run on the real tables: on {_SIMPLE_SPLITS} splits if they keep "
    "`lda` or `cox`, and otherwise on the first. A baseline's rows, with their seconds, are kept "
    "from the run that last fitted it."
)
_KEYS = ("data", "method", "split", "seed")

Key = tuple[Any, ...]  # a trial's values of `_KEYS`


@dataclass(frozen=True)
class Trial:
    data: str
    method: str
    split: int | str
    seed: int
    job: jobs.Job = field(compare=False)

    @property
    def key(self) -> Key:
        return tuple(getattr(self, name) for name in _KEYS)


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


def recorded_baselines(path: Path) -> dict[Key, dict[str, Any]]:
    """The baselines' rows in an earlier `trials.csv`, which stand until a trial is run again."""
    if not path.is_file():
        return {}
    rows = pd.read_csv(
        path, converters={"split": lambda text: text if text == PAPER_SPLIT else int(text)}
    )
    rows = rows[rows["method"].isin(BASELINES)]
    return {tuple(row[name] for name in _KEYS): row for row in rows.to_dict("records")}


def collect(
    trials: list[Trial], cache_dir: Path, recorded: dict[Key, dict[str, Any]]
) -> pd.DataFrame:
    """A row for each trial that has a result; `current` is false if the code has since changed."""
    rows: list[dict[str, Any]] = []
    for trial in trials:
        if last := jobs.saved(trial.job, cache_dir):
            keys = dict(zip(_KEYS, trial.key, strict=True))
            rows.append(keys | last.result | {"current": last.current})
        elif trial.key in recorded:
            rows.append(recorded[trial.key] | {"current": True})
    return _with_stability(pd.DataFrame(rows))


def _with_stability(results: pd.DataFrame) -> pd.DataFrame:
    """Adds the seeds' agreement on the first split, since `trials.csv` keeps no top words."""
    if "top_words" in results:
        first = results[results["split"] == 0].dropna(subset="top_words")
        for _, seeds in first.groupby(["data", "method"])["top_words"]:
            if agreements := [agreement(*pair) for pair in combinations(seeds, 2)]:
                results.loc[seeds.index, "stability"] = sum(agreements) / len(agreements)
    return results


def _runs(dataset: Dataset, name: str, splits: int) -> list[tuple[int | str, int]]:
    """The splits and seeds that `DESIGN` describes."""
    if name in PAIRINGS:
        is_simple = name.startswith("lda+") or name.endswith("+cox")
        splits = 0 if dataset.kind != "table" else min(splits, _SIMPLE_SPLITS if is_simple else 1)
    elif name in VARIANTS and dataset.kind == "text":
        splits = 1
    if dataset.name == REGISTRY:
        return [] if name in PAIRINGS else [(0, 0)]
    runs: list[tuple[int | str, int]] = [(split, 0) for split in range(splits)]
    if dataset.name in SUPPORT and name not in PAIRINGS:
        runs.append((PAPER_SPLIT, 0))
    if METHODS[name].has_topics and name not in PAIRINGS | VARIANTS:
        runs += [(0, seed) for seed in STABILITY_SEEDS]
    return runs


def _digest(dataset: Dataset) -> str:
    text = dataset.kind + dataset.frame.to_csv(index=False, float_format="%.10g")
    return hashlib.sha256(text.encode()).hexdigest()[:16]
