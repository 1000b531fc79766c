"""One for each host: it keeps the workers busy, and stores and moves their blocks."""
