"""Time the file commands on short and long inputs, interleaved with ffmpeg's afftdn."""

import argparse
import os
import shlex
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from . import report
from .gstreamer import PROGRAM
from .systems import load_noisy_speech

HOUR_SECONDS = 3600
METHODS = ["neural", "neural-light", "gmm", "decision-directed"]
FFMPEG = "ffmpeg -v error -nostdin"
SHORT_REPEAT_COUNT = 15


@dataclass(frozen=True)
class Recording:
    seconds: int
    sample_rate_hz: int = 48_000
    channel_count: int = 1


@dataclass(frozen=True)
class Measurement:
    wall_seconds: float
    cpu_seconds: float
    peak_megabytes: float
    """Of the largest process, which can be an ffmpeg child."""


WAV_RECORDINGS = [
    Recording(3),
    Recording(3, 44_100, 2),
    Recording(HOUR_SECONDS),
    Recording(600, 8000),
    Recording(600, 16_000),
    Recording(600, 44_100, 2),
    Recording(600, 96_000),
    Recording(150, 48_000, 8),
]
# The options that create each input, and that make ffmpeg's output match the program's.
COMPRESSED_FORMATS = {
    "flac": "",
    "mp3": "-b:a 192k",
    "opus": "-b:a 96k",
    "mp4": "-b:a 160k",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--directory", type=Path, help="for 3 GB of temporary files; default: the system's")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--methods", nargs="+", default=METHODS, help="for the wav table")
    parser.add_argument("--repeats", type=int, default=1, help="runs of each long input; the median is printed")


def _write_recording(path: Path, recording: Recording) -> None:
    speech = load_noisy_speech(recording.sample_rate_hz)
    clip = np.stack([np.roll(speech, 37 * channel) for channel in range(recording.channel_count)], 1)
    frame_count = recording.seconds * recording.sample_rate_hz
    with soundfile.SoundFile(path, "w", recording.sample_rate_hz, recording.channel_count, "PCM_16") as file:
        for start in range(0, frame_count, len(clip)):
            file.write(clip[: frame_count - start])


def _measure_command(directory: Path, command: str) -> Measurement:
    for output in directory.glob("out.*"):
        output.unlink()
    os.sync()
    # GNU time, because a direct child would count this process's memory as its own.
    arguments = ["time", "-f", "%U %S %M", *shlex.split(command)]
    start = time.perf_counter()
    result = subprocess.run(arguments, cwd=directory, check=True, capture_output=True, text=True)
    wall_seconds = time.perf_counter() - start
    user_seconds, system_seconds, kilobytes = map(float, result.stderr.split()[-3:])
    return Measurement(wall_seconds, user_seconds + system_seconds, kilobytes * 1024 / 1e6)


def _measure_interleaved(directory: Path, commands: list[str], repeat_count: int) -> list[Measurement]:
    """The median of each command. Each round runs all of them, so that they see the same load."""
    rounds = [[_measure_command(directory, command) for command in commands] for _ in range(repeat_count)]
    return [
        Measurement(
            statistics.median(run.wall_seconds for run in runs),
            statistics.median(run.cpu_seconds for run in runs),
            max(run.peak_megabytes for run in runs),
        )
        for runs in zip(*rounds, strict=True)
    ]


def _build_command(arguments: str) -> str:
    return f"{shlex.quote(str(PROGRAM))} {arguments}"


def _print_wav_table(directory: Path, args: argparse.Namespace) -> None:
    commands = [f"{FFMPEG} -i in.wav -af afftdn out.wav"]
    commands += [_build_command(f"clean in.wav out.wav --method {method}") for method in args.methods]
    results = {}
    for recording in WAV_RECORDINGS:
        _write_recording(directory / "in.wav", recording)
        repeat_count = SHORT_REPEAT_COUNT if recording.seconds < 10 else args.repeats
        results[recording] = _measure_interleaved(directory, commands, repeat_count)
    for title, field in [("Wall-clock", "wall_seconds"), ("CPU", "cpu_seconds")]:
        print(f"\n{title} seconds for a 16-bit WAV file, including start-up.")
        report.print_header("Length, s", "Rate, Hz", "Channels", "ffmpeg afftdn", *args.methods)
        for recording, measurements in results.items():
            cells = [f"{getattr(measurement, field):.3f}" for measurement in measurements]
            report.print_row(recording.seconds, recording.sample_rate_hz, recording.channel_count, *cells)


def _print_format_table(directory: Path, args: argparse.Namespace) -> None:
    print("\nWall-clock seconds for 48 kHz mono, to the same format. The MP4 has a video stream.")
    report.print_header("Format", "Length, s", "ffmpeg afftdn", "Default method", "neural-light")
    for seconds in (3, 600):
        _write_recording(directory / "in.wav", Recording(seconds))
        for extension, options in COMPRESSED_FORMATS.items():
            video = f"-f lavfi -i color=s=64x64:r=25:d={seconds} -preset ultrafast" if extension == "mp4" else ""
            create = f"{FFMPEG} -y -i in.wav {video} {options} in.{extension}"
            subprocess.run(shlex.split(create), cwd=directory, check=True)
            paths = f"in.{extension} out.{extension}"
            commands = [
                f"{FFMPEG} -i in.{extension} -af afftdn -c:v copy {options} out.{extension}",
                _build_command(f"clean {paths}"),
                _build_command(f"clean {paths} --method neural-light"),
            ]
            repeat_count = SHORT_REPEAT_COUNT if seconds < 10 else args.repeats
            measurements = _measure_interleaved(directory, commands, repeat_count)
            report.print_row(extension, seconds, *(f"{result.wall_seconds:.3f}" for result in measurements))


def _print_memory_table(directory: Path, _: argparse.Namespace) -> None:
    response = np.random.default_rng(0).normal(0, 0.01, 48_000) * np.exp(-np.arange(48_000) / 7000)
    soundfile.write(directory / "room.wav", np.r_[0.8, response[1:]], 48_000, "FLOAT")
    _write_recording(directory / "noise.wav", Recording(10))
    print("\n48 kHz mono WAV. The response for deconvolve lasts 1 s.")
    report.print_header("Command", "Hours", "Wall-clock seconds", "Peak memory, MB")
    for label, hours, arguments in [
        ("deconvolve", 1, "deconvolve in.wav out.wav --response room.wav"),
        ("train", 1, "train --speech in.wav --noise noise.wav -o out.model"),
        ("clean --loudness", 1, "clean in.wav out.wav --loudness -16"),
        ("clean", 3, "clean in.wav out.wav"),
    ]:
        _write_recording(directory / "in.wav", Recording(hours * HOUR_SECONDS))
        result = _measure_command(directory, _build_command(arguments))
        report.print_row(label, hours, f"{result.wall_seconds:.1f}", f"{result.peak_megabytes:.0f}")


TABLES = {"wav": _print_wav_table, "formats": _print_format_table, "memory": _print_memory_table}


def run(args: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory(dir=args.directory) as directory:
        for name in args.tables:
            TABLES[name](Path(directory), args)
