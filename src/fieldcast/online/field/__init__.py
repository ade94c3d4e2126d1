"""The default forecaster: a field of sites, with shared weights learned by least squares."""
