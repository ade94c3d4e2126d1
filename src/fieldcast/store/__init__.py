"""The versioned, atomic file that holds a state."""
