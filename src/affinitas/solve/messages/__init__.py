"""Frey and Dueck's messages, exact, on lazy rows."""
