import json

import numpy as np
import pandas as pd
import pytest

from pyro_survlda.data.column_use import Use
from pyro_survlda.data.labels import as_table
from pyro_survlda.data.learning import learn_words
from pyro_survlda.data.outcome_columns import OutcomeSpec, read_outcomes
from pyro_survlda.data.words.options import WordOptions


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def patients(rng):
    n = 400
    return pd.DataFrame(
        {
            "age": rng.normal(60, 12, n).round(1),
            "sodium": rng.normal(138, 5, n).round(),
            "sex": rng.choice(["female", "male"], n),
            "stage": rng.choice(["stage 1", "stage 2", "stage 10"], n),
            "TP53": (rng.random(n) < 0.2).astype(int),
        },
        index=[f"p{i}" for i in range(n)],
    )


@pytest.fixture(scope="session")
def learn():
    """The encoder, documents and outcomes. Without `y` or outcome columns, they are noise."""

    def fit(X, spec=None, y=None, **options):
        n = X.shape[0]
        if y is None and spec is None and "time" not in getattr(X, "columns", []):
            noise = np.random.default_rng(99)
            y = np.rec.fromarrays([np.arange(n) % 3 != 1, noise.exponential(size=n)])
        outcomes = read_outcomes(X, y, spec or OutcomeSpec())
        kept = X if len(outcomes.rows) == n else X.iloc[outcomes.rows]
        reserved = dict.fromkeys(outcomes.source_columns, Use.OUTCOME)
        return learn_words(as_table(kept), outcomes, reserved, WordOptions(options))

    return fit


@pytest.fixture(scope="session")
def encode(learn):
    return lambda *arguments, **options: learn(*arguments, **options)[0]


@pytest.fixture(scope="session")
def through_json():
    def copy(fitted):
        text = json.dumps(fitted.state(), default=np.ndarray.tolist)
        return type(fitted).from_state(json.loads(text))

    return copy


@pytest.fixture(scope="session")
def arrays():
    """Counts, dense features and sparse features side by side, to compare readings."""

    def read(encoder, X):
        documents = encoder.read(X)
        dense, rest = documents.features()
        return np.hstack([documents.counts().toarray(), dense, rest.toarray()])

    return read


@pytest.fixture(scope="session")
def words_of():
    """Each subject's words."""

    def read(encoder, X):
        words = encoder.vocabulary["word"].to_numpy()
        return [list(words[row > 0]) for row in encoder.read(X).counts().toarray()]

    return read
