"""Refits the coefficients of the non-negative GMM solver, and rewrites coefficients.rs.

The fit starts from the current values and maximizes PESQ and STOI on mixtures of the given speech and noise, with
the built-in model and with custom models. The result is written only if it scores higher on the validation sets.
"""

import argparse
import fnmatch
import tempfile
from pathlib import Path

import numpy as np
from gmm_examples import (
    BUILT_IN_CONDITION,
    CLIP_SECONDS,
    CUSTOM_CONDITION,
    generate_mixtures,
    list_recordings,
    load_pairs,
)
from gmm_optimizer import compute_scores, compute_spectra, match_spectra, maximize_objective
from gmm_solver import (
    COEFFICIENTS_PATH,
    ROOT,
    Coefficients,
    Example,
    Solver,
    build_driver,
    parse_coefficients,
    replace_coefficients,
    round_value,
)

VALIDATION_FILE_STRIDE = 4
"""Every fourth speech file and noise file is used only for validation."""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--speech", type=Path, required=True, metavar="DIRECTORY", help="clean speech recordings")
    parser.add_argument("--noise", type=Path, required=True, metavar="DIRECTORY", help="noise recordings")
    parser.add_argument(
        "--pairs", type=Path, metavar="DIRECTORY", help="an additional validation set, in clean/ and noisy/"
    )
    parser.add_argument(
        "--mixtures", type=int, default=200, help="mixtures per model type, in each set; default: %(default)s"
    )
    parser.add_argument("--steps", type=int, default=3000, help="gradient steps; default: %(default)s")
    parser.add_argument("--batch-size", type=int, default=8, help="mixtures per step; default: %(default)s")
    parser.add_argument(
        "--remove",
        nargs="+",
        default=[],
        metavar="PATTERN",
        help="set the matching coefficients, such as '*.posterior_snr.weight', to 0, and first refit the others to "
        "reproduce the current output; the result is written even if it scores lower",
    )
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    parser.add_argument("--dry-run", action="store_true", help="print the scores, and do not write the result")
    return parser.parse_args()


def find_names(coefficients: Coefficients, patterns: list[str]) -> set[str]:
    names = set()
    for pattern in patterns:
        matches = fnmatch.filter(coefficients, pattern)
        if not matches:
            raise SystemExit(f"--remove {pattern} matches no coefficient; the names are {', '.join(coefficients)}")
        names.update(matches)
    return names


def generate_example_sets(
    args: argparse.Namespace, rng: np.random.Generator, solver: Solver, directory: Path
) -> tuple[list[Example], dict[str, list[Example]]]:
    """Returns the training examples, and the validation sets by name."""
    speech_paths = list_recordings(args.speech, CLIP_SECONDS)
    noise_paths = list_recordings(args.noise, 2 * CLIP_SECONDS)
    if min(len(speech_paths), len(noise_paths)) < 2:
        raise SystemExit("--speech and --noise each need at least 2 recordings, because one is held out")
    validation_speech = speech_paths[::VALIDATION_FILE_STRIDE]
    validation_noise = noise_paths[::VALIDATION_FILE_STRIDE]
    del speech_paths[::VALIDATION_FILE_STRIDE]
    del noise_paths[::VALIDATION_FILE_STRIDE]
    training_examples = []
    validation_sets = {}
    for name, condition in {"built-in model": BUILT_IN_CONDITION, "custom model": CUSTOM_CONDITION}.items():
        training_examples += generate_mixtures(
            rng, solver, condition, speech_paths, noise_paths, args.mixtures, directory / "training" / name
        )
        validation_sets[name] = generate_mixtures(
            rng, solver, condition, validation_speech, validation_noise, args.mixtures, directory / "validation" / name
        )
    if args.pairs:
        validation_sets["pairs"] = load_pairs(args.pairs, directory / "pairs")
    return training_examples, validation_sets


def validate_coefficients(
    label: str, solver: Solver, coefficients: Coefficients, validation_sets: dict[str, list[Example]]
) -> float:
    """Prints each set's scores, and returns the mean objective of the sets."""
    objectives = []
    for name, examples in validation_sets.items():
        scores = compute_scores(solver, coefficients, examples)
        print(f"{label}, {name}: PESQ {scores.pesq:.3f}, STOI {scores.stoi:.4f}", flush=True)
        objectives.append(scores.objective)
    return float(np.mean(objectives))


def main() -> None:
    args = parse_arguments()
    source = (ROOT / COEFFICIENTS_PATH).read_text()
    coefficients = parse_coefficients(source)
    removed_names = find_names(coefficients, args.remove)
    solver = Solver(build_driver(ROOT / "target/gmm-fit"))
    rng = np.random.default_rng(args.seed)
    with tempfile.TemporaryDirectory() as directory:
        examples, validation_sets = generate_example_sets(args, rng, solver, Path(directory))
        initial_objective = validate_coefficients("Before", solver, coefficients, validation_sets)
        if removed_names:
            target_spectra = compute_spectra(solver, coefficients, examples)
            coefficients |= dict.fromkeys(removed_names, 0.0)
            coefficients = match_spectra(solver, coefficients, removed_names, examples, target_spectra)
        if args.steps > 0:
            coefficients = maximize_objective(
                rng, solver, coefficients, removed_names, examples, args.steps, args.batch_size
            )
        coefficients = {name: round_value(value) for name, value in coefficients.items()}
        final_objective = validate_coefficients("After", solver, coefficients, validation_sets)

    if args.dry_run:
        return
    if final_objective > initial_objective or removed_names:
        (ROOT / COEFFICIENTS_PATH).write_text(replace_coefficients(source, coefficients))
        print(f"Wrote {COEFFICIENTS_PATH}")
    else:
        print(f"The validation score did not improve, so {COEFFICIENTS_PATH} is unchanged")


if __name__ == "__main__":
    main()
