"""Catalogs as people write them: reading, checking, and finding the code that they name."""
