"""Loads recordings at the training rate, from plain directories or from manifests."""

import csv
import fnmatch
import math
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import soundfile
import soxr
import torch
from torch import Tensor

from ..stft import SAMPLE_RATE

AUDIO_SUFFIXES = {".aiff", ".flac", ".mp3", ".ogg", ".opus", ".wav"}
RIR_LENGTH = 48_000
RIR_PEAK_INDEX = 32
ENERGY_FRAME_SIZE = 1600
PAUSE_COUNT = 64
FULLBAND_MIN_HZ = 12_000
FULLBAND_SPEECH_WEIGHT = 2
# Speech is read at up to 1.5 times its speed, with 32-bit sample indices.
MAX_CLIP_SAMPLES = 3600 * SAMPLE_RATE


@dataclass(frozen=True)
class Excerpt:
    """A part of an audio file."""

    path: Path
    kind: str  # speech, noise, music or rir
    start_s: float = 0
    duration_s: float | None = None
    weight: float = 1


@dataclass
class Clip:
    samples: Tensor  # float16, unit RMS
    bandwidth_hz: float
    weight: float
    pause_offsets: Tensor  # PAUSE_COUNT offsets of low-energy frames, where an utterance may start


@dataclass
class Corpus:
    speech: list[Clip] = field(default_factory=list)
    noise: list[Clip] = field(default_factory=list)
    music: list[Clip] = field(default_factory=list)
    rir: list[Tensor] = field(default_factory=list)


def measure_bandwidth(frames: np.ndarray) -> float:
    """The highest frequency at which the mean spectrum is within 62 dB of its peak."""
    frames = frames[:: len(frames) // 200 + 1]
    power = np.square(np.abs(np.fft.rfft(frames * np.hanning(frames.shape[1])))).mean(0)
    return float(np.flatnonzero(power >= power.max() * 10**-6.2)[-1] * SAMPLE_RATE / frames.shape[1])


def create_clip(samples: np.ndarray, weight: float = 1) -> Clip:
    """The sampling weight grows with the root of the duration, which favors variety over long recordings."""
    samples = np.pad(samples, (0, max(0, 2 * ENERGY_FRAME_SIZE - len(samples)))) / (samples.std() + 1e-9)
    frames = samples[: len(samples) // ENERGY_FRAME_SIZE * ENERGY_FRAME_SIZE].reshape(-1, ENERGY_FRAME_SIZE)
    energy = np.square(frames).mean(1)
    pauses = np.flatnonzero(energy <= np.quantile(energy, 0.12))
    offsets = pauses[np.linspace(0, len(pauses) - 1, PAUSE_COUNT).astype(int)] * ENERGY_FRAME_SIZE
    return Clip(
        samples=torch.from_numpy(samples).half(),
        bandwidth_hz=measure_bandwidth(frames),
        weight=weight * math.sqrt(len(samples) / SAMPLE_RATE),
        pause_offsets=torch.from_numpy(offsets),
    )


def align_rir(samples: np.ndarray) -> Tensor:
    """Puts the direct path at RIR_PEAK_INDEX, and fades the measurement's noise floor out."""
    peak_index = int(np.argmax(np.abs(samples) > 0.5 * np.abs(samples).max()))
    rir = np.pad(samples, (RIR_PEAK_INDEX, RIR_LENGTH))[peak_index : peak_index + RIR_LENGTH]
    return torch.from_numpy(rir * np.linspace(1, 0, RIR_LENGTH) / np.linalg.norm(rir)).float()


def list_directory(directory: Path, kind: str) -> list[Excerpt]:
    paths = sorted(path for path in directory.rglob("*") if path.suffix.lower() in AUDIO_SUFFIXES)
    if not paths:
        raise ValueError(f"no audio files in {directory}")
    return [Excerpt(path, kind) for path in paths]


def read_manifest(path: Path) -> list[Excerpt]:
    """Columns: `file`, whose first component is the kind; `seconds`; and optionally `start` and `weight`."""
    with open(path, encoding="utf-8-sig", newline="") as manifest:
        rows = csv.DictReader(manifest, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [
            Excerpt(
                path=path.parent / row["file"],
                kind=row["file"].split("/")[0],
                start_s=float(row.get("start", 0)),
                duration_s=float(row["seconds"]),
                weight=float(row.get("weight", 1)),
            )
            for row in rows
        ]


def remove_held_out(excerpts: Sequence[Excerpt], patterns: Sequence[str]) -> list[Excerpt]:
    return [excerpt for excerpt in excerpts if not any(fnmatch.fnmatch(excerpt.path.name, glob) for glob in patterns)]


def _load_file(path: Path, excerpts: list[Excerpt]) -> Corpus:
    channels, sample_rate = soundfile.read(path, dtype="float32", always_2d=True)
    file_samples = soxr.resample(channels[:, 0], sample_rate, SAMPLE_RATE)
    if not file_samples.any() or not np.isfinite(file_samples).all():
        raise ValueError(f"{path} contains only silence, or samples that are not finite")
    corpus = Corpus()
    for excerpt in excerpts:
        samples = file_samples[round(excerpt.start_s * SAMPLE_RATE) :]
        if excerpt.duration_s is not None:
            samples = samples[: round(excerpt.duration_s * SAMPLE_RATE)]
        if excerpt.kind == "rir":
            corpus.rir.append(align_rir(samples))
            continue
        for start in range(0, len(samples), MAX_CLIP_SAMPLES):
            clip = create_clip(samples[start : start + MAX_CLIP_SAMPLES], excerpt.weight)
            if excerpt.kind == "speech" and clip.bandwidth_hz > FULLBAND_MIN_HZ:
                clip.weight *= FULLBAND_SPEECH_WEIGHT
            getattr(corpus, excerpt.kind).append(clip)
    return corpus


def merge_corpora(parts: Sequence[Corpus]) -> Corpus:
    return Corpus(**{kind: [item for part in parts for item in getattr(part, kind)] for kind in vars(Corpus())})


def load_corpus(excerpts: Sequence[Excerpt]) -> Corpus:
    excerpts_by_path = defaultdict(list)
    for excerpt in excerpts:
        excerpts_by_path[excerpt.path].append(excerpt)
    with ThreadPoolExecutor() as executor:
        return merge_corpora(list(executor.map(_load_file, excerpts_by_path, excerpts_by_path.values())))
