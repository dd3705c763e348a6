"""This package holds what operators do to a deployment, for the CLI, `Client` and the gateway.

`status.py`, `doctor.py` and `replay.py` inspect it. `bulk.py`, `catalog_changes.py`, `keys.py`,
`index_move.py`, `downgrade.py`, `erasure/` and `recovery/` change it.
"""
