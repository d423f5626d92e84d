"""Write full-band test sets for `compare`, from speech and noise that training has not used."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from numpy.random import Generator
from scipy import signal

from .audio import read_mono
from .gstreamer import Samples
from .room import simulate_rirs

RATE = 48_000
CLIP_LENGTH = 10 * RATE
SPEECH_RMS = 0.05


class Mixture(NamedTuple):
    clean: np.ndarray
    noisy: np.ndarray


class Sources(NamedTuple):
    """Excerpts of unit RMS."""

    speech: np.ndarray
    other_speech: np.ndarray
    noise: np.ndarray


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--speech", type=Path, nargs="+", required=True, metavar="FILE", help="one file per talker")
    parser.add_argument("--noise", type=Path, nargs="+", required=True, metavar="FILE")
    parser.add_argument("--count", type=int, default=30, help="clips per set; default: %(default)s")
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIRECTORY", help="must not exist")


def _scale_to_level(samples: np.ndarray, reference: np.ndarray, db: float) -> np.ndarray:
    return np.asarray(samples * reference.std() / samples.std() * 10 ** (db / 20))


def _convolve(samples: np.ndarray, rir: np.ndarray) -> np.ndarray:
    return np.asarray(signal.fftconvolve(samples, rir)[: len(samples)])


def _mix_everyday_noise(rng: Generator, sources: Sources) -> Mixture:
    return Mixture(sources.speech, sources.speech + _scale_to_level(sources.noise, sources.speech, -rng.uniform(0, 15)))


def _mix_loud_noise(_rng: Generator, sources: Sources) -> Mixture:
    return Mixture(sources.speech, sources.speech + _scale_to_level(sources.noise, sources.speech, 5))


def _mix_reverberation(rng: Generator, sources: Sources) -> Mixture:
    """The reference is the direct sound. The SNR is 25 dB."""
    (rir,) = simulate_rirs(rng, rng.uniform(0.35, 0.8), [rng.uniform(0.5, 2)], RATE)
    reverberant = _convolve(sources.speech, rir.full)
    return Mixture(
        _convolve(sources.speech, rir.direct), reverberant + _scale_to_level(sources.noise, reverberant, -25)
    )


def _mix_distant_talker(rng: Generator, sources: Sources) -> Mixture:
    """A talker at 0.2 m, who pauses for two seconds, and one at 3 m and 15 dB quieter. The SNR is 35 dB."""
    near_rir, far_rir = simulate_rirs(rng, rng.uniform(0.3, 0.6), [0.2, 3], RATE)
    time_s = np.arange(CLIP_LENGTH) / RATE
    near = _convolve(sources.speech * np.clip((np.abs(time_s - 6) - 1) / 0.05, 0, 1), near_rir.full)
    far = _scale_to_level(_convolve(sources.other_speech, far_rir.full), near, -15)
    return Mixture(near, near + far + _scale_to_level(sources.noise, near, -35))


SETS: dict[str, Callable[[Generator, Sources], Mixture]] = {
    "everyday-noise": _mix_everyday_noise,
    "loud-noise": _mix_loud_noise,
    "reverberation": _mix_reverberation,
    "distant-talker": _mix_distant_talker,
}


def _cut_excerpt(rng: Generator, samples: Samples) -> np.ndarray:
    excerpt = np.resize(np.roll(samples, -rng.integers(len(samples))), CLIP_LENGTH)
    return np.asarray(excerpt / excerpt.std())


def run(args: argparse.Namespace) -> None:
    talkers = [read_mono(path, RATE) for path in args.speech]
    noises = [read_mono(path, RATE) for path in args.noise]
    rng = np.random.default_rng(args.seed)
    for set_name, mix in SETS.items():
        for kind in Mixture._fields:
            (args.output / set_name / kind).mkdir(parents=True)
        for index in range(args.count):
            recordings = talkers[index % len(talkers)], talkers[(index + 1) % len(talkers)], noises[index % len(noises)]
            mixture = mix(rng, Sources(*(_cut_excerpt(rng, samples) for samples in recordings)))
            gain = min(SPEECH_RMS / mixture.clean.std(), 0.99 / np.abs(mixture.noisy).max())
            name = f"{index:03}-{args.noise[index % len(noises)].stem}.wav"
            for kind, samples in mixture._asdict().items():
                soundfile.write(args.output / set_name / kind / name, samples * gain, RATE, "FLOAT")
