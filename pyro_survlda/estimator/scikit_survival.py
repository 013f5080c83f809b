"""Curves for scikit-survival's scorers."""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

_Call = TypeVar("_Call", bound=Callable[..., pd.DataFrame])


def scorable(predict: _Call) -> _Call:
    """Give scikit-survival's metrics a function of time per subject, and everyone else the frame.

    Its scorers pass no times and cannot be told another form. They count and iterate the result,
    which a frame of times x subjects does in its own way, so no one object could serve both.
    """

    @wraps(predict)
    def for_caller(model: Any, X: Any, times: Any = None) -> Any:
        frame = inspect.currentframe()
        while frame is not None and frame.f_globals.get("__name__") != "sksurv.metrics":
            frame = frame.f_back
        if frame is None or times is not None:
            return predict(model, X, times)
        known: dict[bytes, np.ndarray] = {}

        def curve(subject: int, at: Any) -> np.ndarray:
            if (key := np.asarray(at, float).tobytes()) not in known:
                known[key] = predict(model, X, at).to_numpy()
            return known[key][:, subject]

        return [partial(curve, subject) for subject in range(np.shape(X)[0])]

    return cast(_Call, for_caller)
