"""The user's side: the engine handle, runs and their results."""
