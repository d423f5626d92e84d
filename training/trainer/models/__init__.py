"""The networks in PyTorch. The DSP crate computes the same functions with 8-bit products."""
