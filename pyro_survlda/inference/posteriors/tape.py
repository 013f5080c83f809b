"""Recording a function's tensor operations once, to replay them without Python.

Most of a gradient's time in a small Pyro model goes to handlers and autograd. The replay has
neither, works out what does not depend on the argument once, and makes each run of views one view.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode  # as torch's manual imports it

Function = Callable[[Tensor], tuple[Tensor, ...]]

_aten = torch.ops.aten
_READ_ONLY_A_SHAPE = {
    getattr(_aten, name)
    for kind in ("zeros", "ones", "full", "empty")
    for name in (f"new_{kind}", f"{kind}_like")
}


def taped(function: Function, example: Tensor) -> Function:
    """`function`, for arguments like `example`. Its Python branches stay as `example` took them."""
    example = example.clone()
    with _Tape(example) as tape:
        outputs = function(example)
    results = tape.refer(outputs)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():  # TorchScript is deprecated
        script = torch.jit.trace(lambda x: tape.replay(x, results), example, check_trace=False)

    def replay(argument: Tensor) -> tuple[Tensor, ...]:
        with torch.inference_mode(), torch.jit.optimized_execution(False):
            return script(argument)

    return replay


@dataclass(frozen=True)
class _Recorded:
    """The tensor made at this place on the tape, or a view of it (size, strides and offset)."""

    place: int
    view: tuple[Any, ...] | None


class _Tape(TorchDispatchMode):
    """Follows tensors by their memory, which views and autograd's saved copies share."""

    def __init__(self, argument: Tensor) -> None:
        super().__init__()
        self._steps: list[tuple[Any, Any, dict[str, Any]]] = []
        self._made = [argument]  # kept alive, so that no address is used twice
        self._views = [_view(argument)]
        self._places = {_address(argument): 0}

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        read = {_address(value) for value in _tensors([args, list(kwargs.values())])}
        if op.overloadpacket in _READ_ONLY_A_SHAPE or read.isdisjoint(self._places):
            return op(*args, **kwargs)
        in_place = (
            op.overloadpacket.__name__.endswith("_") and torch.Tag.inplace_view not in op.tags
        )
        if in_place and _address(args[0]) not in self._places:  # a constant is being filled in
            size = args[0].untyped_storage().nbytes() // args[0].element_size()
            whole = args[0].as_strided((size,), (1,), 0)
            self._keep(_aten.clone.default, (whole.clone(),), {}, whole)
        given = self.refer(args), {name: self.refer(value) for name, value in kwargs.items()}
        result = op(*args, **kwargs)
        if in_place or any(_address(value) not in read for value in _tensors(result)):
            self._keep(op, *given, result)
        return result

    def refer(self, value: Any) -> Any:
        """Arguments, with each tensor as a `_Recorded` one or as a constant."""
        if isinstance(value, list | tuple):
            return tuple(map(self.refer, value))
        if not isinstance(value, Tensor):
            return value
        if (place := self._places.get(_address(value))) is None:
            return value.detach()
        return _Recorded(place, None if _view(value) == self._views[place] else _view(value))

    def replay(self, argument: Tensor, results: Any) -> Any:
        # Views count from the start of their memory, which a row of a matrix does not own.
        made, views = [argument.clone()], dict[_Recorded, Tensor]()

        def find(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(map(find, value))
            if not isinstance(value, _Recorded):
                return value
            if value.view is None:
                return made[value.place]
            if value not in views:
                views[value] = made[value.place].as_strided(*value.view)
            return views[value]

        for op, args, kwargs in self._steps:
            made += _tensors(op(*find(args), **{name: find(v) for name, v in kwargs.items()}))
        return find(results)

    def _keep(self, op: Any, args: Any, kwargs: dict[str, Any], result: Any) -> None:
        self._steps.append((op, args, kwargs))
        for value in _tensors(result):
            if value.numel():  # empty tensors have no address of their own
                self._places.setdefault(_address(value), len(self._made))
            self._made.append(value)
            self._views.append(_view(value))


def _tensors(value: Any) -> list[Tensor]:
    if isinstance(value, list | tuple):
        return [tensor for part in value for tensor in _tensors(part)]
    return [value] if isinstance(value, Tensor) else []


def _address(value: Tensor) -> int:
    return value.untyped_storage().data_ptr()


def _view(value: Tensor) -> tuple[Any, ...]:
    return tuple(value.shape), value.stride(), value.storage_offset()
