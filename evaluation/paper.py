"""Repeat the experiment of arXiv 2206.09298, on NOIZEUS sentences in NOISEX-92 noise at 8 kHz."""

import argparse
import subprocess
import tempfile
from concurrent.futures import Executor, ProcessPoolExecutor
from pathlib import Path

import numpy as np
import soundfile
from matplotlib.figure import Figure

from . import metrics, report
from .gstreamer import PROGRAM, ROOT, TARGET, Samples

RATE = 8000
SNRS = [-10, -5, 0, 5, 10]
SUMMARY_SNRS = slice(1, 4)
DRIVER = TARGET / "debug/examples/paper"
SETTINGS = "beta=2 max-reduction=100"
SYSTEMS = {
    "decision-directed": ("-", "method=decision-directed"),
    "pseudo-inverse, 1 stage": ("power", "solver=pseudo-inverse stages=1"),
    "pseudo-inverse, 2 stages": ("power", "solver=pseudo-inverse stages=2"),
    "non-negative, 1 stage": ("log", "stages=1"),
    "non-negative, 2 stages": ("log", "stages=2"),
}
"""What each system's mixtures are fitted to, and its settings."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("directory", type=Path, help="holds speech/sp01.flac to sp30.flac, and noise/NAME.flac")
    parser.add_argument(
        "--pictures", type=Path, default=Path(), metavar="DIRECTORY", help="default: the working directory"
    )


def _read_samples(path: Path) -> Samples:
    return np.asarray(soundfile.read(path, dtype="float32")[0])


def _mix_sentences(sentences: list[Samples], noise: Samples, snrs: list[int]) -> list[Samples]:
    """Every sentence at the first SNR, then at the next."""
    rng, mixtures = np.random.default_rng(0), []
    for snr in snrs:
        for sentence in sentences:
            part = noise[rng.integers(len(noise) - len(sentence)) :][: len(sentence)]
            mixtures.append(np.asarray(sentence + part * sentence.std() / part.std() * 10 ** (-snr / 20), np.float32))
    return mixtures


def _compute_mean_scores(pool: Executor, sentences: list[Samples], denoised: list[Samples]) -> np.ndarray:
    """Mean raw PESQ and STOI at each SNR."""
    pairs = list(pool.map(metrics.compute_narrowband_scores, sentences * (len(denoised) // len(sentences)), denoised))
    return np.reshape(pairs, (-1, len(sentences), 2)).mean(axis=1)


def _run_paper_configuration(
    work_directory: Path, speech: Samples, noise: Samples, noisy: list[Samples]
) -> dict[str, list[Samples]]:
    for name, samples in [("speech", speech), ("noise", noise), *enumerate(noisy)]:
        samples.tofile(work_directory / str(name))
    for domain in "power", "log":
        subprocess.run([DRIVER, "train", domain, domain, "speech", "noise"], cwd=work_directory, check=True)
    outputs, files = {"noisy": noisy}, [f"{index}{end}" for index in range(len(noisy)) for end in ("", ".out")]
    for name, (model, settings) in SYSTEMS.items():
        subprocess.run([DRIVER, "clean", model, f"{SETTINGS} {settings}", *files], cwd=work_directory, check=True)
        outputs[name] = [np.fromfile(work_directory / file, np.float32) for file in files[1::2]]
    return outputs


def _run_default_configuration(
    work_directory: Path, noise: Samples, noisy: list[Samples], stages: int
) -> list[Samples]:
    files = [f"{index}.wav" for index in range(len(noisy))]
    for name, samples in zip(["noise.wav", *files], [noise, *noisy], strict=True):
        soundfile.write(work_directory / name, samples, RATE, "FLOAT")
    for command in (
        "train --rate 8000 --noise noise.wav -o user.model",
        f"clean --force --model-path user.model --beta 2 --stages {stages} {' '.join(files)} out/",
    ):
        subprocess.run([PROGRAM, *command.split()], cwd=work_directory, check=True, stdout=subprocess.DEVNULL)
    return [_read_samples(work_directory / "out" / file) for file in files]


def _draw_curves(path: Path, results: dict[str, dict[str, np.ndarray]]) -> None:
    figure = Figure((10, 7), layout="constrained")
    for axes, (noise, by_system) in zip(figure.subplots(2, 2).T, results.items(), strict=True):
        for column, (axis, measure) in enumerate(zip(axes, ["Raw PESQ", "STOI"], strict=True)):
            for name, values in by_system.items():
                axis.plot(SNRS, values[:, column], "o--" if "1 stage" in name else "o-", label=name, markersize=3)
            axis.set(title=noise, xlabel="Input SNR, dB", ylabel=measure, xticks=SNRS)
            axis.grid(alpha=0.3)
    figure.axes[0].legend(fontsize=8)
    figure.savefig(path, dpi=90)


def run(args: argparse.Namespace) -> None:
    subprocess.run(
        ["cargo", "build", "--locked", "-p", "wienerdenoise-offline", "--example", "paper"], cwd=ROOT, check=True
    )
    sentences = [_read_samples(args.directory / f"speech/sp{number:02}.flac") for number in range(1, 31)]
    # Each speaker has five sentences in a row.
    training_sentences, test_sentences = (
        [s for index, s in enumerate(sentences) if index // 5 % 2 == side] for side in (0, 1)
    )

    def read_noise_halves(name: str) -> list[Samples]:
        noise = _read_samples(args.directory / f"noise/{name}.flac")
        return [noise[: len(noise) // 2], noise[len(noise) // 2 :]]

    with tempfile.TemporaryDirectory() as temporary_directory, ProcessPoolExecutor() as pool:
        results: dict[str, dict[str, np.ndarray]] = {}
        for noise in "babble", "m109":
            first, second = read_noise_halves(noise)
            outputs = _run_paper_configuration(
                Path(temporary_directory),
                np.concatenate(training_sentences),
                first,
                _mix_sentences(test_sentences, second, SNRS),
            )
            results[noise] = {
                name: _compute_mean_scores(pool, test_sentences, denoised) for name, denoised in outputs.items()
            }
            report.print_header(f"{noise}: raw PESQ / STOI", *(f"{snr} dB" for snr in SNRS), "Gain, -5 to 5 dB")
            for name, values in results[noise].items():
                gain = (values - results[noise]["noisy"])[SUMMARY_SNRS].mean(axis=0)
                report.print_row(
                    name, *(f"{pesq:.2f} / {stoi:.3f}" for pesq, stoi in values), "{:+.2f} / {:+.3f}".format(*gain)
                )
        _draw_curves(args.pictures / "paper-scores.png", results)
        shown = [(name, denoised[SNRS.index(0) * len(test_sentences)]) for name, denoised in outputs.items()]
        rows = [[(f"{noise} at 0 dB", shown[0][1]), *shown[2:4]], [("clean", test_sentences[0]), *shown[4:]]]
        report.draw_spectrograms(args.pictures / "paper-stages.png", rows, RATE)

        report.print_header("With `train` and `clean`: gain in raw PESQ / STOI, -5 to 5 dB", "1 stage", "2 stages")
        for noise in "m109", "buccaneer1", "factory1", "babble":
            first, second = read_noise_halves(noise)
            noisy = _mix_sentences(sentences, second, SNRS[SUMMARY_SNRS])
            before = _compute_mean_scores(pool, sentences, noisy)
            after = [
                _compute_mean_scores(
                    pool, sentences, _run_default_configuration(Path(temporary_directory), first, noisy, stages)
                )
                for stages in (1, 2)
            ]
            report.print_row(noise, *("{:+.2f} / {:+.3f}".format(*(values - before).mean(axis=0)) for values in after))
