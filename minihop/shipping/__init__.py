"""Gets a job's code from the client to the workers. Only workers unpickle any of it."""
