"""Synthetic sounds that recordings of read speech and of ambience lack."""

import numpy as np
from numpy.random import Generator
from scipy import signal

from ..stft import SAMPLE_RATE
from .corpus import RIR_LENGTH

CLIP_LENGTH = 12 * SAMPLE_RATE


def sample_log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def sample_gain(rng: Generator, low_db: float, high_db: float) -> float:
    return float(10 ** (rng.uniform(low_db, high_db) / 20))


def normalize_power(samples: np.ndarray) -> np.ndarray:
    return np.asarray(samples / np.sqrt(np.mean(samples**2) + 1e-20), np.float32)


def apply_fades(samples: np.ndarray, attack_s: float, release_s: float) -> np.ndarray:
    index = np.arange(len(samples))
    return samples * np.minimum(1, np.minimum(index / attack_s, index[::-1] / release_s) / SAMPLE_RATE)


def generate_random_curve(rng: Generator, length: int, knot_interval_s: float) -> np.ndarray:
    """A piecewise linear curve whose knots have unit variance."""
    position = np.arange(length) / (knot_interval_s * SAMPLE_RATE)
    knots = rng.standard_normal(int(position[-1]) + 2)
    return np.interp(position, np.arange(len(knots)), knots)


def generate_band_noise(rng: Generator, duration_s: float, low_hz: float, high_hz: float) -> np.ndarray:
    sections = signal.butter(rng.integers(1, 9), [low_hz, high_hz], "bandpass", fs=SAMPLE_RATE, output="sos")
    return normalize_power(signal.sosfilt(sections, rng.standard_normal(int(duration_s * SAMPLE_RATE))))


def generate_pulse_train(pitch_hz: np.ndarray, max_hz: float) -> np.ndarray:
    """Harmonics of equal amplitude up to `max_hz`."""
    half_phase = np.pi * np.cumsum(pitch_hz) / SAMPLE_RATE + 0.1
    harmonic_count = max(int(max_hz / pitch_hz.max()), 1)
    return normalize_power(np.sin((2 * harmonic_count + 1) * half_phase) / np.sin(half_phase) - 1)


def generate_vowel(rng: Generator, duration_s: float) -> np.ndarray:
    """A sung or held vowel. A long one always has vibrato, which distinguishes it from a machine."""
    time_s = np.arange(int(duration_s * SAMPLE_RATE)) / SAMPLE_RATE
    vibrato_depth = sample_log_uniform(rng, 0.004, 0.04) * (duration_s > 0.8 or rng.random() < 0.6)
    octaves = 1.44 * vibrato_depth * np.sin(2 * np.pi * rng.uniform(4, 7) * time_s + rng.uniform(0, 6))
    if rng.random() < 0.5:
        octaves += rng.uniform(0, 0.6) * generate_random_curve(rng, len(time_s), sample_log_uniform(rng, 0.3, 3))
    pitch_hz = np.clip(sample_log_uniform(rng, 90, 700) * 2**octaves, 70, 1000)
    source = generate_pulse_train(pitch_hz, rng.uniform(3000, 12_000))
    source = source + rng.standard_normal(len(time_s)) * sample_gain(rng, -60, -22)
    source = normalize_power(signal.lfilter([1], [1, -rng.uniform(0.85, 0.99)], source))
    vowel = source * sample_gain(rng, -30, 0)
    for low_hz, high_hz in (280, 900), (850, 2400), (2300, 3500):
        formant_hz = rng.uniform(low_hz, high_hz)
        resonance = signal.iirpeak(formant_hz, formant_hz / rng.uniform(60, 250), fs=SAMPLE_RATE)
        vowel += signal.lfilter(*resonance, source) * sample_gain(rng, -6, 6)
    return apply_fades(normalize_power(vowel), sample_log_uniform(rng, 0.001, 0.08), sample_log_uniform(rng, 0.01, 0.3))


def generate_fricative(rng: Generator) -> np.ndarray:
    noise = generate_band_noise(rng, rng.uniform(0.06, 0.2), rng.uniform(2500, 5000), rng.uniform(6500, 14_000))
    return apply_fades(noise, sample_log_uniform(rng, 0.0005, 0.04), 0.01) * sample_gain(rng, -18, -2)


def generate_plosive(rng: Generator) -> np.ndarray:
    burst = generate_band_noise(
        rng, rng.uniform(0.01, 0.025), sample_log_uniform(rng, 60, 2800), rng.uniform(3000, 11_000)
    )
    breath = generate_band_noise(
        rng, rng.uniform(0.02, 0.07), sample_log_uniform(rng, 200, 1500), rng.uniform(3000, 10_000)
    )
    return np.concatenate([burst * sample_gain(rng, -12, 2), breath * sample_gain(rng, -22, -8)])


