"""The mixtures on which the non-negative solver's coefficients are fitted and validated."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr
from gmm_solver import Example, Solver

CLIP_SECONDS = 8
SPEECH_RMS = 0.05
MAX_MODEL_NOISE_SECONDS = 10
AUDIO_SUFFIXES = {".flac", ".ogg", ".opus", ".wav"}


@dataclass(frozen=True)
class Condition:
    sample_rate_hz: int
    min_snr_db: float
    max_snr_db: float
    settings: str
    has_custom_model: bool


BUILT_IN_CONDITION = Condition(16_000, 0, 20, "method=gmm", has_custom_model=False)
CUSTOM_CONDITION = Condition(8000, -6, 8, "method=gmm beta=2", has_custom_model=True)
STAGE_COUNTS = [2, 2, 2, 1]
"""Successive examples of a condition cycle through these."""


def list_recordings(directory: Path, min_seconds: float) -> list[Path]:
    paths = [path for path in sorted(directory.rglob("*")) if path.suffix in AUDIO_SUFFIXES]
    paths = [path for path in paths if soundfile.info(path).duration >= min_seconds]
    if not paths:
        raise SystemExit(f"{directory} contains no recording of at least {min_seconds} s")
    return paths


def read_random_excerpt(rng: np.random.Generator, path: Path, max_seconds: float, sample_rate_hz: int) -> np.ndarray:
    info = soundfile.info(path)
    sample_count = min(int(max_seconds * info.samplerate), info.frames)
    start = rng.integers(info.frames - sample_count + 1)
    samples, _ = soundfile.read(path, sample_count, start, dtype="float32", always_2d=True)
    return np.asarray(soxr.resample(samples.mean(axis=1), info.samplerate, sample_rate_hz))


def generate_mixtures(
    rng: np.random.Generator,
    solver: Solver,
    condition: Condition,
    speech_paths: list[Path],
    noise_paths: list[Path],
    count: int,
    output_directory: Path,
) -> list[Example]:
    """A custom model is trained on the noise that precedes the mixture's excerpt."""
    output_directory.mkdir(parents=True)
    rate = condition.sample_rate_hz
    examples = []
    for index in range(count):
        speech = read_random_excerpt(rng, speech_paths[rng.integers(len(speech_paths))], CLIP_SECONDS, rate)
        noise_seconds = CLIP_SECONDS + condition.has_custom_model * MAX_MODEL_NOISE_SECONDS
        noise = read_random_excerpt(rng, noise_paths[rng.integers(len(noise_paths))], noise_seconds, rate)
        mixed_noise = noise[-len(speech) :]
        if not speech.any() or not mixed_noise.any():
            continue
        speech *= SPEECH_RMS / speech.std()
        snr_db = rng.uniform(condition.min_snr_db, condition.max_snr_db)
        noisy = speech + mixed_noise * SPEECH_RMS / mixed_noise.std() * 10 ** (-snr_db / 20)
        noisy_path = output_directory / f"{index}.f32"
        noisy.astype(np.float32).tofile(noisy_path)
        model_path = None
        if condition.has_custom_model:
            model_path = noisy_path.with_suffix(".model")
            solver.train_model(noise[: -len(speech)], rate, model_path)
        settings = f"{condition.settings} stages={STAGE_COUNTS[index % len(STAGE_COUNTS)]}"
        examples.append(Example(speech, noisy_path, rate, settings, model_path))
    return examples


def load_pairs(directory: Path, output_directory: Path) -> list[Example]:
    """Loads `directory`/clean/NAME and `directory`/noisy/NAME as examples for the built-in model."""
    output_directory.mkdir(parents=True)
    rate = BUILT_IN_CONDITION.sample_rate_hz
    examples = []
    for index, clean_path in enumerate(list_recordings(directory / "clean", 0)):
        clean = soxr.resample(*soundfile.read(clean_path, dtype="float32"), rate)
        noisy = soxr.resample(*soundfile.read(directory / "noisy" / clean_path.name, dtype="float32"), rate)
        if clean.shape != noisy.shape or clean.ndim != 1:
            raise SystemExit(f"{clean_path.name}: expected mono files of equal length in {directory}")
        noisy_path = output_directory / f"{index}.f32"
        noisy.tofile(noisy_path)
        examples.append(Example(clean, noisy_path, rate, BUILT_IN_CONDITION.settings, None))
    return examples
