"""The optimization loop. On a GPU, one step is one replay of a CUDA graph."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import torch
import torch.nn.functional as F
from torch import Tensor

from .data.chunks import Chunk, split_scenes
from .data.scenes import SceneGenerator
from .losses.total import Loss, LossWeights
from .models.network import Network
from .optimizer import Optimizer
from .stft import Framing

CHUNK_COUNTS = {"cuda": 4, "cpu": 8}  # per scene, by device type
STATE_CARRY_PROBABILITY = 0.3  # a new scene inherits an old state, which teaches streams of any length
GPU_PREFETCH_COUNT = 4
WARMUP_STEPS = 150
DECAY_START = 0.3  # the fraction of a run after which the learning rate falls linearly to zero


def compute_rate_factor(step: int, step_count: int) -> float:
    warmup_steps = min(WARMUP_STEPS, step_count / 10)
    return min((step + 1) / warmup_steps, 1, (1 - step / step_count) / (1 - DECAY_START))


class Trainer:
    def __init__(self, network: Network, framing: Framing, generator: SceneGenerator) -> None:
        self.network = network
        self.framing = framing
        self.generator = generator
        self.chunk_count = CHUNK_COUNTS[generator.device]
        self.optimizer = Optimizer(network)
        self.loss = Loss().to(generator.device)
        # A CUDA graph reads and writes fixed addresses, so each step's data is copied into these tensors.
        self.chunk = Chunk(
            *(tensor.clone(memory_format=torch.contiguous_format) for tensor in self.generate_chunks()[0])
        )
        self.state = network.create_state(generator.batch_size)
        self.metric_sums = self.state.new_zeros(1 + len(LossWeights._fields))
        self.run_network = torch.compile(network, dynamic=False)
        self.compute_loss = torch.compile(self._compute_loss, dynamic=False)
        self.run_step = self._capture_graph() if self.state.is_cuda else self._run_step

    def generate_chunks(self) -> list[Chunk]:
        return list(split_scenes(self.generator.synthesize_scenes(), self.network, self.framing, self.chunk_count))

    def _generate_chunks_on_stream(self, stream: torch.cuda.Stream) -> list[Chunk]:
        """On the default stream, each transfer to or from the CPU would block the optimization steps."""
        with torch.cuda.stream(stream):
            chunks = self.generate_chunks()
        stream.synchronize()
        for tensor in itertools.chain.from_iterable(chunks):
            tensor.record_stream(torch.cuda.default_stream())
        return chunks

    def iterate_batches(self) -> Iterator[list[Chunk]]:
        """Some features are computed on the CPU, so a GPU needs batches that are prepared in advance."""
        while not self.state.is_cuda:
            yield self.generate_chunks()
        with ThreadPoolExecutor(GPU_PREFETCH_COUNT) as executor:
            streams = [torch.cuda.Stream() for _ in range(GPU_PREFETCH_COUNT)]
            torch.cuda.synchronize()
            pending = deque(executor.submit(self._generate_chunks_on_stream, stream) for stream in streams)
            for stream in itertools.cycle(streams):
                chunks = pending.popleft().result()
                pending.append(executor.submit(self._generate_chunks_on_stream, stream))
                yield chunks

    def _compute_loss(self, parameters: tuple[Tensor, ...], voice_logit: Tensor, chunk: Chunk) -> tuple[Tensor, Tensor]:
        output = self.framing.compute_istft(self.network.apply_filter(chunk.spectra, self.framing, parameters))
        voice_loss = F.binary_cross_entropy_with_logits(voice_logit, chunk.is_voice)
        return self.loss(output, chunk.target, chunk.noisy, voice_loss)

    def _run_step(self) -> None:
        with torch.autocast("cuda", torch.bfloat16, enabled=self.state.is_cuda, cache_enabled=False):
            output = self.run_network(self.chunk.features, self.chunk.conditions, self.state)
        total, terms = self.compute_loss(output.filter_parameters, output.voice_logit, self.chunk)
        self.optimizer.apply_gradients(torch.autograd.grad(total, list(self.network.parameters())))
        self.state.copy_(output.state.detach().nan_to_num())
        self.metric_sums += torch.cat([total.detach()[None], terms])

    def _capture_graph(self) -> Callable[[], None]:
        """Compiles and records one step. The learning rate is still zero, so the weights do not change."""
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):
                self._run_step()
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream):
            self._run_step()
        self.metric_sums.zero_()
        return graph.replay

    def take_metrics(self, step_count: int) -> dict[str, float]:
        """Returns the mean loss and its terms over the `step_count` steps since the last call."""
        means = (self.metric_sums / step_count).tolist()
        self.metric_sums.zero_()
        return dict(zip(("loss", *LossWeights._fields), means, strict=True))

    def iterate_steps(self) -> Iterator[None]:
        """Runs one step for each iteration, at `optimizer.learning_rate`."""
        # Several batches of scenes take turns, each at another position, so that consecutive steps are independent.
        batches = self.iterate_batches()
        streams = [iter(next(batches)[index:]) for index in range(self.chunk_count)]
        states = [torch.zeros_like(self.state) for _ in streams]
        for index in itertools.cycle(range(self.chunk_count)):
            chunk = next(streams[index], None)
            if chunk is None:
                streams[index] = iter(next(batches))
                chunk = next(streams[index])
                states[index] *= self.generator.sample_bernoulli(STATE_CARRY_PROBABILITY)
            for destination, source in zip((*self.chunk, self.state), (*chunk, states[index]), strict=True):
                destination.copy_(source)
            self.run_step()
            states[index].copy_(self.state)
            yield
