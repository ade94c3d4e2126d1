"""A network's periods, delays, couplings and components."""
