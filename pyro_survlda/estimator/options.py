"""Checking the estimator's parameters, and turning names into components."""

import difflib
import math
import re
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
import torch
from pyro.infer import ELBO
from pyro.optim import PyroOptim
from torch import Tensor

from pyro_survlda.arguments import one_of, whole_number
from pyro_survlda.data.labels import as_list, select_columns
from pyro_survlda.errors import InputError, Option
from pyro_survlda.inference.folds import N_FOLDS
from pyro_survlda.inference.search.grid import Grid
from pyro_survlda.inference.training.svi import Training
from pyro_survlda.survival import SURVIVAL_MODELS, SurvivalModel
from pyro_survlda.tensors import Cohort

MOST_TOPICS = 200
MOST_SETTINGS = 5000

# What each preset sets, in place of these parameters' defaults.
_PRESETS = {"paper": {"selection": "fewest", "penalty": 0, "direct": False, "words": "bag"}}


def with_preset(given: dict[str, Any]) -> dict[str, Any]:
    if given["preset"] is None:
        return given
    chosen = given | one_of("preset", given["preset"], _PRESETS)
    if as_list(given["penalty"]) not in (["auto"], [0]):
        raise InputError(
            Option("preset", given["preset"]), " has no penalty; leave ", Option("penalty"), " out."
        )
    return chosen if given["words"] == "table" else chosen | {"words": given["words"]}


def read_grid(n_topics: Any, eta: Any, penalty: Any) -> Grid:
    def values(option: str, given: Any, kind: Any, least: int, most: float) -> list[Any] | None:
        if isinstance(given, str) and given == "auto":
            return None
        listed = as_list(given)
        if not listed or not all(
            isinstance(v, kind) and not isinstance(v, bool) and least <= v < math.inf and v <= most
            for v in listed
        ):
            what = f"a whole number from 2 to {most}" if kind is Integral else "a number from 0 up"
            raise InputError(
                Option(option), f" must be 'auto', {what}, or a list of them; got {given!r}."
            )
        return sorted({int(v) if kind is Integral else float(v) for v in listed})

    grid = Grid(
        values("n_topics", n_topics, Integral, 2, MOST_TOPICS),
        values("eta", eta, Real, 0, math.inf),
        values("penalty", penalty, Real, 0, math.inf),
    )
    if grid.size > MOST_SETTINGS:
        raise InputError(f"The search has {grid.size} settings; the limit is {MOST_SETTINGS}.")
    return grid


def read_training(elbo: Any, optimizer: Any, n_steps: Any) -> Training:
    if not isinstance(elbo, ELBO | None):
        raise InputError(f"elbo must be a Pyro ELBO, such as TraceMeanField_ELBO(); got {elbo!r}.")
    if type(elbo).__name__.startswith("Jit"):
        raise InputError(
            Option("elbo"), " cannot be a JIT one, which would freeze the first minibatch."
        )
    if not isinstance(optimizer, PyroOptim | None):
        raise InputError(
            f"optimizer must come from pyro.optim, such as Adam({{'lr': 0.05}}); got {optimizer!r}."
        )
    return Training(
        elbo, optimizer, None if n_steps is None else whole_number("n_steps", n_steps, 1)
    )


def read_seed(random_state: Any) -> int:
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    return whole_number("random_state", random_state, 0) % 2**62


def read_device(name: Any) -> torch.device:
    try:
        device = torch.device(name)
        torch.zeros(1, dtype=torch.float64, device=device).item()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise InputError(
            Option("device", str(name)),
            f" is not available here ({str(error).splitlines()[0][:120]}). Use ",
            Option("device", "cpu"),
            ", or install a build of torch that supports it.",
        ) from None
    return device


def read_time_unit(unit: Any, X: Any, outcome_columns: Any) -> str | None:
    """Time spans are read as days, whatever the caller says."""
    if unit is not None and not (isinstance(unit, str) and 0 < len(unit.strip()) <= 30):
        raise InputError(Option("time_unit"), f" must be a name such as 'days'; got {unit!r}.")
    columns = select_columns(X, list(outcome_columns), "The outcome")
    return "days" if any(c.dtype.kind == "m" for c in columns) else unit and unit.strip()


def require_supported(survival: SurvivalModel, cohort: Cohort, grid: Grid) -> None:
    """Refuse what the survival model would have to ignore, and a search with too few events."""
    outcomes = cohort.outcomes
    asked = {
        "entry": outcomes.entry is not None,
        "strata": cohort.strata is not None,
        "adjust_for": cohort.adjusters is not None,
    }
    for option, is_asked in asked.items():
        if is_asked and option not in survival.honours:
            able = [name for name, kind in SURVIVAL_MODELS.items() if option in kind.honours]
            raise InputError(
                f"The {type(survival).__name__} survival model cannot use ",
                Option(option),
                f". Leave it out, or choose from: {', '.join(able)}.",
            )
    if cohort.strata is not None and (n := int(cohort.strata.max()) + 1) > survival.most_strata:
        raise InputError(
            f"There are {n} strata, and the {type(survival).__name__} survival model learns "
            f"parameters for at most {survival.most_strata}. Merge them, or use ",
            Option("survival", "cox"),
            ".",
        )
    n_events = int(outcomes.event.sum())
    searching = grid.n_topics is None or grid.size > 1
    if searching and n_events < N_FOLDS:
        raise InputError(
            f"The data has {n_events} events, and choosing settings by cross-validation needs at "
            f"least {N_FOLDS} events. Add data, or give one number each for ",
            Option("n_topics"),
            ", ",
            Option("eta"),
            " and ",
            Option("penalty"),
            ".",
        )
    if len(cohort) < 2:
        raise InputError("The data has 1 usable row; a fit needs at least 2.")


def read_seed_words(seed_words: Any, vocabulary: pd.DataFrame, grid: Grid) -> Tensor | None:
    """(guided topics, words), 1 at each topic's seed words."""
    if not seed_words:
        return None
    if not isinstance(seed_words, Mapping) or not all(isinstance(n, str) for n in seed_words):
        raise InputError(
            f"seed_words must be like {{'renal': ['dialysis = yes']}}; got {seed_words!r}."
        )
    if taken := [name for name in seed_words if re.fullmatch(r"topic_\d+|\s*", name)]:
        raise InputError(
            Option("seed_words"),
            f" names a topic {taken[0]!r}. Names like topic_0 number the free topics by "
            "their risk, and a name cannot be blank; say what the topic is about.",
        )
    if grid.n_topics and min(grid.n_topics) < len(seed_words):
        raise InputError(
            Option("seed_words"),
            f" names {len(seed_words)} topics, so ",
            Option("n_topics"),
            " needs as many.",
        )
    # A column with a single word, such as a mutation, may stand for it.
    single = vocabulary["column"].drop_duplicates(keep=False)
    position = dict(zip(single, single.index, strict=True))
    position |= dict(zip(vocabulary["word"], vocabulary.index, strict=True))
    seeds = torch.zeros(len(seed_words), len(vocabulary))
    for row, (name, words) in enumerate(seed_words.items()):
        for word in as_list(words) or [None]:
            if word not in position:
                close = difflib.get_close_matches(
                    str(word), list(map(str, vocabulary["word"])), 5, 0.4
                )
                raise InputError(
                    Option("seed_words"),
                    f" gives {word!r} for {name!r}, which is not a word of this data. "
                    f"The nearest are {close}; ",
                    Option("bins"),
                    " sets the cut points that words are named by.",
                )
            seeds[row, position[word]] = 1
    return seeds
