"""Optimizes the non-negative solver's coefficients, using only the output of the Rust solver."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from gmm_solver import Coefficients, Example, Solver
from numpy.lib.stride_tricks import sliding_window_view
from pesq import pesq
from pystoi import stoi
from scipy.special import expit, logit

POSITIVE_SUFFIXES = ("offset", "seconds", "scale", "exponent")
STOI_WEIGHT = 10.0
"""The objective is PESQ + STOI_WEIGHT * STOI."""

FRAME_SECONDS = 0.032
FRAME_STRIDE = 2
MAGNITUDE_EXPONENT = 0.3
MAGNITUDE_FLOOR = 0.01
"""Relative to the RMS of the clean speech."""
DIFFERENCE_STEP = 0.02
DAMPING = 1e-5
"""Added to the diagonal of the Gauss-Newton matrix, as a fraction of its mean."""
GAUSS_NEWTON_ITERATION_COUNT = 6

PERTURBATION_RMS = 0.02
"""The RMS change of the compressed spectra that one perturbation causes."""
PERTURBATION_DAMPING = 1e-3
LEARNING_RATE = 1.0


class Scores(NamedTuple):
    pesq: float
    stoi: float

    @property
    def objective(self) -> float:
        return self.pesq + STOI_WEIGHT * self.stoi


def compute_scores(solver: Solver, coefficients: Coefficients, examples: Sequence[Example]) -> Scores:
    """Mean STOI and PESQ (MOS-LQO: narrowband at 8 kHz, otherwise wideband)."""
    pesq_values = []
    stoi_values = []
    for example, denoised in zip(examples, solver.denoise_examples(coefficients, examples), strict=True):
        rate = example.sample_rate_hz
        pesq_values.append(pesq(rate, example.clean, denoised, "nb" if rate == 8000 else "wb"))
        stoi_values.append(stoi(example.clean, denoised, rate))
    return Scores(float(np.mean(pesq_values)), float(np.mean(stoi_values)))


def move_coefficients(coefficients: Coefficients, names: Sequence[str], step: np.ndarray) -> Coefficients:
    """Adds `step` to the logit of each fraction, the logarithm of each positive value, or the value itself."""
    moved = dict(coefficients)
    for name, delta in zip(names, step, strict=True):
        if name.endswith("fraction"):
            moved[name] = float(expit(logit(moved[name]) + delta))
        elif name.endswith(POSITIVE_SUFFIXES):
            moved[name] *= float(np.exp(delta))
        else:
            moved[name] += float(delta)
    return moved


def compute_spectra(solver: Solver, coefficients: Coefficients, examples: Sequence[Example]) -> np.ndarray:
    """The compressed magnitude spectra of all outputs, as one vector."""
    spectra = []
    for example, denoised in zip(examples, solver.denoise_examples(coefficients, examples), strict=True):
        size = int(FRAME_SECONDS * example.sample_rate_hz)
        window = np.hanning(size).astype(np.float32)
        frames = sliding_window_view(denoised, size)[:: FRAME_STRIDE * size] * window
        magnitudes = np.abs(np.fft.rfft(frames)) / (np.linalg.norm(window) * example.clean.std())
        spectra.append(((magnitudes + MAGNITUDE_FLOOR) ** MAGNITUDE_EXPONENT).ravel())
    return np.concatenate(spectra)


def compute_jacobian(
    solver: Solver, coefficients: Coefficients, names: Sequence[str], examples: Sequence[Example]
) -> np.ndarray:
    """The derivatives of `compute_spectra` by forward differences, with one row per name."""
    spectra = compute_spectra(solver, coefficients, examples)
    steps = DIFFERENCE_STEP * np.eye(len(names))
    rows = [compute_spectra(solver, move_coefficients(coefficients, names, step), examples) - spectra for step in steps]
    return np.stack(rows) / DIFFERENCE_STEP


def compute_gauss_newton_matrix(jacobian: np.ndarray, damping: float) -> np.ndarray:
    matrix = (jacobian @ jacobian.T).astype(np.float64) / jacobian.shape[1]
    return np.asarray(matrix + damping * matrix.diagonal().mean() * np.eye(len(matrix)))


def match_spectra(
    solver: Solver,
    coefficients: Coefficients,
    fixed_names: Collection[str],
    examples: Sequence[Example],
    target_spectra: np.ndarray,
) -> Coefficients:
    """Minimizes the squared distance to `target_spectra` by Gauss-Newton steps with one Jacobian."""
    names = [name for name in coefficients if name not in fixed_names]
    jacobian = compute_jacobian(solver, coefficients, names, examples)
    matrix = compute_gauss_newton_matrix(jacobian, DAMPING)
    residual = target_spectra - compute_spectra(solver, coefficients, examples)
    step_size = 1.0
    for _ in range(GAUSS_NEWTON_ITERATION_COUNT):
        step = step_size * np.linalg.solve(matrix, jacobian @ residual / len(residual))
        candidate = move_coefficients(coefficients, names, step)
        candidate_residual = target_spectra - compute_spectra(solver, candidate, examples)
        if np.linalg.norm(candidate_residual) < np.linalg.norm(residual):
            coefficients = candidate
            residual = candidate_residual
        else:
            step_size /= 2
    return coefficients


def maximize_objective(
    rng: np.random.Generator,
    solver: Solver,
    coefficients: Coefficients,
    fixed_names: Collection[str],
    examples: Sequence[Example],
    step_count: int,
    batch_size: int,
) -> Coefficients:
    """Stochastic gradient ascent. Each step scores one batch at two opposite random perturbations.

    The coefficients are strongly correlated, so the perturbations are whitened with the Gauss-Newton matrix.
    """
    names = [name for name in coefficients if name not in fixed_names]
    matrix = compute_gauss_newton_matrix(compute_jacobian(solver, coefficients, names, examples), PERTURBATION_DAMPING)
    whitening = np.linalg.inv(np.linalg.cholesky(matrix)).T
    for _ in range(step_count):
        batch = [examples[index] for index in rng.permutation(len(examples))[:batch_size]]
        direction = rng.standard_normal(len(names))
        step = whitening @ direction * PERTURBATION_RMS / np.linalg.norm(direction)
        forward = compute_scores(solver, move_coefficients(coefficients, names, step), batch)
        backward = compute_scores(solver, move_coefficients(coefficients, names, -step), batch)
        slope = (forward.objective - backward.objective) / 2
        coefficients = move_coefficients(coefficients, names, LEARNING_RATE * slope * step)
    return coefficients
