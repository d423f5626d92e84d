"""Runs the examples of docs/recipes.md and docs/python.md with the debug build."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
import wienerdenoise

ROOT = Path(__file__).resolve().parents[2]
BUILD_DIRECTORY = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "debug"
SAMPLE_RATE = 48_000
PLUGIN_SECTIONS = ["ffmpeg", "SoX", "mpv"]


def read_examples(page):
    """Maps each section's title to its first code block."""
    sections = (ROOT / "docs" / page).read_text().split("\n## ")[1:]
    blocks = {section.partition("\n")[0]: re.search(r"```\w+\n(.*?)```", section, re.DOTALL) for section in sections}
    return {title: block[1] for title, block in blocks.items() if block}


RECIPES = read_examples("recipes.md")
PYTHON_EXAMPLES = read_examples("python.md")


def write_noisy_speech(directory, channel_count):
    """Writes "go forward ten meters" at 15 dB SNR to noisy.wav, and returns the speech and the mixture."""
    recording = np.fromfile("/usr/share/pocketsphinx/test/data/goforward.raw", "<i2") / 32768
    speech = np.pad(soxr.resample(recording, 16_000, SAMPLE_RATE), (SAMPLE_RATE + 123, 0))
    noise = np.resize(soundfile.read("/usr/share/sounds/alsa/Noise.wav")[0], len(speech))
    noise *= speech.std() / noise.std() * 10 ** (-15 / 20)
    noisy = np.stack([speech + np.roll(noise, 7000 * channel) for channel in range(channel_count)], 1)
    soundfile.write(directory / "noisy.wav", noisy, SAMPLE_RATE, "PCM_16")
    return speech[:, None], read_audio(directory / "noisy.wav")


def read_audio(path):
    return soundfile.read(path, dtype="float32", always_2d=True)[0]


def run_example(interpreter, source, directory):
    (directory / "mpv.conf").write_text("ao=pcm\nao-pcm-file=clean.wav\n")
    environment = os.environ | {
        "LADSPA_PATH": str(BUILD_DIRECTORY),
        "PATH": f"{BUILD_DIRECTORY}:{os.environ['PATH']}",
        "MPV_HOME": str(directory),
    }
    result = subprocess.run(
        [*interpreter, "-c", source],
        cwd=directory,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def run_shell_recipe(title, directory):
    run_example(["bash", "-e", "-o", "pipefail"], RECIPES[title], directory)
    return read_audio(directory / "clean.wav")


def measure_snr_db(reference, actual):
    return 10 * np.log10(np.mean(reference**2) / np.mean((reference - actual) ** 2))


def test_every_recipe_has_a_test():
    assert list(RECIPES) == [*PLUGIN_SECTIONS, "Shell pipe", "Speech recognition"]


@pytest.mark.parametrize("channel_count", [1, 2])
@pytest.mark.parametrize("title", PLUGIN_SECTIONS)
def test_plugin_recipe_is_aligned_and_has_the_stated_strength(tmp_path, title, channel_count):
    _, noisy = write_noisy_speech(tmp_path, channel_count)
    actual = run_shell_recipe(title, tmp_path)
    assert actual.shape == noisy.shape
    assert measure_snr_db(wienerdenoise.denoise(noisy, SAMPLE_RATE, max_reduction=20, per_channel=True), actual) > 50


def test_shell_pipe_is_aligned_and_has_the_stated_strength(tmp_path):
    speech, noisy = write_noisy_speech(tmp_path, 2)
    actual = run_shell_recipe("Shell pipe", tmp_path)
    assert actual.shape == noisy.shape
    assert measure_snr_db(speech, actual) > 10
    pause = slice(SAMPLE_RATE // 2, SAMPLE_RATE)
    assert 20 * np.log10(noisy[pause].std() / actual[pause].std()) == pytest.approx(20, abs=2)


def test_speech_recognition_recipe_prints_the_transcript(tmp_path):
    write_noisy_speech(tmp_path, 2)
    assert run_example([sys.executable], RECIPES["Speech recognition"], tmp_path).startswith("go forward ten")


@pytest.mark.parametrize(
    ("title", "settings", "latency"), [("Clips", {"max_reduction": 20}, 0), ("Streams", {"low_latency": True}, 383)]
)
def test_python_manual_example_writes_the_denoised_file(tmp_path, title, settings, latency):
    _, noisy = write_noisy_speech(tmp_path, 2)
    run_example([sys.executable], PYTHON_EXAMPLES[title], tmp_path)
    expected = wienerdenoise.denoise(noisy, SAMPLE_RATE, **settings)
    assert measure_snr_db(expected, read_audio(tmp_path / "clean.wav")[latency:]) > 50
