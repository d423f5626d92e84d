"""How often each kind of scene occurs in training. Ranges are sampled uniformly unless a comment says otherwise."""

from .augmentation import Range

# Fractions of the speech and noise clips that are drawn.
SYNTHETIC_SPEECH_FRACTION = 0.1
RECORDED_NOISE_FRACTION = 0.63
MUSIC_FRACTION = 0.045
BABBLE_FRACTION = 0.12
STATIONARY_NOISE_FRACTION = 0.1
IMPACT_FRACTION = 0.07
MACHINE_HUM_FRACTION = 0.035

# The two settings that are inputs of the network.
DEREVERB_PROBABILITY = 0.35
ISOLATE_PROBABILITY = 0.35

# The talker speaks twice, with a pause. The second turn may be another talker's.
SPEECH_SPEEDS = {Range(1, 1): 0.35, Range(0.87, 1.15): 0.56, Range(0.75, 1.45): 0.09}
SPEECH_START_S = {Range(-1, -0.2): 0.15, Range(0.03, 0.4): 0.4, Range(0.4, 1.3): 0.3, Range(1.3, 6): 0.15}
FIRST_TURN_S = Range(2, 10)
PAUSE_S = Range(0.15, 5)  # log-uniform
SAME_TALKER_PROBABILITY = 0.72
SAME_TALKER_LEVEL_DB = Range(-4, 4)
OTHER_TALKER_LEVEL_DB = Range(-28, 6)
NO_SPEECH_PROBABILITY = 0.025

# A simultaneous talker is noise with `isolate-voice`, and otherwise part of the target.
REMOVED_TALKER_PROBABILITY = 0.55
REMOVED_TALKER_LEVEL_DB = Range(-26, -8)
KEPT_TALKER_PROBABILITY = 0.1
KEPT_TALKER_LEVEL_DB = Range(-20, -2)
TALKER_SPEAKS_FIRST_PROBABILITY = 0.25
TALKER_DELAY_S = Range(0.3, 3)
DRY_TALKER_PROBABILITY = 0.12

# Reverberation. Levels are those of the reflections relative to the direct path.
ROOM_PROBABILITY = 0.22
DEREVERB_ROOM_PROBABILITY = 0.55
NEAR_REVERB_DB = Range(-18, 3)
DEREVERB_NEAR_REVERB_DB = Range(-14, 8)
FAR_REVERB_DB = Range(-3, 12)
REVERBERANT_NOISE_PROBABILITY = 0.2
# The target keeps the reflections up to a delay, and then decays faster than the room, by 60 dB in the given time.
DEREVERB_TARGET_DELAY_S = 0.01
DEREVERB_TARGET_DECAY_S = 0.1
DEFAULT_TARGET_DELAY_S = 0.05
DEFAULT_TARGET_DECAY_S = 1.0

# Noise. Levels of further noises are relative to the first.
SNR_DB = {Range(-12, -3): 0.07, Range(-3, 20): 0.68, Range(20, 40): 0.17, Range(40, 80): 0.08}
NOISE_SPEEDS = {Range(1, 1): 0.25, Range(0.6, 1): 0.35, Range(1, 1.5): 0.4}
FURTHER_NOISES = {Range(-18, 0): 0.5, Range(-35, -8): 0.3}  # probabilities by level in dB
NOISE_DRIFT_PROBABILITY = 0.2
NOISE_STEP_PROBABILITY = 0.1
NOISE_LOW_PASS_PROBABILITY = 0.06
SHORT_NOISE_S = 2.5
SHORT_NOISE_GAP_PROBABILITY = 0.6

# The recording chain.
CUTOFFS_HZ = {Range(4000, 4000): 0.09, Range(8000, 8000): 0.76, Range(5000, 15_000): 0.15}
FULLBAND_SPEECH_CUTOFF_PROBABILITY = 0.22
MAX_WIDEBAND_HZ = 9500
NOISE_ABOVE_SPEECH_BAND_PROBABILITY = 0.06
NYQUIST_CUTOFF_PROBABILITY = 0.6  # the cutoff is the stream's Nyquist frequency, so higher bins do not exist
HIGH_PASS_PROBABILITY = 0.12
HIGH_PASS_HZ = Range(60, 320)  # log-uniform
CLIPPING_PROBABILITY = 0.04
CLIPPING_LEVEL = Range(1.2, 6)  # log-uniform, relative to the RMS of active speech
DITHER_PROBABILITY = 0.4
DITHER_DB = Range(-85, -50)
