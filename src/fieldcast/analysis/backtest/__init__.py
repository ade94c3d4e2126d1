"""Hide known readings, estimate them, and score the estimates beside trivial baselines."""
