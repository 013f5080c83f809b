"""Using Pyro and torch without touching the caller's global state."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import pyro
import torch

# Pyro's handler stack and torch's generator belong to the process, so threads must take turns.
_TURN = threading.RLock()


@contextmanager
def one_thread() -> Iterator[None]:
    """Run torch on one thread: on these small tensors, more are far slower on a busy machine.

    A caller's float64 default and inference mode are set aside too.
    """
    before, dtype, tracking = (
        torch.get_num_threads(),
        torch.get_default_dtype(),
        torch.is_grad_enabled(),
    )
    torch.set_num_threads(1)
    torch.set_default_dtype(torch.float32)
    try:
        with torch.inference_mode(False), torch.set_grad_enabled(tracking):
            yield
    finally:
        torch.set_num_threads(before)
        torch.set_default_dtype(dtype)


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
