"""Holds whatever waits, notices what is overdue, and settles each request once."""
