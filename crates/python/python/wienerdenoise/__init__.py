"""Real-time speech denoising: `denoise` for a clip, and `Denoiser` for a stream."""

from ._native import Denoiser, __version__, denoise

__all__ = ["Denoiser", "__version__", "denoise"]
