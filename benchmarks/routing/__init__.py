"""How well requests are routed, on public data. docs/classifier.md has the method."""
