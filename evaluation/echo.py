"""Compare `mic --echo-cancel` with PipeWire's echo-cancel module, in simulated rooms and in real time."""

import argparse
import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr
from scipy import signal

from . import pipewire, report
from .pipewire import SAMPLE_RATE_HZ, get_session_path, run_quietly

NEAR_LEVEL_DB = -26
SINGLE_TALK_SECONDS = 10
DOUBLE_TALK_SECONDS = 6
CONVERGENCE_SECONDS = 5
LEAD_IN_SECONDS = 2
"""Silence at the start of the played file, during which its ports are linked."""


@dataclass(frozen=True)
class Room:
    reverberation_seconds: float
    direct_to_reverberant_db: float
    delay_ms: int
    echo_to_near_db: float


ROOMS = [Room(0.25, 10, 35, -5), Room(0.35, 6, 55, 0), Room(0.5, 4, 70, 0), Room(0.3, 8, 45, 5)]


@dataclass(frozen=True)
class Signals:
    far: np.ndarray
    echo: np.ndarray
    near: np.ndarray


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("speech", type=Path, help="a directory of clean speech files, two minutes or more")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)


def _measure_level_db(samples: np.ndarray) -> float:
    return float(10 * np.log10(np.mean(samples**2) + 1e-20))


def _scale_to_level(samples: np.ndarray, level_db: float) -> np.ndarray:
    return np.asarray(samples * 10 ** ((level_db - _measure_level_db(samples)) / 20))


def _join_speech(paths: Iterator[Path], seconds: int) -> np.ndarray:
    speech = np.zeros(0)
    while len(speech) < seconds * SAMPLE_RATE_HZ:
        samples, sample_rate_hz = soundfile.read(next(paths), always_2d=True)
        speech = np.r_[speech, soxr.resample(samples[:, 0], sample_rate_hz, SAMPLE_RATE_HZ)]
    return speech[: seconds * SAMPLE_RATE_HZ]


