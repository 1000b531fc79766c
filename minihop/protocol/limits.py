"""The sizes past which a client refuses a job, and a daemon a message."""

MOST_WORKERS = 1024  # For one tasktracker.
MOST_PARTITIONS = 10_000
MOST_SPLITS = 1_000_000
LARGEST_READ = 4 << 20  # Bytes of a client's file in one answer.

# Between hosts, for a job with its splits or for one block. A receiver holds a message whole.
LARGEST_MESSAGE = 1 << 30
