"""Using Pyro and torch without touching the caller's global state."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import pyro
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

# Pyro's handler stack and torch's generator belong to the process, so threads must take turns.
_TURN = threading.RLock()
_COUNTING = threading.Lock()
_UNDER_WAY: list[tuple[int, int]] = []  # each call's thread, and the caller's number of threads


@contextmanager
def one_thread() -> Iterator[None]:
    """Run torch on one thread: on these small tensors, more are far slower on a busy machine.

    A caller's default dtype, default device and inference mode are set aside, in this thread only.
    """
    with _COUNTING:  # a thread that starts during another's call would read 1 as the setting
        thread = threading.get_ident()
        setting = _UNDER_WAY[0][1] if _UNDER_WAY else torch.get_num_threads()
        restored = 1 if (thread, setting) in _UNDER_WAY else setting
        _UNDER_WAY.append((thread, setting))
        torch.set_num_threads(1)
    tracking, blank = torch.is_grad_enabled(), torch.empty(0)
    try:
        with (
            torch.inference_mode(False),
            torch.set_grad_enabled(tracking),
            nullcontext() if blank.dtype == torch.float32 else _AsFloat32(),
            nullcontext() if blank.is_cpu else torch.device("cpu"),
        ):
            yield
    finally:
        with _COUNTING:
            _UNDER_WAY.remove((thread, setting))
            torch.set_num_threads(restored)


class _AsFloat32(TorchFunctionMode):
    """Acts as a float32 default would. torch's own default belongs to every thread at once."""

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if function in (torch.randn, torch.rand):  # their draws depend on the dtype
            kwargs = {"dtype": torch.float32} | kwargs
        result = function(*args, **kwargs)
        default = torch.get_default_dtype()
        is_default = isinstance(result, Tensor) and result.dtype == default
        is_asked = function is Tensor.double or _holds([args, list(kwargs.values())], default)
        return result.float() if is_default and not is_asked else result


def _holds(value: Any, dtype: torch.dtype) -> bool:
    """Whether some argument has this dtype, or is it."""
    if isinstance(value, list | tuple):
        return any(_holds(part, dtype) for part in value)
    own = value if isinstance(value, torch.dtype) else getattr(value, "dtype", None)
    return str(dtype).endswith(str(own))  # NumPy's names lack the prefix


@contextmanager
def isolated(seed: int, device: torch.device) -> Iterator[None]:
    """A seeded random state, an empty parameter store, and no checks of distributions."""
    accelerators = [] if device.type == "cpu" else [device]
    with (
        _TURN,
        one_thread(),
        torch.random.fork_rng(accelerators, device_type=device.type if accelerators else "cuda"),
        torch.enable_grad(),
        pyro.get_param_store().scope(),
        pyro.validation_enabled(False),
    ):
        if accelerators:
            torch.manual_seed(seed)
        else:
            torch.default_generator.manual_seed(seed)
        yield
