"""The dual-path network's input features, and the multi-frame filter that its output controls."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..stft import HISTORY_FRAMES, SAMPLE_RATE, Framing

BAND_LAYOUT = ((96, 1), (16, 4), (16, 10))  # (band count, bins per band)
FILTER_BIN_COUNT = 96
FEATURE_COUNT = 10
LEVEL_BINS = slice(2, 160)
LEVEL_TIME_CONSTANT_S = 3.0
BAND_TIME_CONSTANT_S = 1.0
POWER_FLOOR = 1e-7  # relative to the running level


class FilterInputs(NamedTuple):
    current: Tensor  # X[t, k]
    previous: Tensor  # X[t-1, k], advanced to frame t
    second_previous: Tensor  # X[t-2, k], advanced to frame t
    lower: Tensor  # X[t, k-1]
    upper: Tensor  # X[t, k+1]


def multiply_complex(a: Tensor, b: Tensor, conjugate_b: bool = False) -> Tensor:
    a_real, a_imaginary = a.unbind(-1)
    b_real, b_imaginary = b.unbind(-1)
    b_imaginary = -b_imaginary if conjugate_b else b_imaginary
    return torch.stack([a_real * b_real - a_imaginary * b_imaginary, a_real * b_imaginary + a_imaginary * b_real], -1)


def pool_bands(values: Tensor) -> Tensor:
    """Averages dimension 2 from bins to bands."""
    parts = values.split([count * width for count, width in BAND_LAYOUT], 2)
    return torch.cat([part.unflatten(2, shape).mean(3) for part, shape in zip(parts, BAND_LAYOUT, strict=True)], 2)


def expand_bands(values: Tensor) -> Tensor:
    parts = zip(values.split([count for count, _ in BAND_LAYOUT], 2), BAND_LAYOUT, strict=True)
    return torch.cat([part[..., None].expand(-1, -1, -1, width).flatten(2) for part, (_, width) in parts], 2)


def get_filter_inputs(spectra: Tensor, hop_rotation: Tensor) -> FilterInputs:
    current = spectra[:, HISTORY_FRAMES:]
    padded = F.pad(current, (0, 0, 1, 1))
    return FilterInputs(
        current=current,
        previous=multiply_complex(spectra[:, 1:-1], hop_rotation),
        second_previous=multiply_complex(spectra[:, :-2], multiply_complex(hop_rotation, hop_rotation)),
        lower=padded[:, :, :-2],
        upper=padded[:, :, 2:],
    )


def build_average_matrix(frame_count: int, time_constant_s: float, framing: Framing) -> Tensor:
    """Row t holds the weights of a bias-corrected exponential moving average at frame t."""
    index = torch.arange(frame_count, device=framing.hop_rotation.device)
    age_s = (index[:, None] - index).clamp_min(0) * framing.hop_size / SAMPLE_RATE
    weights = torch.exp(-age_s / time_constant_s).tril()
    return weights / weights.sum(1, keepdim=True)


@torch.compile(dynamic=False)
def compute_features(spectra: Tensor, framing: Framing) -> Tensor:
    """Returns (batch, frame, band, FEATURE_COUNT), independent of the input's gain and polarity.

    Every feature is a function of second-order statistics, which add across channels.
    """
    inputs = get_filter_inputs(spectra, framing.hop_rotation)
    frame_count = inputs.current.shape[1]
    level_average = build_average_matrix(frame_count, LEVEL_TIME_CONSTANT_S, framing)
    band_average = build_average_matrix(frame_count, BAND_TIME_CONSTANT_S, framing)
    amplitude = inputs.current[:, :, LEVEL_BINS].square().sum(-1).mean(-1).sqrt()
    level = ((amplitude @ level_average.T).square() + 1e-20)[..., None]

    def compute_band_power(spectrum: Tensor) -> Tensor:
        return pool_bands(spectrum.square().sum(-1)) / level + POWER_FLOOR

    power = compute_band_power(inputs.current)
    log_power = power.log10()
    magnitude_features = [
        0.5 * log_power + 1,
        power**0.15 - 0.7,
        0.7 * (log_power - band_average @ log_power),
        0.7 * (log_power - compute_band_power(inputs.previous).log10()),
    ]
    coherences = [
        pool_bands(multiply_complex(inputs.current, other, conjugate_b=True))
        / (level * (power * compute_band_power(other)).sqrt())[..., None]
        for other in (inputs.previous, inputs.second_previous, inputs.upper)
    ]
    return torch.cat([torch.stack(magnitude_features, -1), *coherences], -1)


def apply_filter(spectra: Tensor, hop_rotation: Tensor, log_snr: Tensor, taps: Tensor) -> Tensor:
    """A complex five-tap pre-filter on the low bins, then the Wiener gain xi / (1 + xi) on all bins.

    `taps` is (batch, frame, FILTER_BIN_COUNT, 9): the imaginary part of the first tap, whose real part is 1,
    and then the real and imaginary parts of the other four.
    """
    low_inputs = get_filter_inputs(spectra[:, :, : FILTER_BIN_COUNT + 1], hop_rotation[: FILTER_BIN_COUNT + 1])
    current, *others = (spectrum[:, :, :FILTER_BIN_COUNT] for spectrum in low_inputs)
    low = current + taps[..., :1] * torch.stack([-current[..., 1], current[..., 0]], -1)
    for index, other in enumerate(others):
        low = low + multiply_complex(other, taps[..., 2 * index + 1 : 2 * index + 3])
    filtered = torch.cat([low, spectra[:, HISTORY_FRAMES:, FILTER_BIN_COUNT:]], 2)
    return filtered * expand_bands(torch.sigmoid(log_snr))[..., None]
