"""What a worker does: the bodies of map and reduce tasks, and the only code that calls a Job.

A body is a generator from blocks to spills. It knows nothing of sockets, trackers or other tasks.
"""
