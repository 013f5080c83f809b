import pytest
import torch

from pyro_survlda.risk.newton import maximise


def climb(height, start):
    def derivatives(point):
        gradient = torch.autograd.functional.jacobian(height, point)
        return height(point), gradient, -torch.autograd.functional.hessian(height, point)

    return maximise(height, derivatives, torch.tensor([start], dtype=torch.float64), 1e-4)


def test_a_maximum_is_found_where_full_steps_would_overshoot():
    point, root, converged = climb(lambda x: -4 * (1 + (x - 3).square()).sqrt().sum(), 20.0)
    assert converged
    assert (point.item(), root.abs().item()) == pytest.approx((3, 0.5), rel=1e-6)


def test_a_slope_without_a_top_is_reported():
    assert not climb(lambda x: x.sum() + 0 * x.square().sum(), 0.0).converged
