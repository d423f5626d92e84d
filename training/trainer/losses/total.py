"""The loss, computed after resynthesis on signals whose active speech has unit power."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..stft import SAMPLE_RATE, compute_rfft
from . import perceptual

SHORT_FFT_SIZE = 384
RESOLUTION_WEIGHTS = {perceptual.FFT_SIZE: 0.5, SHORT_FFT_SIZE: 0.25, 2048: 0.25}  # by FFT size
COMPRESSION_EXPONENT = 0.3
MIN_SPEECH_POWER = 0.002
MIN_SPEECH_GAIN = 0.8
ONSET_WEIGHT = 4
ONSET_CONTEXT_FRAMES = 33  # 200 ms


class LossWeights(NamedTuple):
    magnitude: float = 0.7  # error of compressed magnitudes
    complex: float = 0.3  # error of compressed complex spectra
    magnitude_deficit: float = 0.25  # the magnitude error where the output is too quiet
    error_db: float = 0.004  # waveform error
    high_band_error_db: float = 0.001  # waveform error above 8 kHz
    disturbance: float = 0.06
    speech_attenuation: float = 0.3
    voice: float = 0.01


def compute_spectrogram(samples: Tensor, window: Tensor) -> Tensor:
    """Half-overlapping frames, as (batch, frame, bin, 2)."""
    hop_size = len(window) // 2
    halves = samples[:, : samples.shape[1] // hop_size * hop_size].unflatten(1, (-1, hop_size))
    return compute_rfft(torch.cat([halves[:, :-1], halves[:, 1:]], -1) * window)


def compute_speech_attenuation(output: Tensor, target: Tensor, noisy: Tensor) -> Tensor:
    """Penalizes a gain under MIN_SPEECH_GAIN in the bins where speech is well above the noise.

    The arguments are spectrograms. Word onsets weigh more: they are rare and resemble noise, but a word needs its
    first consonant.
    """
    speech_power = target.square().sum(-1)
    noise_power = (noisy - target).square().sum(-1)
    is_clear = speech_power > 3 * noise_power
    clear_power = (speech_power * is_clear).mean(-1)
    gain = ((output * target).sum(-1) * is_clear).mean(-1) / (clear_power + 1e-6)

    frame_power = speech_power.mean(-1)
    is_speech = (frame_power > MIN_SPEECH_POWER).float()
    is_audible = (clear_power > 0.5 * frame_power) & (frame_power > 0.3 * noise_power.mean(-1))
    context = F.pad(is_speech, (ONSET_CONTEXT_FRAMES - 1, 0), value=1).unfold(1, ONSET_CONTEXT_FRAMES, 1)
    frame_weight = torch.where(context.mean(-1) < 0.25, ONSET_WEIGHT, 1)
    return (frame_weight * is_speech * is_audible * F.relu(MIN_SPEECH_GAIN - gain).square()).mean()


class Loss(nn.Module):
    weights: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.disturbance = perceptual.LoudnessDisturbance()
        self.register_buffer("weights", torch.tensor(LossWeights()))
        for size in RESOLUTION_WEIGHTS:
            window = torch.hann_window(size)
            # The factor 0.5 gives the spectral density that the same signal has at 16 kHz.
            self.register_buffer(f"window_{size}", window / window.norm() * 0.5**0.5)
            hz = torch.fft.rfftfreq(size, 1 / SAMPLE_RATE)
            bin_weight = torch.where(hz < 4000, 1.2, torch.where(hz < 8000, 0.8, 0.6))
            self.register_buffer(f"bin_weight_{size}", bin_weight * 4 / size)

    @staticmethod
    def compute_spectral_errors(output: Tensor, target: Tensor, bin_weight: Tensor) -> Tensor:
        """Returns (batch, 3): the first three terms of LossWeights."""
        output_power = output.square().sum(-1) + 1e-8
        target_power = target.square().sum(-1) + 1e-8
        output_magnitude = output_power ** (COMPRESSION_EXPONENT / 2)
        target_magnitude = target_power ** (COMPRESSION_EXPONENT / 2)
        magnitude_error = output_magnitude - target_magnitude
        compressed_output = output * (output_magnitude * output_power.rsqrt())[..., None]
        compressed_target = target * (target_magnitude * target_power.rsqrt())[..., None]
        complex_error = (compressed_output - compressed_target).square().sum(-1)
        errors = magnitude_error.square(), complex_error, F.relu(-magnitude_error).square()
        return torch.stack([(error * bin_weight).sum(-1).mean(-1) for error in errors], -1)

    def forward(self, output: Tensor, target: Tensor, noisy: Tensor, voice_loss: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the loss, and its unweighted terms in the order of LossWeights."""
        windows = {size: self.get_buffer(f"window_{size}") for size in RESOLUTION_WEIGHTS}
        outputs = {size: compute_spectrogram(output, window) for size, window in windows.items()}
        targets = {size: compute_spectrogram(target, window) for size, window in windows.items()}
        spectral = output.new_zeros(len(output), 3)
        for size, weight in RESOLUTION_WEIGHTS.items():
            errors = self.compute_spectral_errors(outputs[size], targets[size], self.get_buffer(f"bin_weight_{size}"))
            spectral = spectral + weight * errors

        noisy_spectra = compute_spectrogram(noisy, windows[SHORT_FFT_SIZE])
        speech_attenuation = compute_speech_attenuation(outputs[SHORT_FFT_SIZE], targets[SHORT_FFT_SIZE], noisy_spectra)
        output_spectra = outputs[perceptual.FFT_SIZE]
        target_spectra = targets[perceptual.FFT_SIZE]
        disturbance = self.disturbance(output_spectra.square().sum(-1), target_spectra.square().sum(-1))
        high_band_error = (output_spectra - target_spectra)[:, :, perceptual.BIN_COUNT :].square().sum(-1)
        other_terms = torch.stack(
            [
                10 * torch.log10((output - target).square().mean(-1) + 2e-4).mean(),
                10 * torch.log10(high_band_error.mean((1, 2)) + 1e-5).mean(),
                disturbance.mean(),
                speech_attenuation,
                voice_loss,
            ]
        )
        # The root per example keeps the noisiest examples from dominating the gradient.
        total = ((spectral * self.weights[:3]).sum(-1) + 1e-3).sqrt().mean() + (other_terms * self.weights[3:]).sum()
        return total, torch.cat([spectral.mean(0), other_terms]).detach()
