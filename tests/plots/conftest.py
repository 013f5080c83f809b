import numpy as np
import pytest
from matplotlib import pyplot

from pyro_survlda import SurvLDA
from pyro_survlda.datasets import load_demo


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="session")
def cohort():
    """The demo data, with late entry for half of the subjects, and sampling weights."""
    data, random = load_demo(), np.random.default_rng(0)
    late = random.random(len(data)) < 0.5
    entry = (late * data["time"] * random.uniform(0, 0.6, len(data))).round()
    data = data.assign(entry=entry, weight=random.integers(1, 5, len(data)))
    return data.set_axis([f"p{i}" for i in data.index])


@pytest.fixture(scope="session")
def fitted(cohort):
    model = SurvLDA([2, 3], eta=[10, 30], penalty=[1, 4], n_steps=20, strata=["menopause"])
    return model.fit(
        cohort, duration_col="time", event_col="event", entry_col="entry", weights_col="weight"
    )
