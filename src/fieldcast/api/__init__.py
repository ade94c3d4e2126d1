"""The public functions and estimators, each in a module of its own name."""
