"""The GRU recurrence on a CPU: one matrix product and one fused kernel per step."""

import torch
from torch import Tensor


def _compute_gates(inputs: Tensor, recurrent: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    reset_input, update_input, candidate_input = inputs.chunk(3, -1)
    reset_recurrent, update_recurrent, candidate_recurrent = recurrent.chunk(3, -1)
    reset = torch.sigmoid(reset_input + reset_recurrent)
    update = torch.sigmoid(update_input + update_recurrent)
    candidate = 2 * torch.sigmoid(2 * (candidate_input + reset * candidate_recurrent)) - 1
    return reset, update, candidate


@torch.compile(dynamic=False)
def _run_cell(inputs: Tensor, recurrent: Tensor, hidden: Tensor) -> Tensor:
    _, update, candidate = _compute_gates(inputs, recurrent)
    return candidate + update * (hidden - candidate)


@torch.compile(dynamic=False)
def _run_cell_backward(
    inputs: Tensor, recurrent: Tensor, previous: Tensor, gradient: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Returns the gradients of `recurrent`, of the candidate's input, and of `previous` through the update gate."""
    reset, update, candidate = _compute_gates(inputs, recurrent)
    candidate_gradient = gradient * (1 - update) * (1 - candidate * candidate)
    reset_gradient = candidate_gradient * recurrent.chunk(3, -1)[2] * reset * (1 - reset)
    update_gradient = gradient * (previous - candidate) * update * (1 - update)
    recurrent_gradient = torch.cat([reset_gradient, update_gradient, candidate_gradient * reset], -1)
    return recurrent_gradient, candidate_gradient, gradient * update


def _multiply_grouped(rows: Tensor, weights: Tensor) -> Tensor:
    return (rows.unflatten(0, (len(weights), -1)) @ weights).flatten(0, 1)


def run_forward(inputs: Tensor, weights: Tensor, initial: Tensor) -> Tensor:
    transposed = weights.transpose(1, 2).contiguous()
    hidden = initial
    outputs = []
    for step_inputs in inputs.unbind(1):
        hidden = _run_cell(step_inputs, _multiply_grouped(hidden, transposed), hidden)
        outputs.append(hidden)
    return torch.stack(outputs, 1)


def run_backward(inputs: Tensor, weights: Tensor, previous: Tensor, gradients: Tensor) -> tuple[Tensor, Tensor]:
    size = weights.shape[-1]
    transposed = weights.transpose(1, 2).contiguous()
    input_gradients = inputs.new_empty(inputs.shape)
    candidate_gradients = previous.new_empty(previous.shape)
    state_gradient = previous.new_zeros(len(previous), size)
    for step in reversed(range(inputs.shape[1])):
        recurrent = _multiply_grouped(previous[:, step], transposed)
        recurrent_gradient, candidate_gradient, state_gradient = _run_cell_backward(
            inputs[:, step], recurrent, previous[:, step], gradients[:, step] + state_gradient
        )
        state_gradient += _multiply_grouped(recurrent_gradient, weights)
        input_gradients[:, step, : 2 * size] = recurrent_gradient[:, : 2 * size]
        input_gradients[:, step, 2 * size :] = candidate_gradient
        candidate_gradients[:, step] = recurrent_gradient[:, 2 * size :]
    return input_gradients, candidate_gradients
