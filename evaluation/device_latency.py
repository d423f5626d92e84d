"""Measure the microphone in a private PipeWire: delay, dropouts, setting changes, hotkeys and idle CPU."""

import argparse
import os
import signal
import subprocess
import time

import numpy as np
import soundfile

from . import pipewire, report
from .gstreamer import PROGRAM
from .pipewire import SAMPLE_RATE_HZ, get_session_path, run_quietly

COUNTER_STEP = 2**-23
"""The test signal counts its samples in this unit, so the difference of two copies is their delay."""
LOOPBACK_COMMAND = [
    *["pw-loopback", "--channels", "1", "-m", "[ MONO ]"],
    *["--playback-props", "{ media.class = Audio/Source node.name = loopback }"],
]
HOTKEY_RUN_COUNT = 30
CHANGE_COUNT = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seconds", type=int, default=60, help="of each measurement; default: %(default)s")
    parser.add_argument("--quantums", type=int, nargs="+", default=[32, 64, 256, 1024], help="default: %(default)s")
    parser.add_argument("--inside", choices=["dropouts", "controls"], help=argparse.SUPPRESS)


def _measure_delays(source: str, seconds: int, stalled_pid: int | None = None) -> np.ndarray:
    """Returns the source's delay at each sample. `stalled_pid` is stopped ten times for 200 ms."""
    played_path = get_session_path("played.wav")
    recorded_path = get_session_path("recorded.wav")
    counter = (np.arange((seconds + 2) * SAMPLE_RATE_HZ) + 1) * COUNTER_STEP
    soundfile.write(played_path, counter, SAMPLE_RATE_HZ, "FLOAT")
    with (
        pipewire.record_ports(recorded_path, "test-mic:capture_MONO", f"{source}:capture_MONO"),
        subprocess.Popen(["play-into-mic", played_path]),
    ):
        if stalled_pid:
            for _ in range(10):
                time.sleep(0.4)
                os.kill(stalled_pid, signal.SIGSTOP)
                time.sleep(0.2)
                os.kill(stalled_pid, signal.SIGCONT)
    direct, delayed = np.round(soundfile.read(recorded_path)[0].T / COUNTER_STEP)
    return np.asarray((direct - delayed)[(direct > SAMPLE_RATE_HZ) & (direct <= (seconds + 1) * SAMPLE_RATE_HZ)])


def _count_dropouts(delays: np.ndarray) -> int:
    """Counts the 100 ms intervals in which the delay ever differs from its median."""
    return len(np.unique(np.flatnonzero(delays != np.median(delays)) // (SAMPLE_RATE_HZ // 10)))


def _format_delay_ms(delays: np.ndarray) -> str:
    return f"{np.median(delays) * 1000 / SAMPLE_RATE_HZ:.2f}"


def _report_dropouts(seconds: int) -> None:
    with pipewire.start_node(LOOPBACK_COMMAND, "loopback"):
        loopback_count = _count_dropouts(_measure_delays("loopback", seconds))
    # With max-reduction 0 the network runs, but the samples pass unchanged.
    with pipewire.start_microphone("--max-reduction=0"):
        delays = _measure_delays("wienerdenoise", seconds)
    report.print_row(os.environ["QUANTUM"], _count_dropouts(delays), loopback_count, _format_delay_ms(delays))


def _report_setting_changes() -> None:
    """Replaces the filter while it carries noise, and compares its level with the input's."""
    played_path = get_session_path("played.wav")
    recorded_path = get_session_path("recorded.wav")
    soundfile.write(played_path, np.random.default_rng(0).normal(0, 0.1, 60 * SAMPLE_RATE_HZ), SAMPLE_RATE_HZ)
    with (
        subprocess.Popen(["play-into-mic", played_path]) as player,
        pipewire.record_ports(recorded_path, "test-mic:capture_MONO", "wienerdenoise:capture_MONO"),
    ):
        time.sleep(2)
        for index in range(CHANGE_COUNT):
            run_quietly(PROGRAM, "mic", "set", f"--low-latency={str(index % 2 == 0).lower()}")
        output = soundfile.read(recorded_path)[0][2 * SAMPLE_RATE_HZ :, 1]
        player.terminate()
    blocks = output[: len(output) // 480 * 480].reshape(-1, 480)
    levels_db = 10 * np.log10(np.mean(blocks**2, axis=1) / 0.1**2 + 1e-12)
    report.print_row(f"Lowest 10 ms level during {CHANGE_COUNT} filter replacements, dB", f"{levels_db.min():.1f}")
    report.print_row(f"Highest 10 ms level during {CHANGE_COUNT} filter replacements, dB", f"{levels_db.max():.1f}")


def _report_hotkeys() -> None:
    for command in "toggle", "mute", "unmute":
        times_ms = []
        for _ in range(HOTKEY_RUN_COUNT):
            time.sleep(0.1)
            start_time = time.perf_counter()
            run_quietly(PROGRAM, "mic", command)
            times_ms.append(1000 * (time.perf_counter() - start_time))
        report.print_row(f"`mic {command}`, median, ms", f"{np.median(times_ms):.0f}")
        report.print_row(f"`mic {command}`, slowest of {HOTKEY_RUN_COUNT}, ms", f"{max(times_ms):.0f}")


def _report_controls(seconds: int) -> None:
    with pipewire.start_microphone("--max-reduction=0") as supervisor:
        [filter_pid] = pipewire.list_child_pids(supervisor.pid, "filter-chain")
        delays = _measure_delays("wienerdenoise", 9, filter_pid)[-SAMPLE_RATE_HZ:]
        report.print_row("Delay after ten stalls of 200 ms, ms", _format_delay_ms(delays))
        _report_setting_changes()
        _report_hotkeys()
        time.sleep(1)
        pids = [supervisor.pid, *pipewire.list_child_pids(supervisor.pid)]
        start_cpu_seconds = pipewire.read_cpu_seconds(pids)
        time.sleep(seconds)
        idle_percent = 100 * (pipewire.read_cpu_seconds(pids) - start_cpu_seconds) / seconds
        report.print_row("CPU with no recorder, % of a core", f"{idle_percent:.4f}")


def run(args: argparse.Namespace) -> None:
    if args.inside == "dropouts":
        _report_dropouts(args.seconds)
    elif args.inside == "controls":
        _report_controls(args.seconds)
    else:
        arguments = ["mic", f"--seconds={args.seconds}", "--inside"]
        report.print_header("Quantum", "Dropouts", "Dropouts of a plain loopback", "Delay, ms")
        for quantum in args.quantums:
            pipewire.run_in_session([*arguments, "dropouts"], quantum)
        report.print_header("Measurement", "Value")
        pipewire.run_in_session([*arguments, "controls"], 1024)
