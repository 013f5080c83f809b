"""From a user's table to a cohort's tensors."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor

from pyro_survlda.data.column_use import ColumnUse, Use
from pyro_survlda.data.covariates import Covariates
from pyro_survlda.data.encoder import WordEncoder
from pyro_survlda.data.labels import (
    as_list,
    as_table,
    column_labels,
    one_as_table,
    quote,
    require_columns,
)
from pyro_survlda.data.learning import learn_words
from pyro_survlda.data.outcome_columns import OutcomeSpec, TableOutcomes, read_outcomes
from pyro_survlda.data.strata import Strata, UnseenStratum
from pyro_survlda.data.words.documents import Documents
from pyro_survlda.data.words.options import WordOptions
from pyro_survlda.errors import InputError, Option
from pyro_survlda.risk.outcomes import exchanged
from pyro_survlda.tensors import Cohort, Features, FollowUp

# Each estimator option that names covariates, and the cohort's field for them.
_COVARIATES = {"adjust_for": "adjusters", "prevalence_by": "prevalence", "content_by": "content"}


@dataclass(frozen=True)
class Subjects:
    """Rows that have been read and checked. `terms` holds the cohort's covariates and strata."""

    documents: Documents
    terms: dict[str, Tensor]

    def __len__(self) -> int:
        return len(self.documents)

    @property
    def index(self) -> pd.Index:
        return self.documents.index

    def chunks(self, size: int) -> Iterator[tuple[slice, Cohort]]:
        """Cohorts without counts or outcomes, which is all that a prediction needs."""
        for start in range(0, len(self), size):
            rows = slice(start, start + size)
            terms: dict[str, Any] = {name: values[rows] for name, values in self.terms.items()}
            yield rows, Cohort(None, Features(*self.documents.features(rows)), **terms)

    def cohort(self, outcomes: TableOutcomes | None = None, with_counts: bool = True) -> Cohort:
        dense, scattered = self.documents.features()
        fields: dict[str, Any] = dict(self.terms)
        if outcomes is not None:
            fields["follow_up"] = FollowUp.of(outcomes)
        if outcomes is not None and outcomes.is_weighted:
            # Scaled to Kish's effective sample size, so their units cannot narrow an interval.
            weight = outcomes.weights / outcomes.weights.max()
            weight = weight * weight.sum() / (weight @ weight)
            fields["weights"] = torch.tensor(weight[None], dtype=torch.float32)
        features = Features(np.ascontiguousarray(dense), scattered)
        return Cohort(self.documents.counts() if with_counts else None, features, **fields)

    def require_known_strata(self) -> None:
        unseen = self.terms["strata"] < 0 if "strata" in self.terms else torch.tensor([False])
        if unseen.any():
            raise UnseenStratum(
                f"Rows {quote(self.index[unseen.numpy()])} are in a stratum that training did not "
                "have, so they have a risk but no baseline hazard."
            )


