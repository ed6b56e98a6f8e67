"""Keeps sensitive goods out of all lists, and sensitive photos out of the evidence."""
