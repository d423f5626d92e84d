"""Measures wienerdenoise beside other denoisers."""
