"""State files: their explicit schemas, their migrations, and writing them whole or not at all."""
