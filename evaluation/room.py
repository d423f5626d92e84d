"""Impulse responses of a rectangular room, by the image method (Allen and Berkley, 1979)."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import signal

SPEED_OF_SOUND = 343.0


class RoomResponse(NamedTuple):
    """The direct sound has a gain of 1 and no delay."""

    direct: np.ndarray
    full: np.ndarray


def measure_rt60(rir: np.ndarray, rate: int) -> float:
    """From the reflections' decay between -5 and -25 dB, by Schroeder integration."""
    energy = np.cumsum(rir[: rate // 400 : -1] ** 2)[::-1]
    return float(3 * (np.argmax(energy < energy[0] * 10**-2.5) - np.argmax(energy < energy[0] * 10**-0.5)) / rate)


def _simulate_rir(size: np.ndarray, source: np.ndarray, microphone: np.ndarray, rt60_s: float, rate: int) -> np.ndarray:
    length = int(rt60_s * rate)
    squared_distance = np.zeros((1, 1, 1))
    reflection_count = np.zeros((1, 1, 1))
    for axis in range(3):
        max_order = int(rt60_s * SPEED_OF_SOUND / size[axis]) + 2
        order = np.arange(-max_order, max_order + 1).reshape([-1 if index == axis else 1 for index in range(3)])
        position = order * size[axis] + np.where(order % 2, size[axis] - source[axis], source[axis])
        squared_distance = squared_distance + (position - microphone[axis]) ** 2
        reflection_count = reflection_count + np.abs(order)
    distance = np.sqrt(squared_distance).ravel()
    delay = np.rint((distance - distance.min()) / SPEED_OF_SOUND * rate).astype(int)
    # Eyring's formula underestimates a rectangular room's decay time, so the walls are adjusted to the measured one.
    log_reflectance = -0.0805 / (2 * np.sum(1 / size) * rt60_s)
    high_pass = signal.butter(2, 60, "highpass", fs=rate, output="sos")
    for _ in range(3):
        amplitude = np.exp(log_reflectance * reflection_count.ravel()) * distance.min() / distance
        # All images have one sign, which would sum to a large DC component.
        rir = signal.sosfilt(high_pass, np.bincount(delay, amplitude * (delay > 0), length)[:length])
        log_reflectance *= measure_rt60(rir, rate) / rt60_s
    rir[0] = 1
    return np.asarray(rir)


def simulate_rirs(rng: Generator, rt60_s: float, distances_m: list[float], rate: int) -> list[RoomResponse]:
    """One random room and microphone position, with a source at each distance."""
    size = rng.uniform([4.5, 4, 2.5], [8, 6, 3.4])
    microphone = rng.uniform([0.7, 0.7, 0.9], [1.2, 1.2, 1.5])
    responses = []
    for distance in distances_m:
        angle = rng.uniform(0.2, 0.9)
        source = microphone + distance * np.array([np.cos(angle), np.sin(angle), 0.05])
        responses.append(RoomResponse(np.ones(1), _simulate_rir(size, source, microphone, rt60_s, rate)))
    return responses
