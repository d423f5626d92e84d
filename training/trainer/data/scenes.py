"""Synthesizes batches of noisy scenes and their targets on the training device."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..stft import SAMPLE_RATE
from . import scene_config as config
from . import synthesis
from .augmentation import UNLIMITED_HZ, BatchSampler, convert_db_to_gain, upsample_response
from .clip_bank import EXCERPT_LENGTH, ClipBank, WeightedClips
from .corpus import PAUSE_COUNT, RIR_LENGTH, RIR_PEAK_INDEX, Clip, Corpus, align_rir, create_clip

SCENE_LENGTH = 327_680
SCENE_END_S = SCENE_LENGTH / SAMPLE_RATE + 0.1
MAX_BABBLE_TALKERS = 20


class Scenes(NamedTuple):
    """The signals are scaled so that active speech has unit power."""

    noisy: Tensor
    target: Tensor
    conditions: Tensor  # (batch, 2): `dereverb` and `isolate-voice`
    nyquist_hz: Tensor


class RoomResponses(NamedTuple):
    """Frequency responses of a room, as it is and as the target keeps it."""

    full: Tensor
    target: Tensor


class SyntheticClips(NamedTuple):
    syllables: list[Clip]
    stationary_noise: list[Clip]
    impacts: list[Clip]
    machine_hum: list[Clip]
    rirs: list[Tensor]

    @staticmethod
    def create(count: int, seed: int) -> "SyntheticClips":
        """Creates `count` clips of each kind."""
        rng = np.random.default_rng(seed)

        def create_clips(generate: Callable[[np.random.Generator], np.ndarray]) -> list[Clip]:
            return [create_clip(generate(rng)) for _ in range(count)]

        return SyntheticClips(
            syllables=create_clips(synthesis.generate_syllables),
            stationary_noise=create_clips(synthesis.generate_colored_noise),
            impacts=create_clips(synthesis.generate_impacts),
            machine_hum=create_clips(synthesis.generate_machine_hum),
            rirs=[align_rir(synthesis.generate_rir(rng)) for _ in range(count)],
        )


class SceneGenerator(BatchSampler):
    def __init__(
        self, corpus: Corpus, synthetic: SyntheticClips, has_conditions: bool, batch_size: int, device: str
    ) -> None:
        super().__init__(batch_size, device)
        self.has_conditions = has_conditions
        self.rirs = torch.stack(corpus.rir + synthetic.rirs).to(device)
        self.rir_delay_s = (torch.arange(RIR_LENGTH, device=device) - RIR_PEAK_INDEX) / SAMPLE_RATE
        speech_groups = [
            WeightedClips(corpus.speech, 1),
            WeightedClips(synthetic.syllables, config.SYNTHETIC_SPEECH_FRACTION),
        ]
        self.speech = ClipBank(speech_groups, device)
        babble_batches = (self.synthesize_babble().cpu() for _ in range(math.ceil(len(synthetic.impacts) / batch_size)))
        babble = [create_clip(row.numpy()) for batch in babble_batches for row in batch]
        noise_groups = [
            WeightedClips(corpus.noise, config.RECORDED_NOISE_FRACTION),
            WeightedClips(corpus.music, config.MUSIC_FRACTION),
            WeightedClips(babble, config.BABBLE_FRACTION),
            WeightedClips(synthetic.stationary_noise, config.STATIONARY_NOISE_FRACTION),
            WeightedClips(synthetic.impacts, config.IMPACT_FRACTION),
            WeightedClips(synthetic.machine_hum, config.MACHINE_HUM_FRACTION),
        ]
        self.noise = ClipBank(noise_groups, device)

    def read_speech(self, indices: Tensor, speed: Tensor, start_s: Tensor, envelope: Tensor) -> Tensor:
        """An excerpt that has a pause of the recording at `start_s`."""
        pauses = self.speech.pause_offsets[indices, torch.randint(PAUSE_COUNT, indices.shape, device=self.device)]
        lengths = self.speech.lengths[indices]
        offsets = (pauses - (start_s * SAMPLE_RATE * speed).long()) % lengths
        return self.speech.read_excerpts(indices, offsets, lengths, speed, envelope)

    def read_recorded_speech(self, start_s: Tensor, envelope: Tensor) -> Tensor:
        """For voices that can be noise. Synthetic syllables are always speech."""
        indices = self.speech.sample_indices(self.batch_size, first_group_only=True)
        return self.read_speech(indices, self.sample_mixture(config.SPEECH_SPEEDS), start_s, envelope)

    def sample_reflections(self) -> Tensor:
        """A room response of unit energy without its direct path. Its decay is shortened at random."""
        rirs = self.rirs[torch.randint(len(self.rirs), (self.batch_size,), device=self.device)]
        after_direct_path = ((self.rir_delay_s - 0.001) / 0.001).clamp(0, 1)
        decay = torch.exp(-self.sample_uniform(-6, 10).clamp_min(0) * self.rir_delay_s)
        return F.normalize(rirs * after_direct_path * decay, dim=1)

    def compute_room_responses(self, reflections: Tensor, dereverb: Tensor) -> RoomResponses:
        delay_s = torch.where(dereverb, config.DEREVERB_TARGET_DELAY_S, config.DEFAULT_TARGET_DELAY_S)
        decay_s = torch.where(dereverb, config.DEREVERB_TARGET_DECAY_S, config.DEFAULT_TARGET_DECAY_S)
        target_decay = 10 ** (-3 * (self.rir_delay_s - delay_s).clamp_min(0) / decay_s)
        rirs = F.normalize((self.rir_delay_s == 0) + reflections, dim=1)
        return RoomResponses(torch.fft.rfft(rirs, EXCERPT_LENGTH), torch.fft.rfft(rirs * target_decay, EXCERPT_LENGTH))

    def synthesize_babble(self) -> Tensor:
        talker_count = self.sample_log_uniform(4, MAX_BABBLE_TALKERS)
        voices = torch.zeros(self.batch_size, EXCERPT_LENGTH, device=self.device)
        for index in range(MAX_BABBLE_TALKERS):
            envelope = self.sample_gain_drift(6, self.sample_uniform(0, 3)) * (index < talker_count)
            voices += self.read_recorded_speech(self.sample_uniform(0, 5), envelope)
        rirs = (self.rir_delay_s == 0) + self.sample_reflections() * self.sample_gain(-3, 15)
        return torch.fft.irfft(torch.fft.rfft(voices) * torch.fft.rfft(rirs, EXCERPT_LENGTH))

    def synthesize_turns(self, indices: Tensor, speed: Tensor, start_s: Tensor, isolate: Tensor) -> Tensor:
        """Two turns with a pause between them. Without `isolate`, the second may be much quieter."""
        pause_s = (start_s + self.sample_uniform(*config.FIRST_TURN_S)).clamp_max(SCENE_END_S)
        resume_s = pause_s + self.sample_log_uniform(*config.PAUSE_S)
        drift = self.sample_gain_drift(8, self.sample_uniform(0, 3))
        first_turn = self.read_speech(indices, speed, start_s, drift * self.build_gate(start_s, pause_s))

        is_same_talker = self.sample_bernoulli(config.SAME_TALKER_PROBABILITY)
        indices = torch.where(is_same_talker, indices, self.speech.sample_indices(self.batch_size))
        speed = torch.where(is_same_talker, speed, self.sample_mixture(config.SPEECH_SPEEDS))
        gain = torch.where(
            is_same_talker | isolate,
            self.sample_gain(*config.SAME_TALKER_LEVEL_DB),
            self.sample_gain(*config.OTHER_TALKER_LEVEL_DB),
        )
        return first_turn + self.read_speech(
            indices, speed, resume_s, drift * gain * self.build_gate(resume_s, SCENE_END_S)
        )

    def synthesize_background_talker(self, near_start_s: Tensor, isolate: Tensor, is_dry: Tensor) -> Tensor:
        """Only a reverberant talker may speak first, since nothing else would mark it as distant."""
        speaks_first = self.sample_bernoulli(config.TALKER_SPEAKS_FIRST_PROBABILITY) & ~is_dry
        start_s = torch.where(speaks_first, -1, near_start_s.clamp_min(0) + self.sample_uniform(*config.TALKER_DELAY_S))
        removed_gain = self.sample_gain(*config.REMOVED_TALKER_LEVEL_DB) * self.sample_bernoulli(
            config.REMOVED_TALKER_PROBABILITY
        )
        kept_gain = self.sample_gain(*config.KEPT_TALKER_LEVEL_DB) * self.sample_bernoulli(
            config.KEPT_TALKER_PROBABILITY
        )
        return self.read_recorded_speech(
            start_s, torch.where(isolate, removed_gain, kept_gain) * self.build_gate(start_s, SCENE_END_S)
        )

    def synthesize_noise_spectrum(self, band_limit: Tensor) -> Tensor:
        """One noise of unit power. A short clip repeats, with or without a gap."""
        indices = self.noise.sample_indices(self.batch_size)
        lengths = self.noise.lengths[indices]
        has_gap = self.sample_bernoulli(config.SHORT_NOISE_GAP_PROBABILITY) & (
            lengths < config.SHORT_NOISE_S * SAMPLE_RATE
        )
        periods = lengths + (has_gap * self.sample_log_uniform(0.05, 3) * SAMPLE_RATE).long()
        envelope = self.sample_gain_drift(
            16, self.sample_bernoulli(config.NOISE_DRIFT_PROBABILITY) * self.sample_uniform(1, 6)
        )
        step = self.build_gate(self.sample_uniform(-1, 7), self.sample_uniform(8, 14)).maximum(
            self.sample_log_uniform(0.001, 0.5)
        )
        envelope = envelope * torch.where(self.sample_bernoulli(config.NOISE_STEP_PROBABILITY), step, 1)
        offsets = self.sample_uniform(0, 1) * periods
        noise = self.noise.read_excerpts(indices, offsets, periods, self.sample_mixture(config.NOISE_SPEEDS), envelope)

        has_low_pass = self.sample_bernoulli(config.NOISE_LOW_PASS_PROBABILITY)
        low_pass = self.sample_low_pass(torch.where(has_low_pass, self.sample_uniform(3000, 9000), UNLIMITED_HZ))
        equalizer = self.sample_equalizer(ripple_db=3.5, tilt_db_per_octave=2.5, probability=0.8)
        spectrum = torch.fft.rfft(noise) * upsample_response(equalizer * low_pass * band_limit)
        return spectrum * (EXCERPT_LENGTH / math.sqrt(2) / (torch.view_as_real(spectrum).norm(dim=(1, 2))[:, None] + 1))

    def synthesize_noise(self, band_limit: Tensor, room_response: Tensor) -> Tensor:
        spectrum = self.synthesize_noise_spectrum(band_limit)
        spectrum = torch.where(
            self.sample_bernoulli(config.REVERBERANT_NOISE_PROBABILITY), spectrum * room_response, spectrum
        )
        for level_db, probability in config.FURTHER_NOISES.items():
            spectrum += self.synthesize_noise_spectrum(band_limit) * (
                self.sample_bernoulli(probability) * self.sample_gain(*level_db)
            )
        return torch.fft.irfft(spectrum)[:, :SCENE_LENGTH]

    def sample_cutoff(self, speech_bandwidth_hz: Tensor) -> Tensor:
        """The scene's bandwidth seldom exceeds the speech's, or the network would learn that the high band is noise."""
        cutoff_hz = self.sample_mixture(config.CUTOFFS_HZ)
        is_fullband = speech_bandwidth_hz > config.MAX_WIDEBAND_HZ
        fullband_cutoff_hz = torch.where(speech_bandwidth_hz > 14_000, UNLIMITED_HZ, speech_bandwidth_hz + 1000)
        has_cutoff = self.sample_bernoulli(config.FULLBAND_SPEECH_CUTOFF_PROBABILITY)
        cutoff_hz = torch.where(
            is_fullband, torch.where(has_cutoff, cutoff_hz, fullband_cutoff_hz), cutoff_hz.clamp_max(8000)
        )
        return torch.where(self.sample_bernoulli(config.NOISE_ABOVE_SPEECH_BAND_PROBABILITY), UNLIMITED_HZ, cutoff_hz)

    @staticmethod
    def measure_active_rms(samples: Tensor) -> Tensor:
        frame_power = samples.unflatten(1, (-1, 1024)).square().mean(-1)
        is_active = frame_power >= 0.03 * frame_power.mean(1, keepdim=True)
        return ((frame_power * is_active).sum(1, keepdim=True) / is_active.sum(1, keepdim=True) + 1e-6).sqrt()

    def synthesize_scenes(self) -> Scenes:
        dereverb = self.sample_bernoulli(config.DEREVERB_PROBABILITY * self.has_conditions)
        isolate = self.sample_bernoulli(config.ISOLATE_PROBABILITY * self.has_conditions)
        indices = self.speech.sample_indices(self.batch_size)
        speed = self.sample_mixture(config.SPEECH_SPEEDS)
        start_s = self.sample_mixture(config.SPEECH_START_S)

        has_room = self.sample_bernoulli(
            torch.where(dereverb, config.DEREVERB_ROOM_PROBABILITY, config.ROOM_PROBABILITY)
        )
        near_gain = torch.where(
            dereverb, self.sample_gain(*config.DEREVERB_NEAR_REVERB_DB), self.sample_gain(*config.NEAR_REVERB_DB)
        )
        near_room = self.compute_room_responses(self.sample_reflections() * near_gain * has_room, dereverb)
        far_room = self.compute_room_responses(
            self.sample_reflections() * self.sample_gain(*config.FAR_REVERB_DB), dereverb
        )
        is_talker_dry = self.sample_bernoulli(torch.where(isolate, config.DRY_TALKER_PROBABILITY, 0.5)) & ~has_room

        cutoff_hz = self.sample_cutoff(self.speech.bandwidths_hz[indices] * speed)
        has_high_pass = self.sample_bernoulli(config.HIGH_PASS_PROBABILITY)
        high_pass = self.build_high_pass(torch.where(has_high_pass, self.sample_log_uniform(*config.HIGH_PASS_HZ), 15))
        band_limit = self.sample_low_pass(cutoff_hz) * high_pass
        response = upsample_response(
            self.sample_equalizer(ripple_db=2, tilt_db_per_octave=1.3, probability=0.75) * band_limit
        )

        speech = torch.fft.rfft(self.synthesize_turns(indices, speed, start_s, isolate))
        talker = torch.fft.rfft(self.synthesize_background_talker(start_s, isolate, is_talker_dry))
        voices = speech * near_room.full + talker * torch.where(is_talker_dry, near_room.full, far_room.full)
        target = (
            speech * near_room.target
            + talker * torch.where(is_talker_dry, near_room.target, far_room.target) * ~isolate
        )
        voices = torch.fft.irfft(voices * response)[:, :SCENE_LENGTH]
        target = torch.fft.irfft(target * response)[:, :SCENE_LENGTH]

        scale = ~self.sample_bernoulli(config.NO_SPEECH_PROBABILITY) / self.measure_active_rms(voices)
        noise_gain = convert_db_to_gain(-self.sample_mixture(config.SNR_DB))
        noisy = voices * scale + self.synthesize_noise(band_limit, far_room.full) * noise_gain

        # Clipped speech stays clipped in the target: a filter cannot restore it, and should not remove it.
        is_clipped = self.sample_bernoulli(config.CLIPPING_PROBABILITY)
        peak = torch.where(is_clipped, self.sample_log_uniform(*config.CLIPPING_LEVEL), 1e3)
        dither = torch.randn_like(noisy) * (
            self.sample_bernoulli(config.DITHER_PROBABILITY) * self.sample_gain(*config.DITHER_DB)
        )
        is_nyquist = self.sample_bernoulli(config.NYQUIST_CUTOFF_PROBABILITY) & ~is_clipped
        return Scenes(
            noisy=noisy.clamp(-peak, peak) + dither,
            target=(target * scale).clamp(-peak, peak),
            conditions=torch.cat([dereverb, isolate], 1).float(),
            nyquist_hz=torch.where(is_nyquist, cutoff_hz, UNLIMITED_HZ),
        )
