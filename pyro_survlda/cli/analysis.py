"""One analysis, from a table in memory to its five files."""

from argparse import Namespace
from collections.abc import Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from pyro_survlda.cli import overview
from pyro_survlda.cli.flags import flag
from pyro_survlda.cli.outputs import MODEL_FILE, Destination, write_csv, write_json
from pyro_survlda.cli.tables import identified
from pyro_survlda.cli.terminal import say
from pyro_survlda.data.column_use import ColumnUse, Use, use_table
from pyro_survlda.data.outcome_columns import OutcomeSpec

if TYPE_CHECKING:
    from pyro_survlda import SurvLDA
    from pyro_survlda.results.inputs import DataRead

_FILES = ("report.html", "topics.csv", "subjects.csv", MODEL_FILE, "summary.json")


def claim_folder(args: Namespace, *inputs: Path | None) -> Destination:
    destination = Destination(args.out, _FILES, args.overwrite, inputs)
    destination.check()
    return destination


@dataclass
class Analysis:
    table: pd.DataFrame
    outcome: OutcomeSpec
    parameters: dict[str, Any] = field(default_factory=dict)
    id_col: str | None = None
    log: dict[str, Any] | None = None  # how the event log became counts
    set_aside: dict[Hashable, ColumnUse] = field(default_factory=dict)  # by the command itself
    dates: list[str] | None = None  # the two columns that gave the follow-up

    def run(self, destination: Destination | None) -> None:
        from pyro_survlda import SurvLDA

        model = SurvLDA(**self.parameters)
        model.fit(self.table, **vars(self.outcome), on_read=self._show_data)
        overview.show_result(model)
        if destination is not None:
            with destination.staged() as folder:
                self._write(model, folder)
            say(f"\nWrote {', '.join(_FILES)} to {destination.folder}")

    def _show_data(self, data: "DataRead") -> None:
        self._columns = use_table({**data.uses, **self.set_aside}, flag)
        codes = self.table[self.outcome.event_col]
        overview.show_data(
            data, self._columns, " or ".join(map(str, self.outcome.durations)), codes
        )

    def _write(self, model: "SurvLDA", folder: Path) -> None:
        report, topics, subjects, model_file, summary = (folder / name for name in _FILES)
        model.report(report)
        # Without the byte-order mark, Excel garbles the ≤ and ≥ in the words.
        write_csv(model.summary(), topics, "utf-8-sig")
        outcomes = model.training_outcomes_[["time", "event"]].astype({"event": int})
        rows = pd.concat([outcomes, model.oof_risk_, model.oof_weights_], axis=1)
        model.save(model_file, extras=self._for_predict(model))
        write_json(self._summary(model), summary)
        # Last, so that a kill during the slow steps leaves no subject's row on the disk.
        write_csv(identified(rows, self.table, self.id_col), subjects)

    def _for_predict(self, model: "SurvLDA") -> dict[str, Any]:
        uses = model.columns_["use"]
        labelled = uses.index[uses.isin([Use.CATEGORICAL, Use.STRATA])]
        return {
            "id": self.id_col,
            # Alone in a short file, labels such as 1a and 2a would read as numbers with a unit.
            "as_typed": [name for name in labelled if self.table[name].dtype.kind == "O"],
            "log": self.log,
            "dates": self.dates,
        }

    def _summary(self, model: "SurvLDA") -> dict[str, Any]:
        columns, is_left_out = self._columns, self._columns["use"] == Use.LEFT_OUT
        return {
            "n_subjects": model.n_subjects_,
            "n_events": model.n_events_,
            "n_words": len(model.vocabulary_),
            "n_topics": model.n_topics_,
            "eta": model.eta_,
            "penalty": model.penalty_,
            "cv_concordance": model.cv_concordance_,
            "topic_share": model.topic_share_,
            "topic_model": model.topics,
            "survival": model.survival,
            "landmark": model.landmark_,
            "censored_values": model.censored_values_,
            "seed": model.random_state,
            "used": columns.loc[~is_left_out, "use"].to_dict(),
            "left_out": columns.loc[is_left_out, "reason"].to_dict(),
            "strength": columns["strength"].dropna().to_dict(),
            "adjustments": model.adjustment_summary().to_dict("index"),
        }
