"""Time every method through the element, LADSPA, the command line, Python and Rust."""

import argparse
import ctypes
import itertools
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
import wienerdenoise

from . import report
from .gstreamer import ENVIRONMENT, PROGRAM, RELEASE, Samples
from .systems import find_system, load_noisy_speech

METHODS = ["decision-directed", "gmm", "neural-light", "neural"]
SAMPLE_RATES = [8000, 16_000, 44_100, 48_000]
CHANNEL_COUNTS = [1, 8]
SHORT_SECONDS = 3
LADSPA_METHODS = ["auto", "decision-directed", "gmm", "neural", "neural-light"]
LADSPA_DEFAULTS = [0, -1, -30, 1, 1, -1, 2, 0, 0, 0, 0, 0, 0, 0]
LADSPA_INDEX_BY_CHANNEL_COUNT = {1: 3, 2: 4}


class LadspaDescriptor(ctypes.Structure):
    _fields_ = [
        ("description", ctypes.c_void_p * 11),
        ("instantiate", ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_ulong)),
        ("connect_port", ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_ulong, ctypes.c_void_p)),
        ("activate", ctypes.CFUNCTYPE(None, ctypes.c_void_p)),
        ("run", ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_ulong)),
        ("optional_functions", ctypes.c_void_p * 3),
        ("cleanup", ctypes.CFUNCTYPE(None, ctypes.c_void_p)),
    ]


@dataclass(frozen=True)
class Clip:
    """Float samples of shape (samples, channels), also stored as raw floats and as a 16-bit WAV file."""

    samples: Samples
    sample_rate: int
    raw_path: Path
    wav_path: Path

    @staticmethod
    def create(directory: Path, sample_rate: int, channel_count: int, seconds: int) -> "Clip":
        mono = np.resize(load_noisy_speech(sample_rate), seconds * sample_rate)
        samples = np.stack([np.roll(mono, 37 * channel) for channel in range(channel_count)], 1)
        clip = Clip(samples, sample_rate, directory / "noisy.f32", directory / "noisy.wav")
        samples.tofile(clip.raw_path)
        soundfile.write(clip.wav_path, samples, sample_rate, "PCM_16")
        return clip

    @property
    def channel_count(self) -> int:
        return int(self.samples.shape[1])


def _time_call(function: Callable[[], object]) -> float:
    start = time.process_time()
    function()
    return time.process_time() - start


def _time_command(command: list[str]) -> float:
    process = subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return usage.ru_utime + usage.ru_stime


def time_rust(clip: Clip, method: str) -> float:
    arguments = [f"method={method}", str(clip.sample_rate), str(clip.channel_count), str(clip.raw_path)]
    return float(subprocess.check_output([str(RELEASE / "examples/time_clip"), *arguments]))


def time_python(clip: Clip, method: str) -> float:
    denoise: Callable[..., Samples] = wienerdenoise.denoise
    return _time_call(lambda: denoise(clip.samples, clip.sample_rate, method=method))


def time_ladspa(clip: Clip, method: str) -> float:
    """One mono instance, or a stereo instance for each pair of channels, processes the clip in place."""
    library = ctypes.CDLL(str(RELEASE / "libwienerdenoise_ladspa.so"))
    library.ladspa_descriptor.restype = ctypes.POINTER(LadspaDescriptor)
    group_size = min(clip.channel_count, 2)
    descriptor = library.ladspa_descriptor(LADSPA_INDEX_BY_CHANNEL_COUNT[group_size])
    plugin = descriptor.contents
    controls = np.array([LADSPA_METHODS.index(method), *LADSPA_DEFAULTS[1:]], np.float32)
    groups = clip.samples.T.copy().reshape(-1, group_size, len(clip.samples))

    def run_instances() -> None:
        for channels in groups:
            handle = plugin.instantiate(descriptor, clip.sample_rate)
            for port, data in enumerate([*channels, *channels, *controls[:, None]]):
                plugin.connect_port(handle, port, data.ctypes.data)
            plugin.activate(handle)
            plugin.run(handle, len(clip.samples))
            plugin.cleanup(handle)

    return _time_call(run_instances)


