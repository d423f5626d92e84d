"""The installed package, against the GStreamer element of the debug build."""

import ast
import os
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile
import wienerdenoise

ROOT = Path(__file__).resolve().parents[3]
PLUGIN = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "debug/libgstwienerdenoise.so"
SAMPLE_RATE = 48_000


@pytest.fixture(scope="module")
def noisy():
    speech, noise = (
        soundfile.read(f"/usr/share/sounds/alsa/{name}.wav", dtype="float32")[0] for name in ("Front_Center", "Noise")
    )
    return np.pad(speech, (SAMPLE_RATE, 0)) + 0.5 * np.resize(noise, SAMPLE_RATE + len(speech))


def convert_samples(samples, dtype):
    return (samples * np.iinfo(dtype).max if np.issubdtype(dtype, np.integer) else samples).astype(dtype)


def run_element(samples, sample_rate, properties):
    sample_format = {"float32": "f32le", "int16": "s16le", "int32": "s32le"}[samples.dtype.name]
    pipeline = (
        f"fdsrc ! rawaudioparse pcm-format={sample_format} num-channels={samples[0].size} sample-rate={sample_rate}"
        f" ! wienerdenoise {properties} ! fdsink sync=false"
    )
    command = ["gst-launch-1.0", "-q", f"--gst-plugin-load={PLUGIN}", *pipeline.split()]
    output = subprocess.run(command, input=samples.tobytes(), stdout=subprocess.PIPE, check=True).stdout
    return np.frombuffer(output, samples.dtype).reshape(samples.shape)


@pytest.mark.parametrize(
    ("dtype", "channel_count", "sample_rate", "settings", "properties"),
    [
        (np.float32, 1, 48_000, {}, ""),
        (np.int16, 2, 44_100, {"per_channel": True, "max_reduction": 12.5}, "per-channel=true max-reduction=12.5"),
        (np.int32, 3, 8000, {"method": "gmm", "stages": 3, "beta": np.float32(2)}, "method=gmm stages=3 beta=2"),
        (np.float32, 1, 16_000, {"model_path": ROOT / "models/gmm.model"}, f"model-path={ROOT}/models/gmm.model"),
    ],
)
def test_output_equals_the_elements(noisy, dtype, channel_count, sample_rate, settings, properties):
    channels = np.stack([np.roll(noisy, 9000 * index) for index in range(channel_count)], 1)
    samples = convert_samples(channels.squeeze(), dtype)
    original = samples.copy()
    actual = wienerdenoise.denoise(samples, sample_rate, **settings)
    np.testing.assert_array_equal(actual, run_element(samples, sample_rate, properties), strict=True)
    np.testing.assert_array_equal(samples, original)
    assert not np.array_equal(actual, samples)


def test_float64_and_any_memory_layout_give_the_same_output(noisy):
    stereo = np.stack([noisy, noisy[::-1]], 1)
    expected = wienerdenoise.denoise(stereo, SAMPLE_RATE)
    unaligned = np.frombuffer(b"\0" + stereo.tobytes(), np.float32, offset=1).reshape(stereo.shape)
    for samples in stereo.astype(np.float64), np.asfortranarray(stereo), stereo.repeat(2, 0)[::2], unaligned:
        actual = wienerdenoise.denoise(samples, float(SAMPLE_RATE), method=None, model_path=None)
        np.testing.assert_array_equal(actual, expected.astype(samples.dtype), strict=True)


@pytest.mark.parametrize("sample_count", [0, 1, 479, 480, 960, 20_011])
@pytest.mark.parametrize(("dtype", "low_latency"), [(np.float32, False), (np.int16, True), (np.float64, False)])
def test_stream_without_its_latency_equals_the_clip(noisy, sample_count, dtype, low_latency):
    samples = convert_samples(noisy[-sample_count - 1 : -1], dtype)
    denoiser = wienerdenoise.Denoiser(SAMPLE_RATE, low_latency=low_latency)
    assert denoiser.latency_samples == (383 if low_latency else 959)
    assert denoiser.latency_seconds == denoiser.latency_samples / SAMPLE_RATE
    denoiser.process(noisy)
    denoiser.reset()
    boundaries = np.sort(np.random.default_rng(0).integers(0, sample_count + 1, 20))
    blocks = [denoiser.process(block) for block in np.split(samples, boundaries)]
    actual = np.concatenate([*blocks, denoiser.flush()])[denoiser.latency_samples :]
    expected = wienerdenoise.denoise(samples, SAMPLE_RATE, low_latency=low_latency)
    np.testing.assert_array_equal(actual, expected, strict=True)


