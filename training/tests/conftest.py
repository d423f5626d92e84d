"""Recorded speech for the trainer's tests."""

import os
from pathlib import Path

import pytest
import soundfile
import soxr

# Compilation takes minutes, and the tests run a few steps. This must precede the import of torch.
os.environ["TORCH_COMPILE_DISABLE"] = "1"


@pytest.fixture(scope="session")
def speech_directory():
    return Path("/usr/share/pocketsphinx/test/data/librivox")


@pytest.fixture(scope="session")
def models_directory():
    return Path(__file__).parents[2] / "models"


@pytest.fixture(scope="session")
def speech(speech_directory):
    """Three seconds at the training rate."""
    samples, sample_rate = soundfile.read(sorted(speech_directory.glob("*.wav"))[0], dtype="float32")
    return soxr.resample(samples[: 3 * sample_rate], sample_rate, 32_000)
