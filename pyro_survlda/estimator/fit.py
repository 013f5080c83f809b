"""The path of one `fit`: check the options, read the data, train, and summarise."""

import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd
import torch
from scipy import sparse
from tqdm import tqdm

from pyro_survlda.arguments import one_of, positive_number
from pyro_survlda.components import COMPONENTS, component
from pyro_survlda.data.event_log.landmark import landmark_of
from pyro_survlda.data.outcome_columns import OutcomeSpec
from pyro_survlda.errors import InputError, Option, warn
from pyro_survlda.estimator import options
from pyro_survlda.inference import fitting
from pyro_survlda.inference.isolation import one_thread
from pyro_survlda.inference.problem import Designs, Problem
from pyro_survlda.inference.search.selection import RULES
from pyro_survlda.inference.workers.pool import Workers
from pyro_survlda.model import SurvLDAModel
from pyro_survlda.results.characteristics import read_characteristics
from pyro_survlda.results.collect import collect
from pyro_survlda.results.inputs import DataRead, Inputs
from pyro_survlda.results.limits import require_room_to_fit
from pyro_survlda.results.result import Result
from pyro_survlda.results.summaries import topic_notes
from pyro_survlda.survival.cause_specific import for_causes
from pyro_survlda.tensors import Layout


@one_thread()
def fit_result(
    X: Any,
    y: Any,
    spec: OutcomeSpec,
    given: dict[str, Any],
    on_read: Callable[[DataRead], object] | None,
) -> Result:
    """`given` holds the estimator's parameters. Every refusal comes before the training."""
    given = options.with_preset(given)
    grid = options.read_grid(given["n_topics"], given["eta"], given["penalty"])
    rule = one_of("selection", given["selection"], RULES)
    topics, survival, amortizer = (component(name, given[name]) for name in COMPONENTS)
    if not isinstance(given["direct"], bool):
        raise InputError(Option("direct"), f" must be True or False; got {given['direct']!r}.")
    grid = replace(grid, direct=given["direct"] and "adjust_for" in survival.honours)
    training = options.read_training(given["elbo"], given["optimizer"], given["n_steps"])
    alpha = None if given["alpha"] == "auto" else positive_number("alpha", given["alpha"])
    seed, device = options.read_seed(given["random_state"]), options.read_device(given["device"])
    if sparse.issparse(X):  # its shape is free to read, and its columns are not
        require_room_to_fit(X.shape[0], X.shape[-1], grid)

    inputs, subjects, outcomes = Inputs.learn(X, y, spec, given)
    cohort, words = subjects.cohort(outcomes, with_counts=False), inputs.words
    options.require_supported(survival, cohort, grid)
    # Training draws its noise by position, so the order of the rows would act as a seed.
    order = cohort.canonical_order()
    cohort = cohort.take(order)
    feature_groups = torch.as_tensor(words.feature_groups)
    # The published model makes words of every column, however wide the table.
    wanted = words.word_groups.tolist() if given["preset"] else inputs.wanted_sources(given)
    designs = Designs.deal(cohort, feature_groups, wanted, seed)
    words.mute(torch.where(~designs.sources[-1])[0].tolist())
    cohort = replace(cohort, counts=subjects.documents.counts()[order.numpy()])
    grid = require_room_to_fit(len(cohort), len(words.vocabulary), grid)
    seeds = options.read_seed_words(given["seed_words"], words.vocabulary, grid)
    topics = topics.for_vocabulary(tuple(words.vocabulary["word"]))
    time_unit = options.read_time_unit(given["time_unit"], X, outcomes.source_columns)
    if on_read is not None:
        on_read(DataRead.of(inputs, outcomes))

    with _progress_bar(given["progress"]) as bar:
        layout = replace(Layout.of(cohort, 2), seeds=seeds)
        if words.word_columns is not None:
            columns, ranges = map(torch.as_tensor, (words.word_columns, words.word_is_range))
            layout = replace(layout, word_columns=columns, word_is_range=ranges)
        template = SurvLDAModel(layout, topics, for_causes(survival, layout.n_causes))
        groups = feature_groups, torch.as_tensor(words.word_groups)
        problem = Problem.prepare(
            cohort, designs, groups, template, amortizer, training, seed, device, alpha
        )
        with Workers(problem, given["n_jobs"], bar.update) as workers:
            found = fitting.fit(problem, grid, rule, workers)
    rows = pd.Series(outcomes.rows, subjects.index)
    result = collect(found, problem, order, inputs, rows, list(given["seed_words"] or ()))
    described = read_characteristics(inputs, subjects, X, outcomes.rows)
    record = replace(result.training, characteristics=described)
    result = replace(result, record=record, time_unit=time_unit, landmark=landmark_of(y, X))

    notes = zip(result.names, topic_notes(result), strict=True)
    if flagged := [f"{name}: {note}" for name, note in notes if note]:
        warn(f"Fewer topics may do ({'; '.join(flagged)}).")
    return result


def _progress_bar(wanted: bool) -> tqdm:
    watched = sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    text = "Fitting: {n} runs of SVI done [{elapsed}]"
    return tqdm(disable=not (wanted and watched), leave=False, bar_format=text)
