"""The baselines' inputs, learned from training rows only."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    SplineTransformer,
    StandardScaler,
)

from experiments.data import OUTCOME, Dataset
from experiments.paper.task import Task

_VOCABULARY = 2000


def matrices(task: Task, splines: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Dense training and test features.

    Text is TF-IDF, and counts are standardised logs. In tables, numbers are standardised, with
    the median and a flag for gaps. Indicators stay 0/1, since scaling would blow up rare ones.
    """
    train = task.train.frame.drop(columns=OUTCOME)
    if task.train.kind == "text":
        tfidf = TfidfVectorizer(max_features=_VOCABULARY, sublinear_tf=True)
        fitted = tfidf.fit_transform(train["text"]).toarray()
        spread = fitted.std(axis=0).mean()  # one scale, so that the weighting survives
        return fitted / spread, tfidf.transform(task.test["text"]).toarray() / spread
    if task.train.kind == "counts":
        encoder = make_pipeline(FunctionTransformer(np.log1p), StandardScaler())
    else:
        encoder = _table_encoder(train, splines)
    return encoder.fit_transform(train), encoder.transform(task.test)


def for_trees(task: Task) -> tuple[Any, Any]:
    """Training and test features as they are, with labels as indicators and text as counts."""
    train = task.train.frame.drop(columns=OUTCOME)
    if task.train.kind == "text":
        words = Words(task.train)
        return words.count(train), words.count(task.test)
    return indicators(train, task.test)


def indicators(train: pd.DataFrame, test: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Numbers with their gaps, and a column for each training level of a label."""
    known = pd.get_dummies(train)
    new = pd.get_dummies(test).reindex(columns=known.columns, fill_value=0)
    return known.to_numpy(float), new.to_numpy(float)


def _table_encoder(train: pd.DataFrame, splines: bool) -> ColumnTransformer:
    levels = train.nunique()
    numeric = train.loc[:, levels > 1].select_dtypes("number").columns
    measured = [name for name in numeric if levels[name] > 2]
    scaled = make_pipeline(
        SimpleImputer(strategy="median"),
        StandardScaler(),
        FunctionTransformer(np.clip, kw_args={"a_min": -4, "a_max": 4}),
    )
    labels = OneHotEncoder(drop="if_binary", handle_unknown="ignore", max_categories=50)
    parts = [
        ("numbers", scaled, measured),
        ("gaps", MissingIndicator(error_on_new=False), measured),
        ("labels", labels, [name for name in levels.index[levels > 1] if name not in measured]),
    ]
    if splines:
        basis = SplineTransformer(n_knots=4, knots="quantile")
        # Quantile knots coincide in a column that is mostly one value.
        knots = train[measured].fillna(train[measured].median()).quantile([0, 1 / 3, 2 / 3, 1])
        smooth = [name for name in measured if knots[name].is_unique]
        # Unwidened, the basis varies so little that a common penalty would flatten it.
        widen = FunctionTransformer(lambda values: 4 * values)
        parts.append(("splines", make_pipeline(scaled, basis, widen), smooth))
    return ColumnTransformer(parts, sparse_threshold=0)


class Words:
    """Word counts as in the paper: a level of a label, or a quintile of a number, is a word."""

    def __init__(self, train: Dataset) -> None:
        features = train.frame.drop(columns=OUTCOME)
        self._kind = train.kind
        if train.kind == "text":
            self._encoder = CountVectorizer(max_features=_VOCABULARY, stop_words="english")
            self.names = self._encoder.fit(features["text"]).get_feature_names_out()
        elif train.kind == "counts":
            self.names = features.columns
        else:
            numbers = features.select_dtypes("number")
            self._cuts = numbers.loc[:, numbers.nunique() > 5].quantile([0.2, 0.4, 0.6, 0.8])
            # In a 0/1 column only the 1 is a word, or absent mutations would drown the rest.
            self._flags = numbers.columns[numbers.isin([0, 1]).all()]
            self._encoder = OneHotEncoder(handle_unknown="ignore").fit(self._levels(features))
            self.names = [*self._encoder.get_feature_names_out(), *self._flags]

    def count(self, frame: pd.DataFrame) -> csr_array:
        if self._kind == "text":
            return csr_array(self._encoder.transform(frame["text"]))
        if self._kind == "counts":
            return csr_array(frame[self.names].to_numpy())
        levels = self._encoder.transform(self._levels(frame)).toarray()
        return csr_array(np.hstack([levels, frame[self._flags] == 1]))

    def _levels(self, frame: pd.DataFrame) -> pd.DataFrame:
        levels = frame.drop(columns=[*OUTCOME, *self._flags], errors="ignore")
        for name, cuts in self._cuts.items():
            levels[name] = np.where(levels[name].isna(), -1, np.digitize(levels[name], cuts))
        return levels
