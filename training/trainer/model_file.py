"""Networks to and from the quantized model file that `docs/model-format.md` describes."""

from dataclasses import dataclass
from typing import Any

import msgpack
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from wienerdenoise._native import training as native

from .models.band_gru import BandGruNetwork
from .models.dual_path import DualPathNetwork
from .models.network import Network

MAX_WEIGHT = 63
BLOCK_LENGTH = 64
# The limit on the norm of the 32 weights that share a 16-bit sum is 163. Rounding adds at most 0.5 * sqrt(32).
MAX_UNROUNDED_NORM = 160


@dataclass
class Layer:
    """Views of a linear layer's parameters. The file stores each output's values times its `output_factors`."""

    weight: Tensor
    bias: Tensor | None
    is_norm_bounded: bool
    output_factors: Tensor | float = 1

    def quantize(self) -> dict[str, Any]:
        magnitude_scales = self.weight.abs().amax(1) / MAX_WEIGHT
        blocks = F.pad(self.weight, (0, -self.weight.shape[1] % BLOCK_LENGTH)).unflatten(
            1, (-1, BLOCK_LENGTH // 4, 2, 2)
        )
        norm_scales = blocks.norm(dim=(2, 4)).amax((1, 2)) / MAX_UNROUNDED_NORM
        scales = magnitude_scales.maximum(norm_scales * self.is_norm_bounded).clamp_min(1e-9)
        biases = torch.zeros_like(scales) if self.bias is None else self.bias
        return {
            "inputs": self.weight.shape[1],
            "weights": (self.weight / scales[:, None]).round().to(torch.int8).numpy().tobytes(),
            "scales": (scales * self.output_factors).tolist(),
            "biases": (biases * self.output_factors).tolist(),
        }

    def load(self, stored: dict[str, Any]) -> None:
        weights = torch.tensor(np.frombuffer(stored["weights"], np.int8)).view(self.weight.shape)
        self.weight.copy_(weights * (torch.tensor(stored["scales"]) / self.output_factors)[:, None])
        if self.bias is not None:
            self.bias.copy_(torch.tensor(stored["biases"]) / self.output_factors)


def _map_dual_path(network: Any) -> dict[str, Any]:
    def map_linear(linear: nn.Linear) -> Layer:
        return Layer(linear.weight, linear.bias, is_norm_bounded=True)

    def map_recurrent(gru: Any) -> list[Layer]:
        return [Layer(weight, None, is_norm_bounded=True) for weight in gru.recurrent_weight]

    blocks = [
        {
            "dereverb_bias": biases[0],
            "isolate_voice_bias": biases[1],
            "time_gru": {
                "input": map_linear(gru.input),
                "hidden": map_recurrent(gru)[0],
                "output_scale": gru.output_scale,
            },
            "mixer": {"input": map_linear(mixer.input), "mixing": mixer.mixing, "output": map_linear(mixer.output)},
        }
        for biases, gru, mixer in zip(network.condition_bias, network.time_grus, network.mixers, strict=True)
    ]
    fullband = network.fullband_gru
    return {
        "embedding": map_linear(network.embedding),
        "position_bias": network.position_bias,
        "convolution": map_linear(network.convolution),
        "blocks": blocks,
        "fullband_gru": {
            "compress": map_linear(fullband.compress),
            "input": map_linear(fullband.input),
            "hidden": map_recurrent(fullband),
            "output": map_linear(fullband.output),
            "expand": fullband.expand.weight.T,
        },
        "decoder": map_linear(network.decoder),
        "head": map_linear(network.head),
    }


def _map_band_gru(network: Any) -> dict[str, Any]:
    # The product's gates are sigmoid(2x), and torch.nn.GRU's are sigmoid(x).
    factors = torch.tensor([0.5, 0.5, 1]).repeat_interleave(network.hidden_size)
    grus = [
        {
            "input": Layer(gru.weight_ih_l0, gru.bias_ih_l0, is_norm_bounded=False, output_factors=factors),
            "state": Layer(gru.weight_hh_l0, gru.bias_hh_l0, is_norm_bounded=False, output_factors=factors),
        }
        for gru in network.grus
    ]
    return {
        "input": Layer(network.input.weight, network.input.bias, is_norm_bounded=False),
        "grus": grus,
        "output": Layer(network.head.weight, network.head.bias, is_norm_bounded=False),
        "taps": network.taps,
    }


def _map_parameters(network: Network) -> dict[str, Any]:
    """The file's structure, with a Layer or a view of a parameter at each leaf."""
    return _map_dual_path(network) if isinstance(network, DualPathNetwork) else _map_band_gru(network)


def _export_tree(node: Any) -> Any:
    match node:
        case dict():
            return {key: _export_tree(child) for key, child in node.items()}
        case list():
            return [_export_tree(child) for child in node]
        case Layer():
            return node.quantize()
    return node.flatten().tolist()


def _load_tree(node: Any, stored: Any) -> None:
    match node:
        case dict():
            for key, child in node.items():
                _load_tree(child, stored[key])
        case list():
            for child, stored_child in zip(node, stored, strict=True):
                _load_tree(child, stored_child)
        case Layer():
            node.load(stored)
        case _:
            node.copy_(torch.tensor(stored).view(node.shape))


def _pack_model(key: str, pair: dict[str, Any]) -> bytes:
    model_bytes: bytes = native.create_model_file(msgpack.packb({key: pair}, use_single_float=True))
    return model_bytes


def _unpack_model(model_bytes: bytes) -> dict[str, Any]:
    model: dict[str, Any] = msgpack.unpackb(native.read_model_payload(model_bytes))
    return model


@torch.no_grad()
def serialize_networks(normal: Network, low_latency: Network | None) -> bytes:
    """The networks must be on the CPU. Raises ValueError if the product would refuse the model."""
    pair: dict[str, Any] = {}
    for name, network in ("normal", normal), ("low_latency", low_latency):
        pair[name] = _export_tree(_map_parameters(network)) if network else None
        if isinstance(network, DualPathNetwork):
            first_stages = _unpack_model(network.first_stage_model)["neural"]
            pair[name]["first_stage"] = first_stages.get(name) or first_stages["normal"]
    return _pack_model("dual_path" if isinstance(normal, DualPathNetwork) else "neural", pair)


@torch.no_grad()
def deserialize_network(model_bytes: bytes, low_latency: bool = False) -> Network:
    ((key, pair),) = _unpack_model(model_bytes).items()
    if key not in ("dual_path", "neural"):
        raise ValueError(f"expected a model with a network, found a {key} model")
    stored = (low_latency and pair.get("low_latency")) or pair["normal"]
    network: Network
    if key == "dual_path":
        first_stages = {name: stored_network and stored_network["first_stage"] for name, stored_network in pair.items()}
        network = DualPathNetwork(_pack_model("neural", first_stages))
    else:
        network = BandGruNetwork(hidden_size=len(stored["input"]["scales"]), gru_count=len(stored["grus"]))
    _load_tree(_map_parameters(network), stored)
    return network
