"""MapReduce that answers while it is still running."""
