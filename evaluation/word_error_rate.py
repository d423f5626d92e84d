"""A speech recognizer's word error rate, against its own transcript of the clean recording."""

import functools
import re
from typing import Any

from .cache import cache_on_disk
from .gstreamer import Samples
from .metrics import RATE

MODEL = "openai/whisper-base"
WINDOW_SECONDS = 12
"""The model takes 30 s, but omits some talkers if one window has several."""


@functools.cache
def _load_recognizer() -> tuple[Any, Any]:
    from transformers import WhisperForConditionalGeneration, WhisperProcessor, logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    return WhisperProcessor.from_pretrained(MODEL), WhisperForConditionalGeneration.from_pretrained(MODEL)


@cache_on_disk
def transcribe_windows(windows: list[Samples]) -> list[str]:
    processor, model = _load_recognizer()
    features = processor(windows, sampling_rate=RATE, return_tensors="pt").input_features
    tokens = model.generate(features, language="en", task="transcribe", max_new_tokens=70)
    return [" ".join(re.findall(r"[\w']+", text.lower())) for text in processor.batch_decode(tokens, True)]


def compute_error_percent(references: list[str], transcripts: list[str]) -> float:
    from jiwer import wer

    return 100 * float(wer(references, transcripts))