def generate_syllables(rng: Generator) -> np.ndarray:
    """Vowels after fricatives and plosives, with pauses. Sung vowels last up to ten seconds."""
    is_sung = rng.random() < 0.5
    parts = [np.zeros(SAMPLE_RATE // 10)]
    while sum(map(len, parts)) < CLIP_LENGTH:
        if rng.random() < (0.5 if is_sung else 1):
            parts.append(generate_fricative(rng) if rng.random() < 0.5 else generate_plosive(rng))
        is_held = is_sung and rng.random() < 0.4
        parts.append(generate_vowel(rng, rng.uniform(1, 10) if is_held else sample_log_uniform(rng, 0.15, 0.7)))
        pause_s = sample_log_uniform(rng, 0.03, 0.6) if is_sung else rng.uniform(0.2, 2)
        parts.append(np.zeros(int(pause_s * SAMPLE_RATE)))
    return normalize_power(np.concatenate(parts))


def generate_impact(rng: Generator, modes_hz: np.ndarray, decay_s: float, noise_gain: float) -> np.ndarray:
    time_s = np.arange(int(5 * decay_s * SAMPLE_RATE), dtype=np.float32) / SAMPLE_RATE
    impact = noise_gain * rng.standard_normal(len(time_s)) * np.exp(-time_s / min(decay_s / 2, 0.02))
    for hz in modes_hz[modes_hz < 15_500].tolist():
        impact += rng.random() * np.sin(2 * np.pi * hz * time_s) * np.exp(time_s * (-rng.uniform(1, 3) / decay_s))
    return impact


def generate_click(rng: Generator) -> np.ndarray:
    click = rng.standard_normal(int(sample_log_uniform(rng, 0.001, 0.008) * SAMPLE_RATE))
    return click * np.exp(-np.linspace(0, rng.uniform(0, 6), len(click)))


def generate_knock(rng: Generator) -> np.ndarray:
    """A thump, a knock or a dish: inharmonic modes."""
    modes_hz = sample_log_uniform(rng, 40, 5000) * np.exp(rng.uniform(0, 2, rng.integers(1, 9)))
    return generate_impact(rng, modes_hz, sample_log_uniform(rng, 0.004, 0.2), sample_log_uniform(rng, 0.03, 2))


def generate_struck_note(rng: Generator) -> np.ndarray:
    modes_hz = sample_log_uniform(rng, 80, 1500) * np.arange(1, rng.integers(2, 9))
    return generate_impact(rng, modes_hz, sample_log_uniform(rng, 0.08, 0.4), 0.1)


def generate_thump(rng: Generator) -> np.ndarray:
    """Low-pass noise with an exponential decay."""
    noise = generate_band_noise(rng, sample_log_uniform(rng, 0.08, 0.6), 25, sample_log_uniform(rng, 120, 1000))
    return noise * np.exp(-np.linspace(0, rng.uniform(3, 8), len(noise)))


def generate_impacts(rng: Generator) -> np.ndarray:
    """Impacts of one kind at random times."""
    generators = [generate_click, generate_knock, generate_struck_note, generate_thump]
    generate = generators[rng.choice(len(generators), p=[0.2, 0.42, 0.08, 0.3])]
    impacts = [generate(rng) for _ in range(5)]
    samples = np.zeros(CLIP_LENGTH)
    for start in rng.integers(CLIP_LENGTH, size=int(CLIP_LENGTH / SAMPLE_RATE * sample_log_uniform(rng, 0.15, 9)) + 1):
        impact = impacts[rng.integers(len(impacts))][: CLIP_LENGTH - start]
        samples[start : start + len(impact)] += impact * sample_gain(rng, -7, 7)
    return normalize_power(samples)


def generate_colored_noise(rng: Generator) -> np.ndarray:
    """Stationary noise, from white to brown."""
    hz = np.maximum(np.fft.rfftfreq(CLIP_LENGTH, 1 / SAMPLE_RATE), sample_log_uniform(rng, 10, 200))
    spectrum = rng.standard_normal(2 * len(hz)).view(np.complex128)
    return normalize_power(np.fft.irfft(spectrum * hz ** -rng.uniform(0, 1.1)))


def generate_machine_hum(rng: Generator) -> np.ndarray:
    """One to four rotors at similar, slowly drifting speeds, over broadband noise."""
    pitch_hz = sample_log_uniform(rng, 25, 500)
    drift_depth = sample_log_uniform(rng, 0.0003, 0.04)
    hum = np.zeros(CLIP_LENGTH)
    for _ in range(rng.integers(1, 5)):
        drift = 1 + drift_depth * generate_random_curve(rng, CLIP_LENGTH, sample_log_uniform(rng, 0.6, 4))
        hum += generate_pulse_train(pitch_hz * rng.uniform(0.92, 1.08) * drift, sample_log_uniform(rng, 1000, 14_000))
    hum = signal.lfilter([1], [1, -rng.uniform(0.7, 0.995)], hum)
    # A short random filter gives each harmonic its own amplitude and phase.
    hum = signal.oaconvolve(hum, rng.standard_normal(rng.integers(1, 200)), "same")
    return normalize_power(normalize_power(hum) + generate_colored_noise(rng) * sample_gain(rng, -35, 0))


def generate_rir(rng: Generator) -> np.ndarray:
    """A direct path, and reflections that become denser and decay faster at high frequencies."""
    time_s = np.arange(RIR_LENGTH) / SAMPLE_RATE
    density = np.clip(0.004 + (time_s / rng.uniform(0.03, 0.15)) ** 2, 0, 1)
    reflections = rng.standard_normal(RIR_LENGTH) * (rng.random(RIR_LENGTH) < density) / np.sqrt(density)
    reflections *= time_s > sample_log_uniform(rng, 0.002, 0.02)
    low = signal.lfilter(*signal.butter(1, rng.uniform(1500, 7000), fs=SAMPLE_RATE), reflections)
    rt60_s = sample_log_uniform(rng, 0.18, 1.2)
    rir = low * 10 ** (-3 * time_s / rt60_s) + (reflections - low) * 10 ** (
        -3 * time_s / (rt60_s * rng.uniform(0.4, 1))
    )
    rir[0] = 3 * np.abs(rir).max()
    return rir
