"""The engine's decisions, as state machines: a message and the time go in, and messages come out.

There are no sockets, threads or sleeps here. `minihop.runtime` connects the machines, over ZeroMQ or
in memory, which is why a test, a laptop and several hosts all run the same engine.
"""
