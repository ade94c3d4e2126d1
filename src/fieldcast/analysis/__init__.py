"""What is worked out from a record and its models: backtests, explanations and summaries."""
