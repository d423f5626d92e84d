"""The recurrent half of a GRU as a PyTorch operator, with a kernel for each device type.

Gate order is (reset, update, candidate), as in torch.nn.GRU. There is no recurrent bias.
"""

from typing import Any

import torch
from torch import Tensor

from . import gru_cpu

# The weight gradient has a small result and a long inner dimension. Partial products keep a GPU occupied.
PARTIAL_PRODUCT_COUNT = 128


@torch.library.custom_op("wienerdenoise::run_gru", mutates_args=())
def _run_forward(inputs: Tensor, weights: Tensor, initial: Tensor) -> Tensor:
    return gru_cpu.run_forward(inputs, weights, initial)


@torch.library.custom_op("wienerdenoise::run_gru_backward", mutates_args=())
def _run_backward(inputs: Tensor, weights: Tensor, previous: Tensor, gradients: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the gradients of `inputs` and of the candidate's recurrent product."""
    return gru_cpu.run_backward(inputs, weights, previous, gradients)


def _save_context(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs, output)


def _compute_gradients(context: Any, output_gradients: Tensor) -> tuple[Tensor, Tensor, None]:
    inputs, weights, initial, outputs = context.saved_tensors
    group_count, _, size = weights.shape
    previous = torch.cat([initial[:, None], outputs[:, :-1]], 1)
    input_gradients, candidate_gradients = _run_backward(inputs, weights, previous, output_gradients)
    previous = previous.reshape(PARTIAL_PRODUCT_COUNT, -1, size)
    gate_gradients = input_gradients.reshape(PARTIAL_PRODUCT_COUNT, -1, 3 * size)[..., : 2 * size]
    parts = gate_gradients, candidate_gradients.reshape(PARTIAL_PRODUCT_COUNT, -1, size)
    weight_gradients = torch.cat([part.transpose(1, 2) @ previous for part in parts], 1)
    return input_gradients, weight_gradients.unflatten(0, (group_count, -1)).float().sum(1).to(weights.dtype), None


_run_forward.register_fake(lambda inputs, weights, _: inputs.new_empty(*inputs.shape[:2], weights.shape[-1]))
_run_backward.register_fake(
    lambda inputs, _, previous, __: (inputs.new_empty(inputs.shape), previous.new_empty(previous.shape))
)
_run_forward.register_autograd(_compute_gradients, setup_context=_save_context)

if torch.cuda.is_available():
    from . import gru_cuda

    _run_forward.register_kernel("cuda", gru_cuda.run_forward)
    _run_backward.register_kernel("cuda", gru_cuda.run_backward)


def run_gru(inputs: Tensor, weights: Tensor, initial: Tensor) -> Tensor:
    """Returns the hidden state after each step.

    `inputs` is (sequence, step, 3H), `weights` (group, 3H, H) and `initial` (sequence, H).
    Consecutive groups of sequences use consecutive `weights`.
    """
    return _run_forward(inputs, weights.to(inputs.dtype), initial.to(inputs.dtype))
