"""The thin shells that give the machines a transport, a clock and processes to live in."""
