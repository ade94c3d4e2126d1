"""The model that fills gaps: a Gaussian process, a correction, and a calibration."""
