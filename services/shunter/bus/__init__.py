"""Moving records: the one loop, and the two buses that it runs on."""
