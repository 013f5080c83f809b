import pandas as pd
import pytest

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
    model = SurvLDA(3, eta=10, penalty=1, adjust_for=["age", "sex"])
    return model.fit(pbc, duration_col="time", event_col="status")
