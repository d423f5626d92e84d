"""Helpers for measurements inside the private PipeWire session of scripts/pipewire-headless."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from .gstreamer import PROGRAM, ROOT

SAMPLE_RATE_HZ = 48_000


def run_in_session(arguments: Sequence[str], quantum: int) -> None:
    """Runs `python -m evaluation ARGUMENTS` in a new session."""
    command = [str(ROOT / "scripts/pipewire-headless"), sys.executable, "-m", "evaluation", *arguments]
    subprocess.run(command, env=os.environ | {"QUANTUM": str(quantum)}, check=True)


def get_session_path(name: str) -> Path:
    return Path(os.environ["HEADLESS_DIR"]) / name


def run_quietly(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def start_node(command: Sequence[str | Path], node_name: str) -> Iterator[subprocess.Popen[bytes]]:
    """Runs `command` for the duration of the context, after waiting for its node."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            run_quietly("wait-for-node", node_name)
            yield process
        finally:
            process.terminate()


@contextmanager
def start_microphone(*flags: str) -> Iterator[subprocess.Popen[bytes]]:
    """Runs `mic run` for the duration of the context."""
    with start_node([PROGRAM, "mic", "run", *flags], "wienerdenoise") as supervisor:
        # The supervisor answers once its filter is linked.
        run_quietly(PROGRAM, "mic", "status")
        yield supervisor


@contextmanager
def record_ports(path: Path, left_port: str, right_port: str) -> Iterator[None]:
    """Records two output ports into one stereo file, so that they share a time base."""
    command = ["pw-cat-rt", "--record", "--target=0", "-P", "{ node.name = recorder }", "--format=f32", str(path)]
    with start_node(command, "recorder"):
        run_quietly("pw-link", left_port, "recorder:input_FL")
        run_quietly("pw-link", right_port, "recorder:input_FR")
        time.sleep(0.5)
        yield


def read_cpu_seconds(pids: Sequence[int]) -> float:
    paths = [path for pid in pids for path in Path(f"/proc/{pid}/task").glob("*/schedstat")]
    return sum(int(path.read_text().split()[0]) for path in paths) / 1e9


def list_child_pids(pid: int, pattern: str = ".") -> list[int]:
    return [int(word) for word in subprocess.check_output(["pgrep", "-P", str(pid), "-f", pattern]).split()]
