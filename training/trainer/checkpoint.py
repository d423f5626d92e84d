"""Checkpoints, which resume only the run that wrote them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from .optimizer import Optimizer


def write_atomically(path: Path, write: Callable[[Path], object]) -> None:
    partial_path = path.with_name(f"{path.name}.partial")
    write(partial_path)
    partial_path.replace(path)


def save_checkpoint(path: Path, configuration: dict[str, Any], step: int, optimizer: Optimizer) -> None:
    """The optimizer's state includes the weights."""
    checkpoint = {"configuration": configuration, "step": step, "optimizer": optimizer.state_dict()}
    write_atomically(path, lambda partial_path: torch.save(checkpoint, partial_path))


def load_checkpoint(path: Path, configuration: dict[str, Any]) -> dict[str, Any] | None:
    """Returns None if `path` does not exist."""
    if not path.exists():
        return None
    checkpoint: dict[str, Any] = torch.load(path, map_location="cpu")
    differences = [name for name, value in configuration.items() if checkpoint["configuration"].get(name) != value]
    if differences:
        raise ValueError(
            f"{path} belongs to a run with different {', '.join(differences)}; "
            "delete it, or choose another --checkpoints directory"
        )
    return checkpoint
