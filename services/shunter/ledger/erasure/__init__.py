"""This package finds and removes one person's rows. `operations/erasure/` says in which order."""