def _simulate_room(room: Room, far: np.ndarray, near: np.ndarray) -> Signals:
    """The speaker has a 200 Hz high-pass response. The room adds an exponentially decaying tail."""
    tap_count = int(room.reverberation_seconds * SAMPLE_RATE_HZ)
    response = np.random.default_rng(room.delay_ms).standard_normal(tap_count) * np.logspace(0, -3, tap_count)
    response *= 10 ** (-room.direct_to_reverberant_db / 20) / np.linalg.norm(response)
    response[0] = 1
    response = np.r_[np.zeros(room.delay_ms * SAMPLE_RATE_HZ // 1000), response]
    speaker = signal.sosfilt(signal.butter(2, 200, "highpass", fs=SAMPLE_RATE_HZ, output="sos"), far)
    echo = signal.fftconvolve(speaker, response)[: len(far)]
    return Signals(
        far=_scale_to_level(far, NEAR_LEVEL_DB),
        echo=_scale_to_level(echo, NEAR_LEVEL_DB + room.echo_to_near_db),
        near=np.r_[np.zeros(SINGLE_TALK_SECONDS * SAMPLE_RATE_HZ), _scale_to_level(near, NEAR_LEVEL_DB)],
    )


@contextmanager
def _start_module() -> Iterator[None]:
    """PipeWire's module, with its other processing off so that only echo cancellation is measured."""
    features = ["noise_suppression", "gain_control", "voice_detection", "transient_suppression"]
    arguments = {
        "monitor.mode": True,
        "audio.channels": 1,
        "audio.position": ["MONO"],
        "aec.args": {f"webrtc.{feature}": False for feature in features},
        "capture.props": {"target.object": "test-mic"},
        "source.props": {"node.name": "module"},
    }
    config = {
        "context.properties": {"log.level": 1},
        "context.spa-libs": {
            "audio.convert.*": "audioconvert/libspa-audioconvert",
            "support.*": "support/libspa-support",
        },
        "context.modules": [
            *[{"name": f"libpipewire-module-{name}", "args": {}} for name in ("rt", "protocol-native", "client-node")],
            {"name": "libpipewire-module-adapter", "args": {}},
            {"name": "libpipewire-module-echo-cancel", "args": arguments},
        ],
    }
    config_path = get_session_path("echo-cancel.conf")
    config_path.write_text(json.dumps(config, indent=1))
    with pipewire.start_node(["pipewire", "-c", config_path], "module"):
        yield


def _process_in_real_time(signals: Signals, source: str) -> np.ndarray:
    """Plays the far talker to the speaker and the room to the microphone. Returns the aligned output."""
    noise = _scale_to_level(np.random.default_rng(0).standard_normal(len(signals.far)), -75)
    microphone = signals.echo + signals.near + noise
    played_path = get_session_path("played.wav")
    recorded_path = get_session_path("recorded.wav")
    padding = ((LEAD_IN_SECONDS * SAMPLE_RATE_HZ, SAMPLE_RATE_HZ), (0, 0))
    soundfile.write(played_path, np.pad(np.c_[signals.far, microphone], padding), SAMPLE_RATE_HZ, "FLOAT")
    command = ["pw-cat-rt", "--playback", "--target=0", "-P", "{ node.name = player }", str(played_path)]
    with (
        pipewire.record_ports(recorded_path, "test-mic:capture_MONO", f"{source}:capture_MONO"),
        pipewire.start_node(command, "player") as player,
    ):
        subprocess.run(["pw-link", "player:output_FL", "speaker:playback_MONO"], check=True)
        subprocess.run(["pw-link", "player:output_FR", "test-mic:input_MONO"], check=True)
        player.wait()
    output = soundfile.read(recorded_path)[0][:, 1]
    start = int(np.argmax(signal.correlate(output, signals.near, "valid")))
    return np.asarray(output[start : start + len(microphone)])


def _measure_near_loss_db(near: np.ndarray, output: np.ndarray) -> float:
    """Projects the output's magnitudes onto the near talker's, above the cancellers' 140 Hz high-pass."""
    near_magnitudes, output_magnitudes = (np.abs(signal.stft(x, nperseg=1024)[2][3:]) for x in (near, output))
    return float(-20 * np.log10(np.sum(near_magnitudes * output_magnitudes) / np.sum(near_magnitudes**2)))


def _report_result(room_index: int, name: str, signals: Signals, output: np.ndarray) -> None:
    # The last 100 ms are left out, since they border on the near talker's onset.
    single_talk = slice(CONVERGENCE_SECONDS * SAMPLE_RATE_HZ, int((SINGLE_TALK_SECONDS - 0.1) * SAMPLE_RATE_HZ))
    double_talk = slice(SINGLE_TALK_SECONDS * SAMPLE_RATE_HZ, None)
    echo_reduction_db = _measure_level_db(signals.echo[single_talk]) - _measure_level_db(output[single_talk])
    near_loss_db = _measure_near_loss_db(signals.near[double_talk], output[double_talk])
    report.print_row(room_index + 1, name, f"{echo_reduction_db:.1f}", f"{near_loss_db:.1f}")


def run(args: argparse.Namespace) -> None:
    if not args.inside:
        pipewire.run_in_session(["echo", str(args.speech), "--inside"], 512)
        return
    speaker = "factory.name=support.null-audio-sink media.class=Audio/Sink object.linger=true node.name=speaker"
    run_quietly("pw-cli", "create-node", "adapter", f"{{ {speaker} audio.position=[MONO] }}")
    time.sleep(1)
    paths = sorted(path for path in args.speech.iterdir() if path.suffix in {".wav", ".flac"})
    # In sorted order, the two ends of a corpus hold different talkers.
    far_paths = iter(paths)
    near_paths = reversed(paths)
    report.print_header("Room", "Canceller", "Echo reduction, dB", "Near talker's loss, dB")
    for index, room in enumerate(ROOMS):
        far = _join_speech(far_paths, SINGLE_TALK_SECONDS + DOUBLE_TALK_SECONDS)
        signals = _simulate_room(room, far, _join_speech(near_paths, DOUBLE_TALK_SECONDS))
        with pipewire.start_microphone("--echo-cancel", "--bypass"):
            _report_result(index, "wienerdenoise", signals, _process_in_real_time(signals, "wienerdenoise"))
        with _start_module():
            _report_result(index, "PipeWire's module", signals, _process_in_real_time(signals, "module"))