def time_element(clip: Clip, method: str) -> float:
    """A pipeline of 10 ms buffers, minus the same pipeline without the element."""
    source = [
        *("gst-launch-1.0", "-q", "filesrc", f"location={clip.raw_path}"),
        f"blocksize={clip.sample_rate // 100 * clip.channel_count * 4}",
        "!",
        f"audio/x-raw,format=F32LE,layout=interleaved,rate={clip.sample_rate},channels={clip.channel_count}"
        + (",channel-mask=(bitmask)0" if clip.channel_count > 2 else ""),
    ]
    baseline = _time_command([*source, "!", "fakesink"])
    return _time_command([*source, "!", "wienerdenoise", f"method={method}", "!", "fakesink"]) - baseline


def time_command_line(clip: Clip, method: str) -> float:
    """The whole process and all its threads, including start-up and file I/O."""
    output_path = clip.wav_path.with_name("clean.wav")
    output_path.unlink(missing_ok=True)
    return _time_command([str(PROGRAM), "clean", "--method", method, str(clip.wav_path), str(output_path)])


INTERFACES = {
    "Rust": time_rust,
    "Python": time_python,
    "LADSPA": time_ladspa,
    "Element": time_element,
    "Command line": time_command_line,
}


def _measure_medians(timers: list[Callable[[], float]], repeat_count: int) -> list[float]:
    """The timers take turns, so that other load on the machine affects them equally."""
    return list(np.median([[timer() for timer in timers] for _ in range(repeat_count)], axis=0))


def _print_interface_table(directory: Path, args: argparse.Namespace, is_long: bool) -> None:
    report.print_header("Method", "Sample rate, Hz", "Channels", *INTERFACES)
    for method, sample_rate, channel_count in itertools.product(args.methods, args.rates, CHANNEL_COUNTS):
        seconds = max(args.seconds // channel_count, 1) if is_long else SHORT_SECONDS
        clip = Clip.create(directory, sample_rate, channel_count, seconds)
        timers: list[Callable[[], float]] = [partial(timer, clip, method) for timer in INTERFACES.values()]
        times = _measure_medians(timers, args.repeats)
        cells = [
            f"{cpu_seconds / seconds * 1e6:.0f}" if is_long else f"{cpu_seconds * 1e3:.1f}" for cpu_seconds in times
        ]
        report.print_row(method, sample_rate, channel_count, *cells)


def _print_python_comparison(directory: Path, args: argparse.Namespace) -> None:
    clip = Clip.create(directory, 48_000, 1, args.seconds)
    peer = find_system("deepfilternet").function
    assert peer is not None

    def time_peer() -> float:
        """Extrapolates from 20 s, without the time that loading the model takes."""
        short, long = (_time_call(partial(peer, clip.samples[: seconds * 48_000, 0], 48_000)) for seconds in (1, 21))
        return (long - short) / 20 * args.seconds

    timers: list[Callable[[], float]] = [time_peer]
    for method in args.methods:
        timers += [partial(time_python, clip, method), partial(time_rust, clip, method)]
    peer_time, *times = _measure_medians(timers, args.repeats)
    report.print_header("Method", "Python's CPU time over Rust's", "DeepFilterNet3's CPU time over Python's")
    for method, python_time, rust_time in zip(args.methods, times[::2], times[1::2], strict=True):
        report.print_row(method, f"{python_time / rust_time:.2f}", f"{peer_time / python_time:.1f}")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seconds", type=int, default=240, help="length of a long clip times its channels; default: %(default)s"
    )
    parser.add_argument("--repeats", type=int, default=3, help="default: %(default)s")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--rates", nargs="+", type=int, default=SAMPLE_RATES)


def run(args: argparse.Namespace) -> None:
    # GStreamer's first launch builds its plugin registry, which must not be timed.
    _time_command(["gst-inspect-1.0", "wienerdenoise"])
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        print("A long clip: microseconds of CPU time per second of audio.")
        _print_interface_table(directory, args, is_long=True)
        print(f"\nA clip of {SHORT_SECONDS} s: milliseconds of CPU time.")
        _print_interface_table(directory, args, is_long=False)
        print("\nA long mono clip at 48 kHz.")
        _print_python_comparison(directory, args)
