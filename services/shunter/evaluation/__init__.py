"""Scoring the routing on labelled cases, and proposing changes that would improve it."""
