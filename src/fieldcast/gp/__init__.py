"""Fitting and conditioning Gaussian processes."""
