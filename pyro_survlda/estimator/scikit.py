"""What scikit-learn's pipelines and searches ask of an estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, TransformerTags

from pyro_survlda.errors import InputError
from pyro_survlda.estimator.fitted import Fitted


class ScikitLearn(Fitted, BaseEstimator):
    @property
    def n_features_in_(self) -> int:
        """The number of columns that `fit` was given, used or not."""
        return len(self._result.inputs.words.columns)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The columns that `fit` was given, if their names were all text."""
        labels = self._result.inputs.words.columns.index
        if not all(isinstance(label, str) for label in labels):
            raise AttributeError("feature_names_in_ needs column names that are all text.")
        return labels.to_numpy(dtype=object, copy=True)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The topics' names, which are the columns of `transform`."""
        return np.array(self._result.names, dtype=object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Accept a pipeline's request for pandas output, which `transform` always gives."""
        if transform not in (None, "default", "pandas"):
            raise InputError(f"SurvLDA transforms to pandas frames only; got {transform!r}.")
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags(preserves_dtype=[])
        inputs = tags.input_tags
        inputs.sparse = inputs.allow_nan = inputs.string = inputs.categorical = True
        return tags
