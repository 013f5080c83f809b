"""What `fit` prints: how it read the data, and then what it found."""

import re
import shutil
import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyro_survlda.cli.terminal import say
from pyro_survlda.data.cells.levels import read_levels
from pyro_survlda.data.column_use import Use

if TYPE_CHECKING:
    from pyro_survlda import SurvLDA
    from pyro_survlda.results.inputs import DataRead

_MOST_NAMES, _MOST_REASONS, _N_STRONGEST, _LONGEST_NAME = 40, 30, 5, 60
_RATIO = "hazard ratio {hr:.2f} ({hr_lower:.2f} to {hr_upper:.2f})"


def show_data(data: "DataRead", columns: pd.DataFrame, time_name: str, codes: pd.Series) -> None:
    """`codes` is the event column."""
    least, median, most = (f"{time:.6g}" for time in np.quantile(data.time, [0, 0.5, 1]))
    say(
        f"{data.n_subjects} subjects, {data.n_events} events "
        f"({1 - data.n_events / data.n_subjects:.0%} censored), {data.n_words} words"
    )
    if len(data.censored_rows):
        levels = read_levels(codes.iloc[data.censored_rows])
        counted = (f"{v} ({n})" for v, n in zip(levels.spellings, levels.counts, strict=True))
        say(f"Counted as censored: {_names(counted)}")
    say(f"Follow-up ({time_name}): median {median}, from {least} to {most}")
    is_left_out = columns["use"] == Use.LEFT_OUT
    say("\nColumns in use")
    for use, group in columns[~is_left_out].groupby("use", sort=False):
        _item(f"{str(use).replace('_', ' ')} ({len(group)}): {_names(group.index)}")
    if is_left_out.any():
        say("\nLeft out")
        groups = list(columns[is_left_out].groupby("reason", sort=False))
        for reason, group in groups[:_MOST_REASONS]:
            _item(f"{_names(group.index)}: {reason}")
        if rest := [name for _, group in groups[_MOST_REASONS:] for name in group.index]:
            _item(f"{_names(rest)}: see summary.json")
    strongest = columns.loc[~is_left_out, "strength"].dropna().nlargest(_N_STRONGEST)
    if len(strongest):
        say("\nStrongest single columns (concordance; 0.5 is chance)")
        for name, strength in strongest.items():
            _item(f"{strength:.2f}  {_names([name])}")
        say("If a column in use became known only during follow-up, leave it out with --exclude.")
    say()


def show_result(model: "SurvLDA") -> None:
    say(
        f"{model.n_topics_} topics at eta {model.eta_:g}; "
        f"cross-validated concordance {model.cv_concordance_:.3f} (0.5 is chance)"
    )
    if model.topic_share_ < 1:
        say(f"The topics explain {model.topic_share_:.0%} of the risk, and a direct term the rest.")
    summary = model.summary()
    reference = summary["reference"].iloc[0]
    event, *competing = model.causes_.index
    say(f"Hazard ratios compare typical subjects with those of {reference}, with 95% intervals.")
    if competing:
        say(f"They are for the event ({event}) unless a competing one is named.")
    others = {cause: model.summary(reference=reference, cause=cause) for cause in competing}
    for name, topic in summary.iterrows():
        say(
            f"\n{name}: {'the reference' if name == reference else _RATIO.format(**topic)}, leads "
            f"in {topic['n_dominant']} subjects, stability {topic['stability']:.2f}"
        )
        for cause, table in others.items() if name != reference else ():
            _item(f"competing event ({cause}): {_RATIO.format(**table.loc[name])}")
        _item(topic["top_words"])
    adjustments = model.adjustment_summary()
    if len(adjustments):
        say("\nAdjusting terms (hazard ratio per unit)")
        for name, term in adjustments.iterrows():
            _item(f"{name}: {term['hr']:.3g} ({term['hr_lower']:.3g} to {term['hr_upper']:.3g})")
        _, alone, added = model.compare_with_adjusters().to_numpy()
        gain = "{:+.3f} ({:+.3f} to {:+.3f})".format(*added)
        say(f"These alone give a concordance of {alone[0]:.3f}; the other columns add {gain}.")


def _names(labels: Iterable[object]) -> str:
    names = [str(label) for label in labels]
    shown = [n if len(n) <= _LONGEST_NAME else f"{n[:_LONGEST_NAME]}..." for n in names]
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(shown[:_MOST_NAMES]) + more


def _item(text: str) -> None:
    width = max(40, shutil.get_terminal_size((100, 24)).columns - 1)
    whole: dict[str, Any] = {"break_long_words": False, "break_on_hyphens": False}
    # Lines break only at punctuation, so that a word such as `age < 45` stays on one.
    text = re.sub("(?<![,:;]) ", "\xa0", text)
    lines = textwrap.fill(text, width, initial_indent=" " * 2, subsequent_indent=" " * 6, **whole)
    say(lines.replace("\xa0", " "))
