"""Models that learn one step at a time, in bounded memory."""
