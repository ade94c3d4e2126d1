"""The spectral multi-task GP on a regular time grid. Arrays are stations by steps."""
