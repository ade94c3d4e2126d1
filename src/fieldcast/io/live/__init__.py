"""A stream of text lines as steps of readings, and forecasts as lines."""
