"""Recordings, synthetic clips and the mixtures made from them."""
