"""Which readings to trust, for files and streams alike."""
