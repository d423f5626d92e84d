"""Random gains, envelopes and frequency responses for a batch of scenes."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..stft import SAMPLE_RATE
from .clip_bank import ENVELOPE_HOP, ENVELOPE_LENGTH, EXCERPT_LENGTH

RESPONSE_POINT_COUNT = 1025
UNLIMITED_HZ = 30_000


class Range(NamedTuple):
    low: float
    high: float


def convert_db_to_gain(db: Tensor) -> Tensor:
    return 10 ** (db / 20)


def upsample_response(response: Tensor) -> Tensor:
    """Interpolates a frequency response to the bins of an excerpt's FFT."""
    return F.interpolate(response[:, None], EXCERPT_LENGTH // 2 + 1, mode="linear", align_corners=True)[:, 0]


class BatchSampler:
    """Every `sample_` method returns one row for each scene of the batch."""

    def __init__(self, batch_size: int, device: str) -> None:
        self.batch_size = batch_size
        self.device = device
        self.time_s = torch.arange(ENVELOPE_LENGTH, device=device) * ENVELOPE_HOP / SAMPLE_RATE
        self.hz = torch.linspace(0, SAMPLE_RATE / 2, RESPONSE_POINT_COUNT, device=device).clamp_min(20)

    def sample_uniform(self, low: float, high: float) -> Tensor:
        return torch.empty(self.batch_size, 1, device=self.device).uniform_(low, high)

    def sample_log_uniform(self, low: float, high: float) -> Tensor:
        return self.sample_uniform(math.log(low), math.log(high)).exp()

    def sample_bernoulli(self, probability: float | Tensor) -> Tensor:
        return self.sample_uniform(0, 1) < probability

    def sample_gain(self, low_db: float, high_db: float) -> Tensor:
        return convert_db_to_gain(self.sample_uniform(low_db, high_db))

    def sample_mixture(self, probabilities: dict[Range, float]) -> Tensor:
        """Draws uniformly from one of several ranges."""
        choice = self.sample_uniform(0, 1)
        values = torch.zeros_like(choice)
        cumulative = 0.0
        for value_range, probability in probabilities.items():
            values = torch.where(choice >= cumulative, self.sample_uniform(*value_range), values)
            cumulative += probability
        return values

    def sample_gain_drift(self, knot_count: int, deviation_db: Tensor) -> Tensor:
        knots = torch.randn(self.batch_size, 1, knot_count, device=self.device)
        return convert_db_to_gain(F.interpolate(knots, ENVELOPE_LENGTH, mode="linear")[:, 0] * deviation_db)

    def sample_equalizer(self, ripple_db: float, tilt_db_per_octave: float, probability: float) -> Tensor:
        """A tilt, three ripples over log frequency and, for a quarter of the scenes, a bass boost."""
        octaves = torch.log2(self.hz / 1000)
        db = torch.randn(self.batch_size, 1, device=self.device) * tilt_db_per_octave * octaves
        for cycles_per_octave in (0.1, 0.25, 0.6):
            ripple = torch.cos(2 * math.pi * (cycles_per_octave * octaves + self.sample_uniform(0, 1)))
            db = db + self.sample_uniform(0, 1.7 * ripple_db) * ripple
        bass_boost = self.sample_log_uniform(0.5, ripple_db**2) / (
            1 + (self.hz / self.sample_log_uniform(70, 300)) ** 2
        )
        return convert_db_to_gain(db * self.sample_bernoulli(probability)) * (
            1 + self.sample_bernoulli(0.25) * bass_boost
        )

    def sample_low_pass(self, cutoff_hz: Tensor) -> Tensor:
        """The response of a resampler or a codec, with a transition band of random width."""
        passband_hz = cutoff_hz * self.sample_uniform(0.88, 1.08).clamp_max(0.998)
        return convert_db_to_gain(-100 * ((self.hz - passband_hz) / (cutoff_hz + 30 - passband_hz)).clamp(0, 1) ** 2)

    def build_high_pass(self, cutoff_hz: Tensor) -> Tensor:
        return torch.rsqrt(1 + (cutoff_hz / self.hz) ** 6)

    def build_gate(self, start_s: Tensor, end_s: Tensor | float) -> Tensor:
        """An envelope with a 10 ms attack and an 80 ms release."""
        return ((self.time_s - start_s) / 0.01).clamp(0, 1) * ((end_s - self.time_s) / 0.08).clamp(0, 1)
