"""Is the report backed by evidence, and may it go where it asks to go?"""
