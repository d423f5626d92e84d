"""Reading, resampling and joining mono samples."""

from pathlib import Path

import numpy as np
import soundfile
import soxr

from .gstreamer import Samples


def resample(samples: Samples, from_rate: int, to_rate: int) -> Samples:
    return samples if from_rate == to_rate else np.asarray(soxr.resample(samples, from_rate, to_rate), np.float32)


def read_mono(path: Path, rate: int) -> Samples:
    samples, file_rate = soundfile.read(path, dtype="float32", always_2d=True)
    return resample(samples.mean(axis=1), file_rate, rate)


def join_clips(clips: list[Samples], max_length: int) -> list[Samples]:
    """Concatenates consecutive clips up to `max_length` samples, for models that take windows of one length."""
    groups: list[list[Samples]] = [[]]
    for clip in clips:
        if groups[-1] and sum(map(len, groups[-1])) + len(clip) > max_length:
            groups.append([])
        groups[-1].append(clip)
    return [np.concatenate(group) for group in groups]
