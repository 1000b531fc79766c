"""Keys, values and the blocks of bytes in which they travel."""
