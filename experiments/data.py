"""The public cohorts and their train/test splits.

Each cohort is a folder under $SURVLDA_DATA with a `data.csv.gz` of `time`, `event` and features.
"""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import StratifiedShuffleSplit

Kind = Literal["table", "counts", "text"]

DATA_DIR = Path(os.environ.get("SURVLDA_DATA", Path(__file__).parents[2] / "shared" / "data"))
RESULTS_DIR = Path(__file__).parent / "results"
OUTCOME = ["time", "event"]
N_SPLITS = 5
SUPPORT = ("support1", "support2", "support3", "support4")
TABLES = (*SUPPORT, "metabric", "aml", "mds")
KINDS: dict[str, Kind] = {**dict.fromkeys(TABLES, "table"), "icu": "counts", "tcga_reports": "text"}


@dataclass(frozen=True, eq=False)
class Dataset:
    """A frame of `time`, `event` and features: mixed columns, word counts, or one named `text`."""

    name: str
    frame: pd.DataFrame
    kind: Kind = "table"

    @property
    def options(self) -> dict[str, Any]:
        """What `SurvLDA` must be told about this kind of feature."""
        return {"text": ["text"]} if self.kind == "text" else {"words": self.kind}

    def split(self, number: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The training and test rows of an 80/20 split stratified on `event`, numbered from 0."""
        splitter = StratifiedShuffleSplit(number + 1, test_size=0.2, random_state=0)
        *_, (train, test) = splitter.split(self.frame, self.frame["event"])
        return self.frame.iloc[train], self.frame.iloc[test]

    def paper_split(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The training and test rows that Li et al. used, for the SUPPORT cohorts."""
        rows = np.loadtxt(DATA_DIR / self.name / "paper_test_rows.txt", dtype=int)
        return self.frame.drop(self.frame.index[rows]), self.frame.iloc[rows]


@cache
def load(name: str) -> Dataset:
    """Read a cohort. Those that are not in `KINDS`, such as the gene cohorts, are tables."""
    path = DATA_DIR / name / "data.csv.gz"
    if not path.is_file():
        raise ValueError(f"{path} is absent; set SURVLDA_DATA to the folder of public cohorts.")
    return read(path, KINDS.get(name, "table"), name)


def word_counts(train: pd.DataFrame, test: pd.DataFrame) -> list[pd.DataFrame]:
    """Both frames' `text`, as counts of the 2000 commonest training words."""
    vectorizer = CountVectorizer(max_features=2000, stop_words="english").fit(train["text"])
    words = vectorizer.get_feature_names_out()
    return [
        pd.DataFrame(vectorizer.transform(frame["text"]).toarray(), frame.index, words)
        for frame in (train, test)
    ]


def read(path: Path, kind: Kind, name: str) -> Dataset:
    """Read any CSV file of `time`, `event` and features."""
    frame = pd.read_csv(path, low_memory=False)
    for column in [*OUTCOME, "text"] if kind == "text" else OUTCOME:
        if column not in frame:
            raise ValueError(f"{path} needs a column named {column!r}; rename or add it.")
    if not frame["event"].isin([0, 1]).all():
        found = frame["event"].unique()[:5].tolist()
        raise ValueError(f"`event` in {path} must be 1 or 0 (censored); found {found}.")
    if not pd.to_numeric(frame["time"], errors="coerce").between(0, np.inf, "left").all():
        raise ValueError(f"`time` in {path} must be a number from 0 up in every row.")
    return Dataset(name, frame, kind)
