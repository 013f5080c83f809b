import pytest
import torch

from pyro_survlda import Cohort, Layout, SurvLDAModel, simulate
from pyro_survlda.guides import KernelAmortizer
from pyro_survlda.inference.problem import Designs, Problem
from pyro_survlda.inference.training.svi import Training


@pytest.fixture(scope="session")
def make_problem():
    def make(data, n_steps=20):
        counts = data.drop(columns=["time", "event"]).to_numpy()
        cohort = Cohort.from_tensors(counts, data["time"].to_numpy(), data["event"].to_numpy())
        groups = torch.arange(counts.shape[1])
        template = SurvLDAModel(Layout.of(cohort, 2))
        training = Training(n_steps=n_steps)
        return Problem.prepare(
            cohort,
            Designs.deal(cohort, groups, [], 0),
            (groups, groups),
            template,
            KernelAmortizer(),
            training,
            0,
            cohort.device,
        )

    return make


@pytest.fixture(scope="session")
def data():
    return simulate(700, 3, n_features=30).data
