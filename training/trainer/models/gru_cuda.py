# mypy: allow-untyped-defs
# Triton reads the annotations of a kernel's parameters, so pointers have none.
"""The GRU recurrence on a GPU: one Triton kernel per pass, with the weights in registers."""

import torch
import triton
import triton.language as tl
from torch import Tensor

BLOCK_SEQUENCES = 16


@triton.jit
def _compute_gates(input_pointers, hidden, reset_weight, update_weight, candidate_weight, SIZE: tl.constexpr):
    reset = tl.sigmoid(tl.load(input_pointers).to(tl.float32) + tl.dot(hidden, reset_weight))
    update = tl.sigmoid(tl.load(input_pointers + SIZE).to(tl.float32) + tl.dot(hidden, update_weight))
    recurrent = tl.dot(hidden, candidate_weight)
    candidate = 2 * tl.sigmoid(2 * (tl.load(input_pointers + 2 * SIZE).to(tl.float32) + reset * recurrent)) - 1
    return reset, update, recurrent, candidate


@triton.jit
def _load_weights(pointers, SIZE: tl.constexpr):
    return tl.load(pointers), tl.load(pointers + SIZE * SIZE), tl.load(pointers + 2 * SIZE * SIZE)


@triton.jit
def _forward_kernel(
    inputs, weights, initial, outputs,
    STEP_COUNT: tl.constexpr, GROUP_SIZE: tl.constexpr, SIZE: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    sequences = (tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))[:, None]
    columns = tl.arange(0, SIZE)[None, :]
    weights += tl.program_id(0) * BLOCK // GROUP_SIZE * 3 * SIZE * SIZE
    reset_weight, update_weight, candidate_weight = _load_weights(
        weights + columns * SIZE + tl.arange(0, SIZE)[:, None], SIZE
    )
    hidden = tl.load(initial + sequences * SIZE + columns).to(tl.float32)
    for step in tl.range(STEP_COUNT, num_stages=3):
        rows = sequences * STEP_COUNT + step
        _, update, _, candidate = _compute_gates(
            inputs + rows * 3 * SIZE + columns,
            hidden.to(reset_weight.dtype),
            reset_weight,
            update_weight,
            candidate_weight,
            SIZE,
        )
        hidden = candidate + update * (hidden - candidate)
        tl.store(outputs + rows * SIZE + columns, hidden.to(reset_weight.dtype))


@triton.jit
def _backward_kernel(
    inputs, weights, previous_outputs, output_gradients, input_gradients, candidate_gradients,
    STEP_COUNT: tl.constexpr, GROUP_SIZE: tl.constexpr, SIZE: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    sequences = (tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))[:, None]
    columns = tl.arange(0, SIZE)[None, :]
    weight_rows = tl.arange(0, SIZE)[:, None]
    weights += tl.program_id(0) * BLOCK // GROUP_SIZE * 3 * SIZE * SIZE
    reset_weight, update_weight, candidate_weight = _load_weights(weights + columns * SIZE + weight_rows, SIZE)
    reset_transposed, update_transposed, candidate_transposed = _load_weights(
        weights + columns + weight_rows * SIZE, SIZE
    )
    hidden_gradient = tl.zeros((BLOCK, SIZE), tl.float32)
    for reverse_step in tl.range(STEP_COUNT, num_stages=3):
        rows = sequences * STEP_COUNT + (STEP_COUNT - 1 - reverse_step)
        previous = tl.load(previous_outputs + rows * SIZE + columns)
        reset, update, recurrent, candidate = _compute_gates(
            inputs + rows * 3 * SIZE + columns, previous, reset_weight, update_weight, candidate_weight, SIZE
        )
        hidden_gradient += tl.load(output_gradients + rows * SIZE + columns).to(tl.float32)
        candidate_gradient = hidden_gradient * (1 - update) * (1 - candidate * candidate)
        update_gradient = (hidden_gradient * (previous.to(tl.float32) - candidate) * update * (1 - update)).to(
            previous.dtype
        )
        reset_gradient = (candidate_gradient * recurrent * reset * (1 - reset)).to(previous.dtype)
        recurrent_gradient = (candidate_gradient * reset).to(previous.dtype)
        hidden_gradient = tl.dot(reset_gradient, reset_transposed, hidden_gradient * update)
        hidden_gradient = tl.dot(update_gradient, update_transposed, hidden_gradient)
        hidden_gradient = tl.dot(recurrent_gradient, candidate_transposed, hidden_gradient)
        tl.store(input_gradients + rows * 3 * SIZE + columns, reset_gradient)
        tl.store(input_gradients + rows * 3 * SIZE + SIZE + columns, update_gradient)
        tl.store(input_gradients + rows * 3 * SIZE + 2 * SIZE + columns, candidate_gradient.to(previous.dtype))
        tl.store(candidate_gradients + rows * SIZE + columns, recurrent_gradient)


def _launch_kernel(kernel: triton.JITFunction, inputs: Tensor, weights: Tensor, *others: Tensor) -> None:
    sequence_count, step_count, _ = inputs.shape
    group_size = sequence_count // len(weights)
    if group_size % BLOCK_SEQUENCES:
        raise ValueError(f"on a GPU the batch size must be a multiple of {BLOCK_SEQUENCES}, found {group_size}")
    tensors = (tensor.contiguous() for tensor in (inputs, weights, *others))
    sizes = (step_count, group_size, weights.shape[-1], BLOCK_SEQUENCES)
    kernel[(sequence_count // BLOCK_SEQUENCES,)](*tensors, *sizes, num_warps=4)


def run_forward(inputs: Tensor, weights: Tensor, initial: Tensor) -> Tensor:
    outputs = inputs.new_empty(*inputs.shape[:2], weights.shape[-1])
    _launch_kernel(_forward_kernel, inputs, weights, initial, outputs)
    return outputs


def run_backward(inputs: Tensor, weights: Tensor, previous: Tensor, gradients: Tensor) -> tuple[Tensor, Tensor]:
    input_gradients = torch.empty_like(inputs, memory_format=torch.contiguous_format)
    candidate_gradients = previous.new_empty(previous.shape)
    _launch_kernel(_backward_kernel, inputs, weights, previous, gradients, input_gradients, candidate_gradients)
    return input_gradients, candidate_gradients
