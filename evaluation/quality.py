"""Score denoisers on directories that hold clean/ and noisy/ recordings of the same names."""

import argparse
import functools
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from . import metrics, report, systems, word_error_rate
from .audio import join_clips, read_mono, resample
from .gstreamer import Samples
from .metrics import RATE

DEFAULT_SYSTEMS = ["noisy", "webrtcdsp", "audiornnoise", "rnnoise", "gtcrn", "deepfilternet"]
DEFAULT_SYSTEMS += [f"method={method}" for method in ("decision-directed", "gmm", "neural-light", "neural")]
MOS_WINDOW_SECONDS = 10
TRANSCRIPTION_BATCH_SIZE = 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    peers = ", ".join(peer.name for peer in systems.PEERS)
    parser.add_argument("directories", type=Path, nargs="+", metavar="DIRECTORY")
    parser.add_argument("--systems", nargs="+", default=DEFAULT_SYSTEMS, help=f"{peers}, or the element's properties")
    parser.add_argument("--rate", type=int, default=48_000, help="the processing rate; default: %(default)s")
    parser.add_argument("--clean-input", action="store_true", help="process the clean files, to measure distortion")
    parser.add_argument("--dnsmos", action="store_true", help="add DNSMOS")
    parser.add_argument("--distillmos", action="store_true", help="add Distill-MOS")
    parser.add_argument("--words", action="store_true", help=f"add the word error rate of {word_error_rate.MODEL}")
    parser.add_argument(
        "--listen-every",
        dest="model_stride",
        type=int,
        default=1,
        metavar="N",
        help="compute those three on every Nth file",
    )
    parser.add_argument("--worst", type=Path, metavar="PNG", help="draw the last system's ten lowest PESQ scores")


@dataclass
class FileResult:
    """The signals are at 16 kHz."""

    name: str
    clean: Samples
    noisy: Samples
    denoised: Samples
    scores: dict[str, float]


def _score_file(system: systems.System, args: argparse.Namespace, path: Path) -> FileResult:
    rate = max(soundfile.info(path).samplerate, RATE)
    clean = read_mono(path.parent.parent / "clean" / path.name, rate)
    noisy = clean if args.clean_input else read_mono(path, rate)
    denoised = system.denoise(noisy, rate, args.rate)
    scores = metrics.compute_reference_scores(clean, noisy, denoised, rate)
    wideband = [resample(samples, rate, RATE) for samples in (clean, noisy, denoised)]
    return FileResult(path.stem, wideband[0], wideband[1], wideband[2], scores)


def _transcribe_clips(pool: Executor, clips: list[Samples]) -> list[str]:
    windows = join_clips(clips, word_error_rate.WINDOW_SECONDS * RATE)
    starts = range(0, len(windows), TRANSCRIPTION_BATCH_SIZE)
    batches = [windows[start : start + TRANSCRIPTION_BATCH_SIZE] for start in starts]
    return [text for batch in pool.map(word_error_rate.transcribe_windows, batches) for text in batch]


def _average_scores(rows: list[dict[str, float]]) -> dict[str, float]:
    return {name: float(np.nanmean([row[name] for row in rows])) for name in rows[0]}


def _summarize_results(pool: Executor, args: argparse.Namespace, results: list[FileResult]) -> dict[str, float]:
    means = _average_scores([result.scores for result in results])
    sampled_results = results[:: args.model_stride]
    denoised = [result.denoised for result in sampled_results]
    for is_enabled, predict in (args.dnsmos, metrics.compute_dnsmos), (args.distillmos, metrics.compute_distillmos):
        if is_enabled:
            means |= _average_scores(list(pool.map(predict, join_clips(denoised, MOS_WINDOW_SECONDS * RATE))))
    if args.words:
        references = _transcribe_clips(pool, [result.clean for result in sampled_results])
        means["Word error rate, %"] = word_error_rate.compute_error_percent(
            references, _transcribe_clips(pool, denoised)
        )
    return means


def _draw_worst_files(path: Path, results: list[FileResult]) -> None:
    rows = [
        [
            (f"{result.name}, clean", result.clean),
            ("noisy", result.noisy),
            (f"denoised: PESQ {result.scores['PESQ']:.2f}", result.denoised),
        ]
        for result in sorted(results, key=lambda result: result.scores["PESQ"])[:10]
    ]
    report.draw_spectrograms(path, rows, RATE)


def run(args: argparse.Namespace) -> None:
    last_system_results: list[FileResult] = []
    with ProcessPoolExecutor() as pool:
        for directory in args.directories:
            paths = sorted(path for path in directory.glob("noisy/*") if path.is_file())
            if not paths:
                raise SystemExit(f"{directory} needs recordings in noisy/, and the same names in clean/")
            for index, name in enumerate(args.systems):
                results = list(pool.map(functools.partial(_score_file, systems.find_system(name), args), paths))
                means = _summarize_results(pool, args, results)
                if index == 0:
                    report.print_header(f"{directory.name}, {len(paths)} files", *means)
                report.print_row(name, *(f"{value:.{1 if ',' in metric else 3}f}" for metric, value in means.items()))
            last_system_results += results
    if args.worst:
        _draw_worst_files(args.worst, last_system_results)
