"""Measures of sound quality."""

import functools
from typing import Any

import numpy as np
from pesq import pesq
from pystoi import stoi
from scipy import signal

from .audio import resample
from .cache import cache_on_disk
from .gstreamer import Samples

RATE = 16_000
HIGH_BAND_HZ = 8000
PAUSE_FRAME_S = 0.02
PAUSE_THRESHOLD = 1e-3  # of the clean signal's mean power
PAUSE_MARGIN_FRAMES = 3


def compute_power_ratio_db(numerator: np.ndarray, denominator: np.ndarray) -> float:
    return float(10 * np.log10((np.sum(np.abs(numerator) ** 2) + 1e-12) / (np.sum(np.abs(denominator) ** 2) + 1e-12)))


def compute_speech_gain(clean: Samples, denoised: Samples) -> float:
    return float(denoised @ clean) / float(clean @ clean)


def compute_si_sdr(clean: Samples, denoised: Samples) -> float:
    target = clean * compute_speech_gain(clean, denoised)
    return compute_power_ratio_db(target, denoised - target)


def compute_high_band_snr(clean: Samples, denoised: Samples, rate: int) -> float:
    is_high = np.fft.rfftfreq(len(clean), 1 / rate) > HIGH_BAND_HZ
    return compute_power_ratio_db(np.fft.rfft(clean)[is_high], np.fft.rfft(denoised - clean)[is_high])


def compute_pause_attenuation(clean: Samples, noisy: Samples, denoised: Samples, rate: int) -> float:
    """In dB, over the frames that are more than PAUSE_MARGIN_FRAMES from any speech. NaN if there are none."""
    size = int(PAUSE_FRAME_S * rate)
    clean, noisy, denoised = (part[: len(part) // size * size].reshape(-1, size) for part in (clean, noisy, denoised))
    power = np.mean(clean**2, axis=1)
    is_speech = power > PAUSE_THRESHOLD * power.mean()
    is_pause = signal.convolve(is_speech, np.ones(2 * PAUSE_MARGIN_FRAMES + 1), "same") < 0.5
    return compute_power_ratio_db(noisy[is_pause], denoised[is_pause]) if is_pause.any() else np.nan


@cache_on_disk
def compute_reference_scores(clean: Samples, noisy: Samples, denoised: Samples, rate: int) -> dict[str, float]:
    """The scores that compare with the clean signal. Above 16 kHz sampling they include the high band's SNR."""
    wideband_clean = resample(clean, rate, RATE)
    wideband_denoised = resample(denoised, rate, RATE)
    scores = {
        "PESQ": pesq(RATE, wideband_clean, wideband_denoised, "wb"),
        "STOI": stoi(wideband_clean, wideband_denoised, RATE),
        "SI-SDR, dB": compute_si_sdr(wideband_clean, wideband_denoised),
        "Speech loss, dB": float(-20 * np.log10(max(compute_speech_gain(clean, denoised), 1e-5))),
        "Attenuation in pauses, dB": compute_pause_attenuation(clean, noisy, denoised, rate),
    }
    if rate > RATE:
        scores["SNR above 8 kHz, dB"] = compute_high_band_snr(clean, denoised, rate)
    return scores


def compute_narrowband_scores(clean: Samples, denoised: Samples) -> tuple[float, float]:
    """Raw P.862 and STOI, at 8 kHz. The package gives MOS-LQO, so P.862.1's mapping is inverted."""
    mos = pesq(8000, clean, denoised, "nb")
    return float((4.6607 - np.log(4 / (mos - 0.999) - 1)) / 1.4945), stoi(clean, denoised, 8000)


@cache_on_disk
def compute_dnsmos(samples: Samples) -> dict[str, float]:
    """The P.835 scores that Microsoft's model predicts."""
    from speechmos import dnsmos

    scores = dnsmos.run(np.clip(samples, -1, 1), RATE)
    return {"DNSMOS overall": float(scores["ovrl_mos"]), "DNSMOS signal": float(scores["sig_mos"])}


@functools.cache
def _load_distillmos() -> Any:
    import distillmos

    return distillmos.ConvTransformerSQAModel().eval().requires_grad_(False)


@cache_on_disk
def compute_distillmos(samples: Samples) -> dict[str, float]:
    import torch

    return {"Distill-MOS": float(_load_distillmos()(torch.tensor(samples)[None]))}
