import pandas as pd
import pytest
from matplotlib import pyplot

from pyro_survlda import SurvLDA


@pytest.fixture(scope="session")
def r_cohort(data_dir):
    return lambda name: pd.read_csv(data_dir / "r_survival" / f"{name}.csv.gz", index_col=0)


@pytest.fixture(scope="session")
def pbc(r_cohort):
    data = r_cohort("pbc").drop(columns="id")
    return data.assign(status=data["status"] == 2)


@pytest.fixture(scope="session")
def adjusted(pbc):
    """Shared, so no test may change it."""
    model = SurvLDA(3, eta=10, penalty=1, adjust_for=["age", "sex"], time_unit="days")
    return model.fit(pbc, duration_col="time", event_col="status")


@pytest.fixture(scope="session")
def mgus(r_cohort):
    data = r_cohort("mgus2")
    status = data["death"].map({0: "alive", 1: "death"}).mask(data["pstat"] == 1, "progression")
    return data[["age", "sex", "hgb", "mspike"]].assign(time=data["ptime"], status=status)


@pytest.fixture(scope="session")
def fit_competing(mgus):
    """Fits to every other subject, and leaves the rest for validation."""
    outcome = {"event_col": "status", "event_value": "progression", "competing_value": "death"}
    return lambda **options: SurvLDA(3, eta=10, penalty=1, time_unit="months", **options).fit(
        mgus[::2], **outcome
    )


@pytest.fixture(scope="session")
def competing(fit_competing):
    return fit_competing()


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")
