"""Files and frames to a `Record`."""
