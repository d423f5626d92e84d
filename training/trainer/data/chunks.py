"""Cuts scenes into the chunks that one optimization step sees."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from ..models.network import Network
from ..stft import BIN_COUNT, BIN_HZ, HISTORY_FRAMES, Framing
from .scenes import Scenes

VOICE_POWER_THRESHOLD = 0.003


class Chunk(NamedTuple):
    features: Tensor
    spectra: Tensor
    noisy: Tensor
    target: Tensor
    is_voice: Tensor
    conditions: Tensor


def split_scenes(scenes: Scenes, network: Network, framing: Framing, chunk_count: int) -> Iterator[Chunk]:
    """Yields `chunk_count` consecutive chunks of a batch of scenes."""
    bin_hz = BIN_HZ * torch.arange(BIN_COUNT, device=scenes.noisy.device)
    spectra = framing.compute_stft(scenes.noisy) * (bin_hz < scenes.nyquist_hz)[:, None, :, None]
    features = network.compute_features(spectra, framing)
    features = features.bfloat16() if features.is_cuda else features
    is_voice = (scenes.target.unflatten(1, (-1, framing.hop_size)).square().mean(-1) > VOICE_POWER_THRESHOLD).float()
    frame_count = features.shape[1] // chunk_count
    for start in range(0, features.shape[1], frame_count):
        end = start + frame_count
        samples = slice(start * framing.hop_size, (end - 1) * framing.hop_size)
        yield Chunk(
            features=features[:, start:end],
            spectra=spectra[:, start : end + HISTORY_FRAMES],
            noisy=scenes.noisy[:, samples],
            target=scenes.target[:, samples],
            is_voice=is_voice[:, start:end],
            conditions=scenes.conditions,
        )
