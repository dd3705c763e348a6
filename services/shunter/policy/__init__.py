"""Rules that more than one service applies. Like the services' own decisions, they do no I/O."""
