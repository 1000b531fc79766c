"""`make test` tries a part of the seeded cases, to stay quick. `make test-thorough` tries them all."""

import os

THOROUGH = bool(os.environ.get("MINIHOP_THOROUGH"))


def cases(count):
    return count if THOROUGH else max(2, count // 3)
