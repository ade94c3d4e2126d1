"""The fitted models behind `fill`, `forecast` and `map`, and the protocol that they share."""
