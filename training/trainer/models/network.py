"""The interface that the training loop uses for both networks."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..stft import Framing


class NetworkOutput(NamedTuple):
    filter_parameters: tuple[Tensor, ...]
    voice_logit: Tensor  # (batch, frame)
    state: Tensor  # (row, batch, channel)


class Network(nn.Module, ABC):
    method: str  # the value of the `method` setting that runs this network
    has_conditions: bool  # whether `dereverb` and `isolate-voice` are inputs

    @abstractmethod
    def create_state(self, batch_size: int) -> Tensor:
        """The recurrent state at the start of a stream."""

    @abstractmethod
    def compute_features(self, spectra: Tensor, framing: Framing) -> Tensor:
        """The input for each frame of `spectra` after the history frames, from the start of a stream."""

    @abstractmethod
    def forward(self, features: Tensor, conditions: Tensor, state: Tensor) -> NetworkOutput:
        """`conditions` is (batch, 2): `dereverb` and `isolate-voice`, each 0 or 1."""

    @abstractmethod
    def apply_filter(self, spectra: Tensor, framing: Framing, parameters: tuple[Tensor, ...]) -> Tensor:
        """The filtered spectra, without the history frames."""

    @torch.no_grad()
    def denoise(self, samples: Tensor, framing: Framing, conditions: Tensor) -> Tensor:
        """Denoises (batch, sample) at the training rate, with no delay and no limit on the attenuation."""
        spectra = framing.compute_stft(F.pad(samples, (0, 2 * framing.hop_size)))
        output = self(self.compute_features(spectra, framing), conditions, self.create_state(len(samples)))
        filtered = self.apply_filter(spectra, framing, output.filter_parameters)
        return framing.compute_istft(filtered)[:, : samples.shape[1]]
