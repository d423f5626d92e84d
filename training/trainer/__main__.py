"""Trains a network on recordings of speech, noise and room responses. The same command resumes an interrupted run."""

import argparse
import dataclasses
import sys
from pathlib import Path

import torch

from .checkpoint import write_atomically
from .data import corpus
from .model_file import deserialize_network, serialize_networks
from .models.band_gru import BandGruNetwork
from .models.dual_path import DualPathNetwork
from .models.network import Network
from .run import TrainingConfig, TrainingData, train_network

BUILT_IN_FIRST_STAGE = Path(__file__).resolve().parents[2] / "models/neural.model"
DEFAULT_BATCH_SIZES = {"cuda": 128, "cpu": 8}
LOW_LATENCY_RATE_FACTOR = 0.5


def parse_count(text: str) -> int:
    if int(text) < 0:
        raise argparse.ArgumentTypeError(f"expected at least 0, found {text}")
    return int(text)


def parse_positive_count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected at least 1, found {text}")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/train-neural", description=__doc__)
    for name, contents in ("speech", "clean speech"), ("noise", "noise without speech"), ("rooms", "room responses"):
        parser.add_argument(f"--{name}", type=Path, nargs="+", default=[], metavar="DIRECTORY", help=contents)
    parser.add_argument(
        "--manifest", type=Path, nargs="+", default=[], metavar="TSV", help="lists of weighted excerpts"
    )
    parser.add_argument("--hold-out", nargs="+", default=[], metavar="GLOB", help="file names to exclude")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL")
    parser.add_argument("-f", "--force", action="store_true", help="replace MODEL if it exists")
    parser.add_argument(
        "--method",
        choices=[DualPathNetwork.method, BandGruNetwork.method],
        help="neural trains the second stage and neural-light the first; default: that of --start-from, or neural",
    )
    parser.add_argument("--start-from", type=Path, metavar="MODEL", help="fine-tune this model's network")
    parser.add_argument("--checkpoints", type=Path, metavar="DIRECTORY", help="default: MODEL.checkpoints")
    parser.add_argument("--learning-rate", type=float, default=1.6e-3, help="the peak; default: %(default)s")
    parser.add_argument("--steps", type=parse_count, default=28_000, help="default: %(default)s")
    parser.add_argument("--low-latency-steps", type=parse_count, default=3000, help="default: %(default)s")
    parser.add_argument("--batch-size", type=parse_positive_count, help="default: 128 on a GPU, 8 on a CPU")
    parser.add_argument(
        "--stock",
        type=parse_positive_count,
        default=400,
        help="synthetic clips of each kind kept in memory; default: %(default)s",
    )
    parser.add_argument("--seed", type=parse_count, default=0, help="default: %(default)s")
    return parser.parse_args()


def list_excerpts(args: argparse.Namespace) -> list[corpus.Excerpt]:
    excerpts = [excerpt for path in args.manifest for excerpt in corpus.read_manifest(path)]
    for kind, directories in ("speech", args.speech), ("noise", args.noise), ("rir", args.rooms):
        excerpts += [excerpt for directory in directories for excerpt in corpus.list_directory(directory, kind)]
    return corpus.remove_held_out(excerpts, args.hold_out)


def create_initial_network(args: argparse.Namespace) -> Network:
    torch.manual_seed(args.seed)
    if not args.start_from:
        is_light = args.method == BandGruNetwork.method
        return BandGruNetwork() if is_light else DualPathNetwork(BUILT_IN_FIRST_STAGE.read_bytes())
    model_bytes = args.start_from.read_bytes()
    try:
        network = deserialize_network(model_bytes)
    except ValueError as error:
        raise ValueError(f"cannot start from {args.start_from}: {error}") from error
    if args.method in (None, network.method):
        return network
    if args.method == DualPathNetwork.method:
        return DualPathNetwork(first_stage_model=model_bytes)
    raise ValueError(f"{args.start_from} holds a {network.method} network, but --method is {args.method}")


def train_model(args: argparse.Namespace) -> None:
    if args.output.exists() and not args.force:
        raise FileExistsError(f"{args.output} exists; use --force to replace it")
    if args.output.is_dir() or not args.output.parent.is_dir():
        raise ValueError(f"{args.output} is not a file name in an existing directory")
    initial = create_initial_network(args)
    data = TrainingData(list_excerpts(args))
    checkpoint_directory = args.checkpoints or Path(f"{args.output}.checkpoints")
    checkpoint_directory.mkdir(parents=True, exist_ok=True)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    batch_size = args.batch_size or DEFAULT_BATCH_SIZES[device]

    config = TrainingConfig(False, args.steps, batch_size, args.learning_rate, args.stock, args.seed)
    normal = train_network(initial, data, config, device, checkpoint_directory / "normal.pt") if args.steps else initial
    low_latency = None
    if args.low_latency_steps:
        # The 4 ms hop has 2.5 times the frames.
        config = dataclasses.replace(
            config,
            low_latency=True,
            step_count=args.low_latency_steps,
            batch_size=max(batch_size // 2, 1),
            learning_rate=LOW_LATENCY_RATE_FACTOR * args.learning_rate,
        )
        low_latency = train_network(normal, data, config, device, checkpoint_directory / "low-latency.pt")
    model_bytes = serialize_networks(normal, low_latency)
    write_atomically(args.output, lambda path: path.write_bytes(model_bytes))


if __name__ == "__main__":
    torch.backends.cuda.matmul.allow_tf32 = True
    torch.set_flush_denormal(True)
    try:
        train_model(parse_arguments())
    except (OSError, ValueError, RuntimeError) as error:
        sys.exit(f"train-neural: {error}")
    except KeyboardInterrupt:
        sys.exit("train-neural: interrupted; the same command resumes")
