"""Inputs: the client cuts one into splits of pieces, and a worker reads a piece as batches."""
