"""Measure the band above 8 kHz, on mixtures of full-band speech and noise."""

import argparse
import itertools
from pathlib import Path

import numpy as np
from scipy import signal

from . import report
from .audio import read_mono
from .gstreamer import Samples, run_element
from .metrics import HIGH_BAND_HZ, PAUSE_THRESHOLD, compute_power_ratio_db

RATE = 48_000
CLIP_LENGTH = 20 * RATE
STFT = signal.ShortTimeFFT(signal.get_window("hann", 960), 480, RATE)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--speech", type=Path, nargs="+", required=True, metavar="FILE")
    parser.add_argument("--noise", type=Path, nargs="+", required=True, metavar="FILE")


def _read_clip(path: Path) -> Samples:
    samples = np.resize(read_mono(path, RATE), CLIP_LENGTH)
    return np.asarray(0.05 * samples / samples.std(), np.float32)


def run(args: argparse.Namespace) -> None:
    report.print_header("SNR, dB", "Attenuation in pauses, dB", "Lowest, dB", "Speech loss, dB", "Highest, dB")
    for snr_db in 5, 10, 20:
        attenuations = []
        losses = []
        for speech, noise in itertools.product(map(_read_clip, args.speech), map(_read_clip, args.noise)):
            noisy = speech + noise * np.float32(10 ** (-snr_db / 20))
            spectra = [STFT.stft(samples) for samples in (speech, noisy, run_element("wienerdenoise", noisy, RATE))]
            frame_power = np.sum(np.abs(spectra[0]) ** 2, axis=0)
            is_pause = frame_power < PAUSE_THRESHOLD * frame_power.mean()
            reference, before, after = (spectrum[STFT.f > HIGH_BAND_HZ] for spectrum in spectra)
            attenuations.append(compute_power_ratio_db(before[:, is_pause], after[:, is_pause]))
            losses.append(-20 * np.log10(np.vdot(reference, after).real / np.vdot(reference, reference).real))
        cells = np.mean(attenuations), min(attenuations), np.mean(losses), max(losses)
        report.print_row(snr_db, *(f"{cell:.1f}" for cell in cells))
