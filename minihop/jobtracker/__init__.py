"""Decides what runs where, and which attempts count. It sees no data."""
