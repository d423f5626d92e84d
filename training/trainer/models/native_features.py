"""Features that include the product's noise tracker, which the DSP crate computes on the CPU."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..stft import HISTORY_FRAMES, SAMPLE_RATE, Framing

MIN_POWER = 1e-20


def compute_native_features(
    function: Callable[[np.ndarray, int, bool], np.ndarray], spectra: Tensor, framing: Framing
) -> Tensor:
    """Calls `function(power, sample_rate, low_latency)` on parts of the batch, in parallel."""
    power = F.pad(spectra[:, HISTORY_FRAMES:].square().sum(-1), (0, 1)) + MIN_POWER
    # Transfers from and to pinned memory are several times as fast.
    host_power = torch.empty(power.shape, pin_memory=power.is_cuda).copy_(power).numpy()

    def process_part(part: np.ndarray) -> Tensor:
        features = torch.from_numpy(function(part, SAMPLE_RATE, framing.is_low_latency))
        return features.pin_memory() if power.is_cuda else features

    thread_count = min(torch.get_num_threads(), len(power))
    with ThreadPoolExecutor(thread_count) as executor:
        parts = executor.map(process_part, np.array_split(host_power, thread_count))
        return torch.cat([part.to(power.device, non_blocking=True) for part in parts])
