"""The network of `method=neural`: a causal second stage, with weights shared across 32 sub-bands.

It corrects the estimate of a frozen first stage, which is a network of `method=neural-light`.
Layers over time alternate with layers across frequency. Activations are shaped (sub-band, batch, frame, channel).
"""

import functools

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from wienerdenoise._native import training as native

from ..stft import Framing
from . import dual_path_spectra
from .dual_path_spectra import FILTER_BIN_COUNT
from .gru import run_gru
from .native_features import compute_native_features
from .network import Network, NetworkOutput

FEATURE_COUNT = dual_path_spectra.FEATURE_COUNT + 2  # and the first stage's log SNR and posterior SNR
MAX_FIRST_STAGE_LOG_SNR = 7
SUBBAND_COUNT = 32
BANDS_PER_SUBBAND = 4
CHANNEL_COUNT = 64
BLOCK_COUNT = 3
OUTPUTS_PER_BAND = 12  # correction of the log SNR, voice logit, an unused value, and 9 tap coefficients
CONDITION_COUNT = 2
FULLBAND_CHANNEL_COUNT = 8
FULLBAND_GROUP_COUNT = 4
MIXER_GROUP_COUNT = 4


def normalize_rms(x: Tensor) -> Tensor:
    return (x * torch.rsqrt(x.float().square().mean(-1, keepdim=True) + 1e-4)).to(x.dtype)


def create_recurrent_weight(group_count: int) -> nn.Parameter:
    return nn.Parameter(torch.randn(group_count, 3 * CHANNEL_COUNT, CHANNEL_COUNT) * 0.5 / CHANNEL_COUNT**0.5)


def create_gate_projection(input_count: int, group_count: int, max_update_bias: float) -> nn.Linear:
    """The update gates' biases start with a spread of time constants."""
    projection = nn.Linear(input_count, group_count * 3 * CHANNEL_COUNT)
    projection.bias.data.view(group_count, 3, CHANNEL_COUNT)[:, 1] = torch.linspace(-2, max_update_bias, CHANNEL_COUNT)
    return projection


