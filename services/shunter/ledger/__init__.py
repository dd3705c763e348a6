"""The ledger decides what must be decided once. `fence` explains how."""
