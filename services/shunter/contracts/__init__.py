"""What is written on topics and in the ledger. This package imports nothing else of ours."""
