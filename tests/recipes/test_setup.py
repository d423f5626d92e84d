"""scripts/setup on a system without apt."""

import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def require_packages(directory, programs, packages):
    """Runs `need_packages` with only `programs` and the script's own tools on the PATH."""
    for program in ["dirname", "grep", *programs]:
        (directory / program).symlink_to(shutil.which(program))
    command = [shutil.which("bash"), "-c", f'. "$0"; need_packages {packages}; echo done', ROOT / "scripts/setup"]
    return subprocess.run(command, env={"PATH": str(directory)}, capture_output=True, text=True)


def test_missing_packages_are_listed_for_fedora_and_arch(tmp_path):
    result = require_packages(tmp_path, ["sox"], "sox ninja-build libgstreamer1.0-dev")
    assert (result.returncode, result.stdout) == (1, "")
    assert "sudo dnf install ninja-build gstreamer1-devel\n" in result.stderr
    assert "sudo pacman -S --needed ninja gstreamer\n" in result.stderr


def test_script_continues_when_everything_is_present(tmp_path):
    result = require_packages(tmp_path, ["sox", "pkg-config"], "sox libgstreamer1.0-dev alsa-utils")
    assert (result.returncode, result.stdout, result.stderr) == (0, "done\n", "")
