"""The jobs: choose a model, run it, calibrate it, return a plain table."""
