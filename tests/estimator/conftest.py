import warnings

import pytest

from pyro_survlda import SurvLDA, simulate


@pytest.fixture(scope="session")
def quick():
    """Builds an estimator that fits in a fraction of a second."""
    return lambda **options: SurvLDA(
        **{"n_topics": 3, "eta": 30, "penalty": 1, "n_steps": 10} | options
    )


@pytest.fixture(autouse=True)
def short_fits_may_leave_topics_unused():
    warnings.filterwarnings("ignore", "Fewer topics may do")


@pytest.fixture(scope="session")
def truth():
    return simulate(300, 3, n_features=24)


@pytest.fixture(scope="session")
def counts(truth):
    return truth.data


@pytest.fixture(scope="session")
def table():
    """Labels, and two numeric columns with gaps in one, under an index of text."""
    cohort = simulate(300, 3, words="table", n_features=12, separation=1.2)
    frame = cohort.data.assign(
        age=(40 + 50 * cohort.weights["topic_2"]).round(),
        sodium=(130 + 20 * cohort.weights["topic_1"]).where(cohort.data.index % 7 > 0),
    )
    return frame.set_axis([f"p{i}" for i in frame.index])


@pytest.fixture(scope="session")
def model(quick, table):
    """Shared, so no test may change it."""
    return quick(n_steps=40).fit(table, duration_col="time", event_col="event")


@pytest.fixture(scope="session")
def counts_model(quick, counts):
    return quick(words="counts", n_steps=None).fit(counts)


@pytest.fixture(scope="session")
def stratified(quick, table):
    return quick(strata=["x0"], adjust_for=["age"]).fit(table)
