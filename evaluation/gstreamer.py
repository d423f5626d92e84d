"""Runs samples through GStreamer elements, with this checkout's release build on the plugin path."""

import os
import subprocess
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]

ROOT = Path(__file__).resolve().parent.parent
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
RELEASE = TARGET / "release"
PROGRAM = RELEASE / "wienerdenoise"
PLUGINS = TARGET / "plugins"
"""Holds links to the plugins. GStreamer would scan all of the build directory, at every launch."""
ENVIRONMENT = os.environ | {
    "GST_PLUGIN_PATH": str(PLUGINS),
    "GST_REGISTRY": str(PLUGINS.with_suffix(".registry")),
}


def describe_webrtcdsp(level: str = "moderate") -> str:
    return f"webrtcdsp echo-cancel=false gain-control=false high-pass-filter=false noise-suppression-level={level}"


def run_element(element: str, samples: Samples, rate: int) -> Samples:
    """Takes mono samples, and an element in gst-launch's syntax."""
    pipeline = (
        f"fdsrc ! rawaudioparse pcm-format=f32le num-channels=1 sample-rate={rate} ! audioconvert dithering=none"
        f" ! {element} ! audioconvert ! audio/x-raw,format=F32LE,layout=interleaved ! fdsink sync=false"
    )
    command = ["gst-launch-1.0", "-q", *pipeline.split()]
    result = subprocess.run(command, input=samples.tobytes(), stdout=subprocess.PIPE, env=ENVIRONMENT, check=True)
    return np.frombuffer(result.stdout, np.float32)
