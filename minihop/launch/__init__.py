"""Starts and stops an engine's daemons over ssh. Read `updown` first; `agent` is its other end."""
