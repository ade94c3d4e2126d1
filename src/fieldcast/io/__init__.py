"""Files and frames to `Readings`; results to files."""
