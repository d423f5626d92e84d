"""The product's STFT at the training rate.

Spectra are real tensors shaped (batch, frame, bin, 2), with 50 Hz bins from 0 to 16 kHz.
"""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

SAMPLE_RATE = 32_000
FFT_SIZE = 640
BIN_COUNT = 320
BIN_HZ = SAMPLE_RATE // FFT_SIZE
HISTORY_FRAMES = 2


@torch.library.custom_op("wienerdenoise::rfft", mutates_args=())
def compute_rfft(frames: Tensor) -> Tensor:
    """An unnormalized FFT with a real-valued result, since torch.compile does not fuse complex tensors."""
    return torch.view_as_real(torch.fft.rfft(frames)).contiguous()


@torch.library.custom_op("wienerdenoise::irfft", mutates_args=())
def compute_irfft(spectra: Tensor) -> Tensor:
    return torch.fft.irfft(torch.view_as_complex(spectra.contiguous()), norm="forward").contiguous()


def _get_bin_multiplicity(spectra: Tensor) -> Tensor:
    """The number of times that each bin occurs in the two-sided spectrum."""
    index = torch.arange(spectra.shape[-2], device=spectra.device)
    return 2 - (index % (len(index) - 1) == 0).float()[:, None]


def _compute_rfft_gradient(_context: object, gradient: Tensor) -> Tensor:
    return compute_irfft(gradient / _get_bin_multiplicity(gradient))


def _compute_irfft_gradient(_context: object, gradient: Tensor) -> Tensor:
    spectra = compute_rfft(gradient)
    return spectra * _get_bin_multiplicity(spectra)


compute_rfft.register_fake(lambda frames: frames.new_empty(*frames.shape[:-1], frames.shape[-1] // 2 + 1, 2))
compute_irfft.register_fake(lambda spectra: spectra.new_empty(*spectra.shape[:-2], 2 * spectra.shape[-2] - 2))
compute_rfft.register_autograd(_compute_rfft_gradient)
compute_irfft.register_autograd(_compute_irfft_gradient)


@dataclass(frozen=True)
class Framing:
    """The window pair of the DSP crate's `Framing::for_rate`."""

    analysis_window: Tensor
    synthesis_window: Tensor
    hop_size: int
    hop_rotation: Tensor  # (bin, 2): the phase advance of each bin's center frequency over one hop

    @staticmethod
    def create(low_latency: bool, device: str) -> "Framing":
        hop_size = SAMPLE_RATE // 250 if low_latency else FFT_SIZE // 2

        def create_sine_ramp(length: int) -> Tensor:
            return torch.sin(math.pi / 2 * (torch.arange(length, device=device) + 0.5) / length)

        hop_ramp = create_sine_ramp(hop_size)
        analysis = torch.cat([create_sine_ramp(FFT_SIZE - hop_size), hop_ramp.flip(0)])
        analysis = analysis / analysis.norm()
        synthesis = torch.cat([hop_ramp, hop_ramp.flip(0)]) ** 2 / analysis[-2 * hop_size :]
        angle = 2 * math.pi / FFT_SIZE * (torch.arange(BIN_COUNT, device=device) * hop_size % FFT_SIZE)
        return Framing(analysis, synthesis, hop_size, torch.stack([angle.cos(), angle.sin()], -1))

    @property
    def is_low_latency(self) -> bool:
        return self.hop_size != FFT_SIZE // 2

    def compute_stft(self, samples: Tensor) -> Tensor:
        """Frame HISTORY_FRAMES + i ends at sample (i + 1) * hop_size. Earlier frames are zero."""
        padded = F.pad(samples, (FFT_SIZE + (HISTORY_FRAMES - 1) * self.hop_size, 0))
        frames = padded.unfold(-1, FFT_SIZE, self.hop_size) * self.analysis_window
        return compute_rfft(frames)[:, :, :BIN_COUNT]

    def compute_istft(self, spectra: Tensor) -> Tensor:
        """Returns (frame count - 1) * hop_size samples, starting at the first frame's last hop."""
        frames = compute_irfft(F.pad(spectra, (0, 0, 0, 1))) / FFT_SIZE
        first_half, second_half = (frames[..., -2 * self.hop_size :] * self.synthesis_window).chunk(2, -1)
        return (first_half[:, 1:] + second_half[:, :-1]).flatten(1)
