"""The only two places that rely on Pyro's private parts. `tests/test_pyro.py` watches both."""

import copy
from collections.abc import Callable, Iterable

from pyro.infer import ELBO
from pyro.poutine import Trace
from torch import Tensor


def watched(elbo: ELBO, see: Callable[[Trace, Trace], None]) -> ELBO:
    """A copy of an ELBO that shows each pair of model and guide traces that it builds."""
    elbo = copy.copy(elbo)
    get_trace = elbo._get_trace  # the one method that every ELBO must define

    def get_and_show(*arguments: object) -> tuple[Trace, Trace]:
        see(*(traces := get_trace(*arguments)))
        return traces

    elbo._get_trace = get_and_show  # type: ignore[method-assign]
    return elbo


def make_picklable(parameters: Iterable[Tensor]) -> None:
    """Remove the weak reference that each `pyro.param` call leaves on its tensor."""
    for value in parameters:
        vars(value).pop("unconstrained", None)
