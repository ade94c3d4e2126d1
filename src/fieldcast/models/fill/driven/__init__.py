"""Fills that follow drivers: a regression on their past, and a GP that bridges the rest."""
