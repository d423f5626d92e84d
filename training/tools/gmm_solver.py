"""Reads and writes the non-negative solver's coefficients, and runs the Rust solver with other values."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
COEFFICIENTS_PATH = Path("crates/dsp/src/estimator/gmm/coefficients.rs")
WORKSPACE_DIRECTORIES = ["crates", "models", "src"]
WORKSPACE_FILES = ["Cargo.toml", "Cargo.lock", "build.rs"]
VALUE_PATTERN = re.compile(r"(?<=: )-?\d[^,]*(?=,)")
FIELD_PATTERN = re.compile(r"^( +)(\w+): (.*)$", re.MULTILINE)
CONSTANT_PATTERN = re.compile(r"const COEFFICIENTS: Coefficients = (.*);", re.DOTALL)
INDENT_WIDTH = 4
VALUES_VARIABLE = "GMM_COEFFICIENTS"
RUNTIME_CONSTANT = """static COEFFICIENTS: std::sync::LazyLock<Coefficients> = std::sync::LazyLock::new(|| {{
    let text = std::env::var("{variable}").unwrap();
    let mut values = text.split(' ').map(|value| value.parse::<f32>().unwrap());
    {expression}
}});"""

Coefficients = dict[str, float]
"""Values by dotted field name, in the order of the source file."""


def parse_coefficients(source: str) -> Coefficients:
    coefficients = {}
    path: list[str] = []
    for indent, field, value in FIELD_PATTERN.findall(source):
        path[len(indent) // INDENT_WIDTH - 1 :] = [field]
        if not value.endswith("{"):
            coefficients[".".join(path)] = float(value.removesuffix(","))
    return coefficients


def round_value(value: float) -> float:
    return float(f"{value:.3g}")


def replace_coefficients(source: str, coefficients: Coefficients) -> str:
    values = iter(coefficients.values())
    return VALUE_PATTERN.sub(lambda _: np.format_float_positional(next(values), trim="0"), source)


def build_driver(build_directory: Path) -> Path:
    """Builds `gmm_driver` in a copy of the workspace whose solver reads its coefficients from VALUES_VARIABLE."""
    workspace = build_directory / "workspace"
    if workspace.exists():
        shutil.rmtree(workspace)
    for name in WORKSPACE_DIRECTORIES:
        shutil.copytree(ROOT / name, workspace / name, symlinks=True)
    for name in WORKSPACE_FILES:
        shutil.copy2(ROOT / name, workspace / name)
    source = VALUE_PATTERN.sub("values.next().unwrap()", (ROOT / COEFFICIENTS_PATH).read_text())
    source = CONSTANT_PATTERN.sub(
        lambda match: RUNTIME_CONSTANT.format(variable=VALUES_VARIABLE, expression=match[1]), source
    )
    (workspace / COEFFICIENTS_PATH).write_text(source)
    # With the original modification time, cargo rebuilds only after a change.
    shutil.copystat(ROOT / COEFFICIENTS_PATH, workspace / COEFFICIENTS_PATH)
    target_directory = build_directory / "target"
    command = ["cargo", "build", "--locked", "--package", "wienerdenoise-offline", "--example", "gmm_driver"]
    subprocess.run([*command, "--target-dir", target_directory], cwd=workspace, check=True)
    return target_directory / "debug/examples/gmm_driver"


@dataclass(frozen=True)
class Example:
    clean: np.ndarray
    noisy_path: Path
    """Raw float32 samples."""
    sample_rate_hz: int
    settings: str
    model_path: Path | None


@dataclass(frozen=True)
class Solver:
    driver_path: Path

    def train_model(self, noise: np.ndarray, sample_rate_hz: int, model_path: Path) -> None:
        noise_path = model_path.with_suffix(".noise")
        noise.astype(np.float32).tofile(noise_path)
        subprocess.run([self.driver_path, "train", str(sample_rate_hz), noise_path, model_path], check=True)

    def denoise_examples(self, coefficients: Coefficients, examples: Sequence[Example]) -> list[np.ndarray]:
        command: list[str | Path] = [self.driver_path, "denoise"]
        for example in examples:
            command += [str(example.sample_rate_hz), example.model_path or "", example.settings, example.noisy_path]
        environment = os.environ | {VALUES_VARIABLE: " ".join(map(str, coefficients.values()))}
        output = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout
        ends = np.cumsum([len(example.clean) for example in examples])
        return np.split(np.frombuffer(output, np.float32), ends[:-1])
