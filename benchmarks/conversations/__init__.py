"""Measures how untidy conversations end. See docs/how-to/hold-a-conversation.md."""
