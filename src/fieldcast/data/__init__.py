"""The validated container for readings, and what describes them."""