@dataclass(frozen=True)
class Inputs:
    """What was learned about the columns of the training table."""

    spec: OutcomeSpec
    words: WordEncoder
    covariates: dict[str, Covariates]
    strata: Strata | None
    censored_values: tuple[str, ...]
    event_code: int = 1  # of the cause that is read as the event

    @classmethod
    def learn(
        cls, X: Any, y: Any, spec: OutcomeSpec, options: dict[str, Any]
    ) -> tuple["Inputs", Subjects, TableOutcomes]:
        outcomes = read_outcomes(X, y, spec)
        table = _kept(as_table(X), outcomes)
        sources = [label for label in outcomes.source_columns if label != spec.cluster_col]
        reserved = dict.fromkeys(sources, Use.OUTCOME)
        for option in ("strata", *_COVARIATES):
            labels = as_list(options[option])
            require_columns(labels, column_labels(table), Option(option))
            if clash := [label for label in labels if label in sources]:
                raise InputError(
                    Option(option), f" names {quote(clash)}, which is part of the outcome."
                )
            reserved = dict.fromkeys(labels, Use(option)) | reserved
        if both := set(as_list(options["strata"])) & set(as_list(options["adjust_for"])):
            raise InputError(
                f"{quote(both)} is in both ",
                Option("strata"),
                " and ",
                Option("adjust_for"),
                "; choose one.",
            )

        if spec.cluster_col in outcomes.source_columns:  # a centre may be a stratum too
            reserved.setdefault(spec.cluster_col, Use.CLUSTER)

        words, documents, outcomes = learn_words(table, outcomes, reserved, WordOptions(options))
        covariates = {
            field: Covariates(options[option], categorical=options["categorical"]).fit(table)
            for option, field in _COVARIATES.items()
            if as_list(options[option])
        }
        strata = Strata(options["strata"]).fit(table) if as_list(options["strata"]) else None
        inputs = cls(spec, words, covariates, strata, outcomes.censored_values)
        return inputs, Subjects(documents, inputs._terms(table)), outcomes

    def wanted_sources(self, options: dict[str, Any]) -> list[int]:
        """The table columns that must make words, since the user gave their bins or seed words."""
        words, seed_words = self.words, options["seed_words"]
        guided = seed_words.values() if isinstance(seed_words, Mapping) else []
        named = [*(options["bins"] or ()), *(word for some in guided for word in as_list(some))]
        return words.word_groups[words.vocabulary.isin(named).any(axis=1)].tolist() if named else []

    def read(self, X: Any) -> Subjects:
        X = one_as_table(X)
        return Subjects(self.words.read(X), self._terms(X))

    def read_with_outcomes(self, X: Any, y: Any) -> tuple[Subjects, TableOutcomes]:
        """The rows of `X` whose outcome is known."""
        outcomes = read_outcomes(X, y, self.spec, require_events=False)
        outcomes = replace(outcomes, cause=exchanged(outcomes.cause, self.event_code))
        return self.read(_kept(X, outcomes)), outcomes

    def has_outcomes(self, X: Any, y: Any) -> bool:
        needed = {label for role in ("time", "event") for label in self.spec.labels(role) or [role]}
        return y is not None or needed <= set(column_labels(as_table(X)))

    def state(self) -> dict[str, Any]:
        return {
            "spec": self.spec.state(),
            "words": self.words.state(),
            "covariates": {name: part.state() for name, part in self.covariates.items()},
            "strata": self.strata and self.strata.state(),
            "censored_values": list(self.censored_values),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Inputs":
        return cls(
            OutcomeSpec.from_state(state["spec"]),
            WordEncoder.from_state(state["words"]),
            {name: Covariates.from_state(part) for name, part in state["covariates"].items()},
            state["strata"] and Strata.from_state(state["strata"]),
            tuple(state["censored_values"]),
        )

    def _terms(self, X: Any) -> dict[str, Tensor]:
        parts: dict[str, Covariates | Strata] = dict(self.covariates)
        if self.strata:
            parts["strata"] = self.strata
        return {name: torch.tensor(part.transform(X)) for name, part in parts.items()}


@dataclass(frozen=True)
class DataRead:
    """What `fit` is about to train on. `columns` is as in `columns_`; `time` is per subject."""

    n_subjects: int
    n_events: int
    n_words: int
    columns: pd.DataFrame
    time: np.ndarray
    censored_rows: np.ndarray  # positions in `X`
    censored_values: tuple[str, ...]
    uses: dict[Hashable, ColumnUse]  # `columns`, with each reason's facts

    @classmethod
    def of(cls, inputs: Inputs, outcomes: TableOutcomes) -> "DataRead":
        words, n_events = inputs.words, int((outcomes.cause == 1).sum())
        time, censored = outcomes.time.copy(), outcomes.rows[outcomes.cause == 0]
        sizes = len(time), n_events, len(words.vocabulary)
        return cls(
            *sizes, words.columns.copy(), time, censored, inputs.censored_values, dict(words.uses)
        )


def _kept(X: Any, outcomes: TableOutcomes) -> Any:
    if sparse.issparse(X):
        return X if len(outcomes.rows) == X.shape[0] else X.tocsr()[outcomes.rows]
    if len(outcomes.rows) == len(X):
        return X
    return X.iloc[outcomes.rows] if isinstance(X, pd.DataFrame) else np.asarray(X)[outcomes.rows]
