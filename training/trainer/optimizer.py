"""Muon (Jordan et al., 2024) for weight matrices and Adam for the rest, without host synchronization."""

from collections import defaultdict

import torch
import torch.nn.functional as F
from torch import Tensor, nn

ADAM_PARAMETER_NAMES = ("bias", "scale", "mixing", "head", "compress", "expand", "taps")
MUON_RELATIVE_RATE = 4
MOMENTUM = 0.95
WEIGHT_DECAY = 0.02
MAX_AVERAGE_STEPS = 1000
SMALL_BLOCK_SHAPE = (64, 192)


def orthogonalize(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz steps on a batch of matrices."""
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    x = x.bfloat16() if x.is_cuda else x
    for _ in range(5):
        gram = x @ x.transpose(1, 2)
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.float()


def split_into_blocks(indices: Tensor) -> list[Tensor]:
    """Splits a matrix of parameter indices into the blocks that are orthogonalized separately.

    Small blocks are padded to one shape, so that they form one batch. Zero padding does not change the result,
    and index -1 refers to a spare zero.
    """
    rows = indices.flatten(0, -2)
    row_count, column_count = SMALL_BLOCK_SHAPE
    if len(rows) % row_count == 0 and rows.shape[1] <= column_count:
        return list(F.pad(rows, (0, column_count - rows.shape[1]), value=-1).split(row_count))
    return list(rows.split(rows.shape[1]))


class Optimizer(nn.Module):
    """Moves the network's parameters into one flat tensor, so that an update is a few kernels."""

    values: Tensor
    average_values: Tensor  # a moving average of `values`, which is what training delivers
    momentum: Tensor
    variance: Tensor
    step_count: Tensor
    typical_norm: Tensor

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.shapes = {name: parameter.shape for name, parameter in network.named_parameters()}
        values = nn.utils.parameters_to_vector(network.parameters()).detach()
        nn.utils.vector_to_parameters(values, network.parameters())
        self.register_buffer("values", values)
        self.register_buffer("average_values", values.clone())
        self.register_buffer("momentum", torch.zeros_like(values))
        self.register_buffer("variance", torch.zeros_like(values))
        self.register_buffer("step_count", values.new_zeros(()))
        self.register_buffer("typical_norm", values.new_zeros(()))
        self.learning_rate = values.new_zeros(())
        self.is_matrix = torch.zeros_like(values)
        blocks_by_shape = defaultdict(list)
        for name, indices in self.split_parameters(torch.arange(len(values), device=values.device)).items():
            if not any(part in name for part in ADAM_PARAMETER_NAMES):
                self.is_matrix[indices] = 1
                for block in split_into_blocks(indices):
                    blocks_by_shape[block.shape].append(block)
        self.block_indices = [torch.stack(blocks) % (len(values) + 1) for blocks in blocks_by_shape.values()]

    def split_parameters(self, values: Tensor) -> dict[str, Tensor]:
        parts = values.split([shape.numel() for shape in self.shapes.values()])
        return {name: part.view(shape) for (name, shape), part in zip(self.shapes.items(), parts, strict=True)}

    def get_average_weights(self) -> dict[str, Tensor]:
        return self.split_parameters(self.average_values.cpu().clone())

    @torch.no_grad()
    def apply_gradients(self, gradients: tuple[Tensor, ...]) -> None:
        gradient = torch.cat([part.flatten() for part in gradients]).nan_to_num(0, 0, 0)
        self.step_count += 1
        coefficient = (1 / self.step_count).clamp_min(0.01)
        norm = gradient.norm()
        max_norm = torch.where(self.step_count < 50, norm, 2 * self.typical_norm)
        self.typical_norm.lerp_(norm.minimum(max_norm), coefficient)
        gradient *= (max_norm / (norm + 1e-12)).clamp_max(1)

        self.momentum.lerp_(gradient, 1 - MOMENTUM)
        self.variance.lerp_(gradient.square(), coefficient)
        nesterov = F.pad(gradient.lerp(self.momentum, MOMENTUM), (0, 1))
        update = F.pad(nesterov[:-1] / (self.variance.sqrt() + 1e-10), (0, 1))
        for indices in self.block_indices:
            update.scatter_(0, indices.flatten(), MUON_RELATIVE_RATE * orthogonalize(nesterov[indices]).flatten())
        decay = MUON_RELATIVE_RATE * WEIGHT_DECAY * self.is_matrix * self.values
        self.values -= self.learning_rate * (update[:-1] + decay)
        self.average_values.lerp_(self.values, (10 / self.step_count).clamp(1 / MAX_AVERAGE_STEPS, 1))
