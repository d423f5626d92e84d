"""A differentiable disturbance measure on the loudness model of ITU-T P.862."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..stft import SAMPLE_RATE

FFT_SIZE = 1024
BIN_COUNT = 257  # to 8 kHz
SYLLABLE_FRAMES = 13


class LoudnessDisturbance(nn.Module):
    band_width: Tensor
    hearing_threshold: Tensor
    loudness_exponent: Tensor
    band_pooling: Tensor

    def __init__(self) -> None:
        super().__init__()
        hz = np.arange(BIN_COUNT) * SAMPLE_RATE / FFT_SIZE
        bark = np.interp(hz, [0, 500, 1000, 2000, 4000, 8000], [0, 4.8, 8.6, 13.1, 17.4, 21.3])
        edges = np.unique(np.searchsorted(bark, 0.15 + 21.15 * np.linspace(0, 1, 49) ** 1.14))
        width = np.diff(bark[edges])
        center_hz = (hz[edges[:-1]] + hz[edges[1:] - 1]) / 2
        threshold_db = np.interp(
            center_hz, [32, 64, 96, 160, 230, 340, 500, 1000, 2000, 4000], [64, 48, 37, 26, 17, 7, 0, -5.7, -6, -3]
        )
        calibration = 4.3e6 / (1 + (100 / np.maximum(hz, 1)) ** 4)
        index = np.arange(BIN_COUNT)[:, None]
        buffers = {
            "band_width": width,
            "hearing_threshold": 10 ** (threshold_db / 10),
            "loudness_exponent": 0.23 * np.clip(6 / (np.interp(center_hz, hz, bark) + 2), 1, 2) ** 0.15,
            "band_pooling": ((edges[:-1] <= index) & (edges[1:] > index)) * calibration[:, None] / width,
        }
        for name, values in buffers.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))

    def compute_loudness(self, density: Tensor) -> Tensor:
        """Zwicker's law."""
        excess = (0.5 + 0.5 * density / self.hearing_threshold) ** self.loudness_exponent - 1
        return 0.1866 * (2 * self.hearing_threshold) ** self.loudness_exponent * F.relu(excess)

    def compute_audible_power(self, density: Tensor) -> Tensor:
        return (density * (density > self.hearing_threshold)).sum(-1, keepdim=True) + 5e3

    @staticmethod
    def aggregate_frames(frames: Tensor) -> Tensor:
        """The L6 norm within each syllable, then the L2 norm over syllables."""
        frames = 60 * torch.tanh(frames[:, : frames.shape[1] // SYLLABLE_FRAMES * SYLLABLE_FRAMES] / 60)
        return (((frames.unflatten(1, (-1, SYLLABLE_FRAMES)) ** 6).mean(-1) + 1e-6) ** (1 / 3)).mean(-1).sqrt()

    def forward(self, output_power: Tensor, target_power: Tensor) -> Tensor:
        output = output_power[..., :BIN_COUNT] @ self.band_pooling
        target = target_power[..., :BIN_COUNT] @ self.band_pooling
        # Compensate part of any linear filtering, and then short-term changes of gain.
        is_active = target.sum(-1, keepdim=True) > 1e6
        output_mean = (output * is_active).mean(1, keepdim=True) + 1e3
        target_mean = (target * is_active).mean(1, keepdim=True) + 1e3
        target = target * (output_mean / target_mean).clamp(0.01, 100) ** 0.6
        gain = self.compute_audible_power(target) / self.compute_audible_power(output)
        output = output * (0.8 * gain + 0.2 * torch.cat([gain[:, :1], gain[:, :-1]], 1)).clamp(3e-4, 5)

        output_loudness = self.compute_loudness(output)
        target_loudness = self.compute_loudness(target)
        masking = 0.25 * torch.minimum(output_loudness, target_loudness)
        difference = F.relu((output_loudness - target_loudness).abs() - masking) * self.band_width
        ratio = ((output + 50) / (target + 50)) ** 1.2
        frame_weight = ((target.sum(-1) + 1e5) / 1e7) ** -0.04
        symmetric = (difference.square().sum(-1) * self.band_width.sum() + 1e-6).sqrt() * frame_weight
        asymmetric = (difference * ratio.clamp_max(12) * (ratio / 2 - 1).clamp(0, 1)).sum(-1) * frame_weight
        return 0.1 * self.aggregate_frames(symmetric) + 0.0309 * self.aggregate_frames(asymmetric)
