"""The command: it parses flags, calls the public functions, and prints."""
