"""The network of `method=neural-light`: a linear layer and residual GRUs that estimate a real gain for 96 bands."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from wienerdenoise._native import training as native

from ..stft import BIN_COUNT, HISTORY_FRAMES, Framing
from .native_features import compute_native_features
from .network import Network, NetworkOutput

BAND_WIDTHS = native.get_band_gru_band_widths()
BAND_COUNT = len(BAND_WIDTHS)
FEATURE_COUNT = 2 * BAND_COUNT
TAP_COUNT = 5


def sum_adjacent_bands(bands: Tensor) -> Tensor:
    padded = F.pad(bands, (1, 1))
    return padded[..., :-2] + padded[..., 2:]


class BandGruNetwork(Network):
    method = "neural-light"
    has_conditions = False
    band_of_bin: Tensor

    def __init__(self, hidden_size: int = 160, gru_count: int = 2) -> None:
        super().__init__()
        self.hidden_size = hidden_size
        self.input = nn.Linear(FEATURE_COUNT, hidden_size)
        self.grus = nn.ModuleList(nn.GRU(hidden_size, hidden_size, batch_first=True) for _ in range(gru_count))
        self.head = nn.Linear(hidden_size, 3 * BAND_COUNT + 1)
        self.head.weight.data *= 0.3
        self.taps = nn.Parameter(torch.zeros(TAP_COUNT, BAND_COUNT))
        # Bins above the bands follow the last band.
        band_ends = torch.tensor(BAND_WIDTHS).cumsum(0)[:-1]
        self.register_buffer(
            "band_of_bin", torch.bucketize(torch.arange(BIN_COUNT), band_ends, right=True), persistent=False
        )

    def create_state(self, batch_size: int) -> Tensor:
        """Each GRU's hidden state, then the previous frame's features."""
        return self.taps.new_zeros(1, batch_size, len(self.grus) * self.hidden_size + FEATURE_COUNT)

    def compute_features(self, spectra: Tensor, framing: Framing) -> Tensor:
        return compute_native_features(native.compute_band_gru_features, spectra, framing)

    def forward(self, features: Tensor, conditions: Tensor, state: Tensor) -> NetworkOutput:
        features = features.float()
        *hidden_states, last_features = state.split([self.hidden_size] * len(self.grus) + [FEATURE_COUNT], -1)
        x = F.relu(self.input(features))
        for index, gru in enumerate(self.grus):
            hidden, hidden_states[index] = gru(x, hidden_states[index].to(x.dtype).contiguous())
            x = x + hidden
        base, snr_weight, contrast_weight, voice_logit = self.head(x).float().split(BAND_COUNT, -1)

        # The GRUs are too narrow to represent every harmonic, so they weight each band's own features.
        power, snr = features.chunk(2, -1)
        previous_power, previous_snr = torch.cat([last_features.transpose(0, 1), features[:, :-1]], 1).chunk(2, -1)
        contrast = 2 * power - sum_adjacent_bands(power)
        previous_contrast = 2 * previous_power - sum_adjacent_bands(previous_power)
        log_snr = 2 * base + (1 + snr_weight) * snr + (0.5 + contrast_weight) * (contrast + 0.5 * previous_contrast)
        tap_inputs = torch.stack([power, previous_power, previous_snr, previous_contrast, sum_adjacent_bands(snr)], -2)
        log_snr = log_snr + (self.taps * tap_inputs).sum(-2)
        return NetworkOutput((log_snr,), voice_logit[..., 0], torch.cat([*hidden_states, features[None, :, -1]], -1))

    def apply_filter(self, spectra: Tensor, framing: Framing, parameters: tuple[Tensor, ...]) -> Tensor:
        return spectra[:, HISTORY_FRAMES:] * torch.sigmoid(parameters[0])[..., self.band_of_bin, None]
