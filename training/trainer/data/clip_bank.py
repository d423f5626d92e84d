"""Clips in one flat tensor on the training device, read in batches at any speed."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .corpus import Clip

EXCERPT_LENGTH = 393_216  # a scene and the longest room response; also the FFT size of their convolution
ENVELOPE_HOP = 320
ENVELOPE_LENGTH = EXCERPT_LENGTH // ENVELOPE_HOP + 2
SPEED_DENOMINATOR = 1024
EDGE_FADE_SAMPLES = 96


class WeightedClips(NamedTuple):
    clips: Sequence[Clip]
    fraction: float  # the probability of drawing one of these clips


@torch.compile(dynamic=False)
def _read_resampled(
    samples: Tensor, starts: Tensor, lengths: Tensor, periods: Tensor, offsets: Tensor, steps: Tensor, envelopes: Tensor
) -> Tensor:
    time = torch.arange(EXCERPT_LENGTH, device=samples.device, dtype=torch.int32)
    position = time * steps
    index = (position // SPEED_DENOMINATOR + offsets) % periods
    fraction = (position % SPEED_DENOMINATOR) / SPEED_DENOMINATOR
    # Catmull-Rom interpolation between the middle two of four samples.
    a, b, c, d = (
        samples[starts + torch.minimum((index + shift).clamp_min(0), lengths - 1)].float() for shift in (-1, 0, 1, 2)
    )
    values = b + 0.5 * fraction * (c - a + fraction * (2 * a - 5 * b + 4 * c - d + fraction * (3 * (b - c) + d - a)))
    edge_fade = (torch.minimum(index, lengths - index) / EDGE_FADE_SAMPLES).clamp(0, 1)
    frame = time // ENVELOPE_HOP
    envelope = torch.lerp(envelopes[:, frame], envelopes[:, frame + 1], (time % ENVELOPE_HOP) / ENVELOPE_HOP)
    return values * edge_fade * envelope


class ClipBank:
    def __init__(self, groups: Sequence[WeightedClips], device: str) -> None:
        clips = [clip for group in groups for clip in group.clips]
        group_weights = [torch.tensor([clip.weight for clip in group.clips], dtype=torch.float64) for group in groups]
        weights = torch.cat(
            [part / part.sum() * group.fraction for part, group in zip(group_weights, groups, strict=True)]
        )
        self.cumulative_weights = (weights.cumsum(0) / weights.sum()).float().to(device)
        self.first_group_fraction = float(self.cumulative_weights[len(groups[0].clips) - 1])
        self.samples = torch.cat([clip.samples.to(device) for clip in clips])
        self.lengths = torch.tensor([len(clip.samples) for clip in clips], device=device)
        self.starts = self.lengths.cumsum(0) - self.lengths
        self.bandwidths_hz = torch.tensor([clip.bandwidth_hz for clip in clips], device=device)
        self.pause_offsets = torch.stack([clip.pause_offsets for clip in clips]).to(device)

    def sample_indices(self, count: int, first_group_only: bool = False) -> Tensor:
        """Returns (count, 1) clip indices, drawn by weight."""
        uniform = torch.rand(count, 1, device=self.samples.device)
        if first_group_only:
            uniform *= self.first_group_fraction
        return torch.searchsorted(self.cumulative_weights, uniform).clamp_max(len(self.starts) - 1)

    def read_excerpts(
        self, indices: Tensor, offsets: Tensor, periods: Tensor, speed: Tensor, envelopes: Tensor
    ) -> Tensor:
        """Reads EXCERPT_LENGTH samples of each clip from `offsets`. A clip repeats every `periods` samples."""
        steps = (speed * SPEED_DENOMINATOR).round().int()
        lengths = self.lengths[indices].int()
        return _read_resampled(
            self.samples, self.starts[indices], lengths, periods.int(), offsets.int(), steps, envelopes
        )
