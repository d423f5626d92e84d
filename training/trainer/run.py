"""One training run of one network, from its first step or from its checkpoint."""

import copy
import functools
import hashlib
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import torch

from .checkpoint import load_checkpoint, save_checkpoint
from .data.corpus import Corpus, Excerpt, load_corpus
from .data.scenes import SceneGenerator, SyntheticClips
from .loop import Trainer, compute_rate_factor
from .model_file import serialize_networks
from .models.network import Network
from .optimizer import Optimizer
from .stft import Framing

CHECKPOINT_COUNT = 100  # per run, at equal intervals


@dataclass(frozen=True)
class TrainingConfig:
    low_latency: bool
    step_count: int
    batch_size: int
    learning_rate: float
    synthetic_clip_count: int
    seed: int


class TrainingData:
    """The recordings, which are decoded on first use."""

    def __init__(self, excerpts: Sequence[Excerpt]) -> None:
        for kind in "speech", "noise":
            if not any(excerpt.kind == kind for excerpt in excerpts):
                raise ValueError(f"no {kind} recordings: give --{kind} or --manifest, and check --hold-out")
        self.excerpts = excerpts

    @functools.cached_property
    def corpus(self) -> Corpus:
        return load_corpus(self.excerpts)

    @functools.cached_property
    def digest(self) -> str:
        """Depends on the files' contents, and not on their paths."""
        read_digest = functools.cache(lambda path: hashlib.sha256(path.read_bytes()).hexdigest())
        entries = [asdict(excerpt) | {"path": read_digest(excerpt.path)} for excerpt in self.excerpts]
        return hashlib.sha256(repr(entries).encode()).hexdigest()


def compute_weights_digest(network: Network) -> str:
    return hashlib.sha256(serialize_networks(network, None)).hexdigest()


def train_network(
    initial: Network, data: TrainingData, config: TrainingConfig, device: str, checkpoint_path: Path
) -> Network:
    """Returns a trained copy of `initial`, on the CPU."""
    configuration = asdict(config) | {"recordings": data.digest, "initial weights": compute_weights_digest(initial)}
    checkpoint = load_checkpoint(checkpoint_path, configuration)
    first_step = checkpoint["step"] if checkpoint else 0
    network = copy.deepcopy(initial).to(device)
    if checkpoint and first_step == config.step_count:
        optimizer = Optimizer(network)
        optimizer.load_state_dict(checkpoint["optimizer"])
    else:
        # A resumed run continues with new scenes.
        torch.manual_seed(config.seed + first_step)
        synthetic = SyntheticClips.create(config.synthetic_clip_count, config.seed)
        generator = SceneGenerator(data.corpus, synthetic, network.has_conditions, config.batch_size, device)
        trainer = Trainer(network, Framing.create(config.low_latency, device), generator)
        optimizer = trainer.optimizer
        if checkpoint:
            optimizer.load_state_dict(checkpoint["optimizer"])
        steps = trainer.iterate_steps()
        start_time = time.monotonic()
        reported_step = first_step
        for step in range(first_step + 1, config.step_count + 1):
            optimizer.learning_rate.fill_(config.learning_rate * compute_rate_factor(step - 1, config.step_count))
            next(steps)
            if step % max(config.step_count // CHECKPOINT_COUNT, 1) == 0 or step == config.step_count:
                save_checkpoint(checkpoint_path, configuration, step, optimizer)
                metrics = ", ".join(
                    f"{name} {value:.4f}" for name, value in trainer.take_metrics(step - reported_step).items()
                )
                elapsed_s = time.monotonic() - start_time
                print(
                    f"{checkpoint_path.stem} {step}/{config.step_count}, {elapsed_s:.0f} s: {metrics}",
                    flush=True,
                )
                reported_step = step

    trained = copy.deepcopy(initial)
    trained.load_state_dict(optimizer.get_average_weights())
    return trained
