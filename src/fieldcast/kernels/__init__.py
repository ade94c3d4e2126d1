"""Covariance in time and space, as pure functions of parameters."""
