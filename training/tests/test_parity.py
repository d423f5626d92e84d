"""PyTorch against the product, for both networks."""

import numpy as np
import pytest
import torch
import wienerdenoise

from trainer.model_file import deserialize_network, serialize_networks
from trainer.models.gru import run_gru
from trainer.stft import SAMPLE_RATE, Framing


def measure_snr_db(reference, actual):
    return 10 * np.log10(np.sum(reference**2) / np.sum((actual - reference) ** 2))


@pytest.mark.parametrize(
    ("file_name", "settings"),
    [
        ("neural.model", {}),
        ("neural.model", {"low_latency": True}),
        ("dual_path.model", {}),
        ("dual_path.model", {"low_latency": True}),
        ("dual_path.model", {"dereverb": True}),
        ("dual_path.model", {"isolate_voice": True}),
    ],
)
def test_the_product_computes_the_trainers_function(file_name, settings, models_directory, speech):
    # Differences have no DC offset, which only the product removes.
    noisy = np.diff(speech + np.random.default_rng(0).normal(0, 0.003, len(speech))).astype(np.float32)
    low_latency = settings.get("low_latency", False)
    network = deserialize_network((models_directory / file_name).read_bytes(), low_latency)
    conditions = torch.tensor([[settings.get("dereverb", 0), settings.get("isolate_voice", 0)]]).float()
    expected = network.denoise(torch.tensor(noisy)[None], Framing.create(low_latency, "cpu"), conditions)[0].numpy()
    actual = wienerdenoise.denoise(noisy, SAMPLE_RATE, method=network.method, max_reduction=100, floor=-60, **settings)
    # Only the product limits the second stage at the start of a stream.
    start = int(0.85 * SAMPLE_RATE) if network.method == "neural" else 0
    assert measure_snr_db(expected[start:], noisy[start:]) < 15
    assert measure_snr_db(expected[start:], actual[start:]) > 35


@pytest.mark.parametrize("file_name", ["neural.model", "dual_path.model"])
def test_weights_survive_a_round_trip_through_the_model_file(file_name, models_directory):
    model_bytes = (models_directory / file_name).read_bytes()
    networks = [deserialize_network(model_bytes, low_latency) for low_latency in (False, True)]
    written = serialize_networks(*networks)
    for low_latency, network in enumerate(networks):
        restored = deserialize_network(written, bool(low_latency)).state_dict()
        for name, weights in network.state_dict().items():
            assert (restored[name] - weights).norm() <= 0.015 * weights.norm(), name
    with pytest.raises(ValueError, match="truncated"):
        deserialize_network(written[:-1])


def test_the_gru_operator_has_the_outputs_and_gradients_of_torch_gru():
    torch.manual_seed(0)
    reference = torch.nn.GRU(24, 8, bias=False, batch_first=True).double()
    reference.weight_ih_l0.data = torch.eye(24).double()
    inputs = torch.randn(8, 16, 24, dtype=torch.double, requires_grad=True)
    initial = torch.randn(8, 8, dtype=torch.double)
    outputs = reference(inputs, initial[None])[0], run_gru(inputs, reference.weight_hh_l0[None], initial)
    expected, actual = (torch.autograd.grad(output.sin().sum(), [inputs, reference.weight_hh_l0]) for output in outputs)
    torch.testing.assert_close(outputs[1], outputs[0])
    torch.testing.assert_close(actual, expected, rtol=1e-5, atol=1e-5)
