"""Time the element and the other denoisers beside webrtcdsp."""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from . import report
from .gstreamer import ENVIRONMENT, describe_webrtcdsp
from .systems import System, find_system, load_noisy_speech

SETTINGS = ["method=decision-directed", "method=gmm", "method=neural-light", "method=neural", "low-latency=true"]
PEER_NAMES = ["audiornnoise", "rnnoise", "gtcrn", "deepfilternet"]


class StreamFormat(NamedTuple):
    rate: int
    channel_count: int


# webrtcdsp accepts only 8, 16, 32 and 48 kHz.
FORMATS = [
    StreamFormat(8000, 1),
    StreamFormat(16_000, 1),
    StreamFormat(48_000, 1),
    StreamFormat(48_000, 2),
    StreamFormat(48_000, 8),
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seconds", type=int, default=120, help="of audio in each run; default: %(default)s")
    parser.add_argument("--repeats", type=int, default=5, help="default: %(default)s")


def _measure_pipeline(pipeline: str, input_descriptor: int) -> float:
    """Returns the CPU seconds of one gst-launch process."""
    os.lseek(input_descriptor, 0, os.SEEK_SET)
    process = subprocess.Popen(["gst-launch-1.0", "-q", *pipeline.split()], stdin=input_descriptor, env=ENVIRONMENT)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise RuntimeError(f"pipeline exited with status {process.returncode}: {pipeline}")
    return usage.ru_utime + usage.ru_stime


def measure_elements(elements: Sequence[str], stream: StreamFormat, seconds: int, repeats: int) -> list[float]:
    """CPU seconds per second of 16-bit audio in 10 ms buffers, less those of `identity`, start-up included.

    The elements run in turn and the median round counts, so that other load affects all alike.
    """
    mono = np.resize((load_noisy_speech(stream.rate) * 32767).astype("<i2"), seconds * stream.rate)
    source = (
        f"fdsrc blocksize={stream.rate // 100 * stream.channel_count * 2}"
        f" ! rawaudioparse pcm-format=s16le num-channels={stream.channel_count} sample-rate={stream.rate}"
    )
    with tempfile.TemporaryFile() as file:
        np.stack([np.roll(mono, 37 * channel) for channel in range(stream.channel_count)], 1).tofile(file)
        pipelines = [f"{source} ! {element} ! fakesink" for element in ["identity", *elements]]
        rounds = np.array(
            [[_measure_pipeline(pipeline, file.fileno()) for pipeline in pipelines] for _ in range(repeats)]
        )
    return list(np.median(rounds[:, 1:] - rounds[:, :1], axis=0) / seconds)


def measure_peer(system: System, args: argparse.Namespace) -> float:
    """CPU seconds per second of mono audio. Loading a library's model is not counted."""
    rate = system.fixed_rate or 48_000
    if system.element:
        return measure_elements([system.element], StreamFormat(rate, 1), args.seconds, args.repeats)[0]
    samples = load_noisy_speech(rate)
    times = []
    for part in samples[:rate], samples[:rate], samples:
        start = time.process_time()
        system.process(part, rate)
        times.append(time.process_time() - start)
    return (times[2] - times[1]) / (len(samples) / rate - 1)


def run(args: argparse.Namespace) -> None:
    elements = [describe_webrtcdsp(), *(f"wienerdenoise {settings}" for settings in SETTINGS)]
    webrtc_costs = {}
    print("CPU time as a multiple of webrtcdsp's.")
    report.print_header("Rate", "Channels", "webrtcdsp, % of a core", *SETTINGS)
    for stream in FORMATS:
        webrtc_costs[stream], *costs = measure_elements(elements, stream, args.seconds, args.repeats)
        ratios = (f"{cost / webrtc_costs[stream]:.2f}" for cost in costs)
        report.print_row(*stream, f"{100 * webrtc_costs[stream]:.2f}", *ratios)

    report.print_header("Peer", "CPU time as a multiple of webrtcdsp's at 48 kHz", "Delay, ms")
    for peer in map(find_system, PEER_NAMES):
        ratio = measure_peer(peer, args) / webrtc_costs[StreamFormat(48_000, 1)]
        report.print_row(peer.name, f"{ratio:.1f}", f"{peer.measure_delay_ms(48_000):.0f}")
