"""Trains the networks of `method=neural` and `method=neural-light`."""