def test_voice_probability_separates_speech_from_noise(noisy):
    denoiser = wienerdenoise.Denoiser(SAMPLE_RATE)
    probabilities = []
    for block in noisy[:96_000].reshape(-1, 480):
        denoiser.process(block)
        probabilities.append(denoiser.voice_probability)
    assert np.mean(probabilities[50:100]) < 0.2
    assert np.mean(probabilities[112:128]) > 0.8


def test_runtime_settings_change_and_a_rejected_update_changes_nothing(noisy):
    denoiser = wienerdenoise.Denoiser(SAMPLE_RATE)
    denoiser.update_settings(bypass=True)
    with pytest.raises(ValueError, match="low_latency cannot change"):
        denoiser.update_settings(bypass=False, low_latency=True)
    latency = denoiser.latency_samples
    np.testing.assert_array_equal(denoiser.process(noisy)[latency:], noisy[:-latency])


def test_non_finite_samples_are_treated_as_silence():
    samples = np.tile(np.float32([np.nan, np.inf]), 2000)
    assert not wienerdenoise.denoise(samples, SAMPLE_RATE).any()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"sample_rate": 7999}, "sample rate 7999 Hz is outside"),
        ({"sample_rate": -1}, "sample_rate must be a positive integer"),
        ({"samples": np.zeros((2, 4800))}, "transpose"),
        ({"samples": np.zeros((4, 2, 2))}, "shape"),
        ({"samples": np.zeros(10, np.uint8)}, "not uint8"),
        ({"samples": np.zeros(10, ">f4")}, "not >f4"),
        ({"samples": np.full(10, 20_000.0)}, "full scale at 1.0"),
        ({"max_reduction": 101}, "max_reduction must be a number from -1 to 100"),
        ({"beta": True}, "beta must be a number"),
        ({"method": "best"}, "one of auto, decision-directed"),
        ({"noise_level": 3}, 'no setting named "noise_level"'),
        ({"model_path": "missing.model"}, "missing.model: No such file"),
    ],
)
def test_invalid_argument_raises_value_error_with_the_cause(arguments, cause):
    with pytest.raises(ValueError, match=re.escape(cause)):
        wienerdenoise.denoise(**{"samples": np.zeros(10), "sample_rate": SAMPLE_RATE} | arguments)


def test_block_with_the_wrong_channel_count_raises_value_error():
    with pytest.raises(ValueError, match="1 channels, but 2 were expected"):
        wienerdenoise.Denoiser(SAMPLE_RATE, 2).process(np.zeros(10))


def test_ignored_setting_issues_a_warning():
    with pytest.warns(UserWarning, match="stages has no effect"):
        wienerdenoise.Denoiser(SAMPLE_RATE, stages=3)
    denoiser = wienerdenoise.Denoiser(SAMPLE_RATE, method="neural-light")
    with pytest.warns(UserWarning, match="dereverb has no effect"):
        denoiser.update_settings(dereverb=True)


@pytest.mark.parametrize("is_stream", [False, True])
def test_processing_releases_the_gil(noisy, is_stream):
    """The other thread can run only while this one releases the GIL, and must see a call in progress."""
    samples = np.tile(noisy, 20)
    denoiser = wienerdenoise.Denoiser(SAMPLE_RATE)
    process = denoiser.process if is_stream else lambda samples: wienerdenoise.denoise(samples, SAMPLE_RATE)
    process(noisy)
    has_started = threading.Event()
    has_run = threading.Event()
    thread = threading.Thread(target=lambda: has_started.wait() and has_run.set())
    switch_interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        thread.start()
        has_started.set()
        deadline = time.monotonic() + 30
        while not has_run.is_set() and time.monotonic() < deadline:
            process(samples)
        assert has_run.is_set()
    finally:
        sys.setswitchinterval(switch_interval)


def test_type_stub_lists_the_elements_settings_and_the_classes_members():
    stub = ast.parse(Path(wienerdenoise.__file__).with_suffix(".pyi").read_text())
    classes = {node.name: node.body for node in stub.body if isinstance(node, ast.ClassDef)}
    keywords = {field.target.id for field in classes["_RuntimeSettings"] + classes["_Settings"]}
    command = ["gst-inspect-1.0", f"--gst-plugin-load={PLUGIN}", "wienerdenoise"]
    properties = re.findall(r"^  ([a-z-]+) +: ", subprocess.check_output(command, text=True), re.MULTILINE)
    assert keywords == {name.replace("-", "_") for name in properties} - {"name", "parent", "qos", "stats"}
    members = {name for name in dir(wienerdenoise.Denoiser) if not name.startswith("_")}
    assert {method.name for method in classes["Denoiser"]} == members | {"__new__"}
