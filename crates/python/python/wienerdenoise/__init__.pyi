from os import PathLike
from typing import Any, Literal, Self, TypedDict, TypeVar, Unpack, final, type_check_only

import numpy as np
from numpy.typing import NDArray

__all__ = ["Denoiser", "__version__", "denoise"]
__version__: str

_Sample = TypeVar("_Sample", np.float32, np.float64, np.int16, np.int32)

@type_check_only
class _RuntimeSettings(TypedDict, total=False):
    max_reduction: float | None
    isolate_voice: bool | None
    dereverb: bool | None
    bypass: bool | None
    output_removed: bool | None
    beta: float | None
    gamma: float | None
    floor: float | None
    smoothing: float | None

@type_check_only
class _Settings(_RuntimeSettings, total=False):
    method: Literal["auto", "decision-directed", "gmm", "neural", "neural-light"] | None
    model_path: str | PathLike[str] | None
    low_latency: bool | None
    per_channel: bool | None
    stages: int | None
    solver: Literal["non-negative", "pseudo-inverse"] | None

def denoise(samples: NDArray[_Sample], sample_rate: float, **settings: Unpack[_Settings]) -> NDArray[_Sample]: ...

@final
class Denoiser:
    def __new__(cls, sample_rate: float, channels: int = 1, **settings: Unpack[_Settings]) -> Self: ...
    def process(self, block: NDArray[_Sample]) -> NDArray[_Sample]: ...
    def flush(self) -> NDArray[Any]: ...
    def reset(self) -> None: ...
    def update_settings(self, **settings: Unpack[_RuntimeSettings]) -> None: ...
    @property
    def sample_rate(self) -> int: ...
    @property
    def channels(self) -> int: ...
    @property
    def latency_samples(self) -> int: ...
    @property
    def latency_seconds(self) -> float: ...
    @property
    def voice_probability(self) -> float: ...
