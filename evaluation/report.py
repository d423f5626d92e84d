"""Markdown tables and figures."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import signal

from .gstreamer import Samples


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print("|" + "---|" * len(names), flush=True)


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def draw_spectrograms(path: Path, rows: Sequence[Sequence[tuple[str, Samples]]], rate: int) -> None:
    """A grid of titled spectrograms. Each row shares one scale of 70 dB."""
    figure = Figure((4.4 * len(rows[0]), 2.2 * len(rows)), layout="constrained")
    stft = signal.ShortTimeFFT(signal.get_window("hann", rate // 32), rate // 128, rate)
    for axes, clips in zip(figure.subplots(len(rows), len(rows[0]), squeeze=False), rows, strict=True):
        levels = [10 * np.log10(stft.spectrogram(samples) + 1e-12) for _, samples in clips]
        max_db = max(level.max() for level in levels)
        for axis, (title, samples), level in zip(axes, clips, levels, strict=True):
            extent = (0, len(samples) / rate, 0, rate / 2000)
            axis.imshow(level, "magma", origin="lower", aspect="auto", extent=extent, vmin=max_db - 70, vmax=max_db)
            axis.set_title(title, fontsize=9)
    figure.supxlabel("Seconds")
    figure.supylabel("kHz")
    figure.savefig(path, dpi=80)
