"""Vecchia's solver, for many readings: each block is conditioned only on some neighbours."""
