"""Shunter over HTTP. A gateway keeps no request's state, so any replica answers for any request."""
