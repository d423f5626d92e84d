"""A disk cache for deterministic results, keyed by the samples and by the function's source."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from joblib import Memory

from .gstreamer import TARGET

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def cache_on_disk(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    cached = Memory(TARGET / "evaluation-cache", verbose=0).cache(function)

    # A process pool can pickle a plain function, but not joblib's wrapper.
    @functools.wraps(function)
    def call_cached(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        return cached(*args, **kwargs)

    return call_cached
