"""Results to tables, datasets and files."""