class TimeGru(nn.Module):
    """One GRU for each sub-band, with shared weights."""

    def __init__(self) -> None:
        super().__init__()
        self.input = create_gate_projection(CHANNEL_COUNT, 1, max_update_bias=3)
        self.recurrent_weight = create_recurrent_weight(1)
        self.output_scale = nn.Parameter(torch.ones(CHANNEL_COUNT))

    def forward(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        hidden = run_gru(self.input(x).flatten(0, 1), self.recurrent_weight, state.flatten(0, 1)).view(x.shape)
        return hidden * self.output_scale.to(hidden.dtype), hidden[:, :, -1]


class FullbandGru(nn.Module):
    """One GRU over all sub-bands, with dense input weights and block-diagonal recurrent weights."""

    def __init__(self) -> None:
        super().__init__()
        size = SUBBAND_COUNT * FULLBAND_CHANNEL_COUNT
        self.compress = nn.Linear(CHANNEL_COUNT, FULLBAND_CHANNEL_COUNT)
        self.input = create_gate_projection(size, FULLBAND_GROUP_COUNT, max_update_bias=5)
        self.recurrent_weight = create_recurrent_weight(FULLBAND_GROUP_COUNT)
        self.output = nn.Linear(FULLBAND_GROUP_COUNT * CHANNEL_COUNT, size)
        self.expand = nn.Linear(FULLBAND_CHANNEL_COUNT, CHANNEL_COUNT, bias=False)

    def forward(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        inputs = self.input(normalize_rms(self.compress(x).permute(1, 2, 0, 3).flatten(2)))
        inputs = inputs.unflatten(2, (FULLBAND_GROUP_COUNT, -1)).permute(2, 0, 1, 3).flatten(0, 1)
        hidden = run_gru(inputs, self.recurrent_weight, state.flatten(0, 1)).unflatten(0, state.shape[:2])
        outputs = self.output(hidden.permute(1, 2, 0, 3).flatten(2)).unflatten(2, (SUBBAND_COUNT, -1))
        return self.expand(outputs.permute(2, 0, 1, 3)), hidden[:, :, -1]


class FrequencyMixer(nn.Module):
    """A gated MLP whose value path is mixed across sub-bands by one learned matrix per channel group."""

    def __init__(self) -> None:
        super().__init__()
        self.input = nn.Linear(CHANNEL_COUNT, 2 * CHANNEL_COUNT)  # gates, then values
        self.output = nn.Linear(CHANNEL_COUNT, CHANNEL_COUNT, bias=False)
        self.input.bias.data[:CHANNEL_COUNT] = 0.5
        # The groups start as the identity, the sub-band below, the sub-band above and a wide average.
        offset = torch.arange(SUBBAND_COUNT)[:, None] - torch.arange(SUBBAND_COUNT)
        kernels = torch.stack(
            [(offset == 0).float(), *(torch.exp(-(x**2)) for x in (offset - 1, offset + 1, offset / 8))]
        )
        self.mixing = nn.Parameter(kernels / kernels.sum(-1, keepdim=True).clamp_min(1))

    def forward(self, x: Tensor) -> Tensor:
        gate, value = self.input(x).chunk(2, -1)
        grouped = value.unflatten(3, (MIXER_GROUP_COUNT, -1)).permute(3, 1, 0, 2, 4).flatten(3)
        mixed = (self.mixing[:, None].expand(-1, x.shape[1], -1, -1) @ grouped).unflatten(3, (x.shape[2], -1))
        return self.output(F.silu(gate) * mixed.permute(2, 1, 3, 0, 4).flatten(3))


class DualPathNetwork(Network):
    method = "neural"
    has_conditions = True

    def __init__(self, first_stage_model: bytes) -> None:
        """`first_stage_model` is a model file of the small network."""
        super().__init__()
        self.first_stage_model = first_stage_model
        self.embedding = nn.Linear(2 * BANDS_PER_SUBBAND * FEATURE_COUNT, CHANNEL_COUNT, bias=False)
        self.position_bias = nn.Parameter(0.1 * torch.randn(SUBBAND_COUNT, CHANNEL_COUNT))
        self.convolution = nn.Linear(3 * CHANNEL_COUNT, CHANNEL_COUNT)
        self.condition_bias = nn.Parameter(0.05 * torch.randn(BLOCK_COUNT, CONDITION_COUNT, CHANNEL_COUNT))
        self.time_grus = nn.ModuleList(TimeGru() for _ in range(BLOCK_COUNT))
        self.mixers = nn.ModuleList(FrequencyMixer() for _ in range(BLOCK_COUNT))
        self.fullband_gru = FullbandGru()
        self.decoder = nn.Linear(2 * CHANNEL_COUNT, 2 * CHANNEL_COUNT)
        self.head = nn.Linear(CHANNEL_COUNT, OUTPUTS_PER_BAND * BANDS_PER_SUBBAND)
        self.head.weight.data *= 0.1
        nn.init.zeros_(self.head.bias)

    def create_state(self, batch_size: int) -> Tensor:
        return self.head.weight.new_zeros(BLOCK_COUNT * SUBBAND_COUNT + FULLBAND_GROUP_COUNT, batch_size, CHANNEL_COUNT)

    def compute_features(self, spectra: Tensor, framing: Framing) -> Tensor:
        run_first_stage = functools.partial(native.run_first_stage, self.first_stage_model)
        log_snr, posterior_snr = compute_native_features(run_first_stage, spectra, framing).chunk(2, -1)
        first_stage_features = torch.stack([log_snr / MAX_FIRST_STAGE_LOG_SNR, posterior_snr], -1)
        return torch.cat([dual_path_spectra.compute_features(spectra, framing), first_stage_features], -1)

    def encode_features(self, features: Tensor) -> Tensor:
        """Each sub-band reads its own four bands and two on each side, and then its two neighbors' embeddings."""
        groups = F.pad(features, (0, 0, 2, 2)).unflatten(2, (SUBBAND_COUNT + 1, -1)).flatten(3).permute(2, 0, 1, 3)
        encoded = self.embedding(torch.cat([groups[:-1], groups[1:]], -1))
        encoded = F.silu(encoded + self.position_bias[:, None, None].to(encoded.dtype))
        padded = F.pad(encoded, (0, 0, 0, 0, 0, 0, 1, 1))
        return encoded + F.silu(self.convolution(torch.cat([padded[:-2], encoded, padded[2:]], -1)))

    def forward(self, features: Tensor, conditions: Tensor, state: Tensor) -> NetworkOutput:
        encoded = self.encode_features(features)
        condition_biases = (conditions[:, None, :, None] * self.condition_bias[:, None, None]).sum(3).to(encoded.dtype)
        states = list(state.split(SUBBAND_COUNT))
        x = encoded
        for index in range(BLOCK_COUNT):
            x = x + condition_biases[index]
            update, states[index] = self.time_grus[index](normalize_rms(x), states[index])
            x = x + update
            x = x + self.mixers[index](normalize_rms(x))
            if index == 0:
                update, states[-1] = self.fullband_gru(normalize_rms(x), states[-1])
                x = x + update

        gate, value = self.decoder(torch.cat([normalize_rms(x), encoded], -1)).chunk(2, -1)
        outputs = self.head(F.silu(gate) * value).permute(1, 2, 0, 3)
        outputs = outputs.unflatten(3, (BANDS_PER_SUBBAND, -1)).flatten(2, 3).float()
        log_snr = MAX_FIRST_STAGE_LOG_SNR * features[..., -2].float() + 2 * outputs[..., 0]
        voice_logit = 4 * outputs[:, :, :FILTER_BIN_COUNT, 1].mean(-1)
        taps = torch.tanh(0.5 * outputs[:, :, :FILTER_BIN_COUNT, 3:])
        return NetworkOutput((log_snr, taps), voice_logit, torch.cat(states).float())

    def apply_filter(self, spectra: Tensor, framing: Framing, parameters: tuple[Tensor, ...]) -> Tensor:
        return dual_path_spectra.apply_filter(spectra, framing.hop_rotation, *parameters)
