"""The ways in which the engine is free to use a combiner. Each takes the combiner, a key and its values."""

import copy
import math
from collections.abc import Callable
from random import Random
from typing import Any

Way = Callable[[Any, Any, list[Any]], Any]


def not_at_all(combiner: Any, key: Any, values: list[Any]) -> Any:
    return ((key, value) for value in values)


def as_it_is(combiner: Any, key: Any, values: list[Any]) -> Any:
    return combiner(key, values)


def in_two_steps(combiner: Any, key: Any, values: list[Any]) -> Any:
    most = max(1, len(values) - 1)
    combined = [copy.deepcopy(value) for _, value in combiner(key, values[:most]) or ()]
    return combiner(key, [*combined, *values[most:]])


def backwards(combiner: Any, key: Any, values: list[Any]) -> Any:
    return combiner(key, values[::-1])


WAYS: dict[str, Way] = {
    "with the combiner": as_it_is,
    "with the combiner run on some values, and again on its own output and the rest": in_two_steps,
    "with the combiner given its values in reverse": backwards,
}


def nudging(rng: Random) -> Way:
    """Combine nothing, but move each float's last bit, as another grouping of a sum might.

    Shuffling would not do: `sum` rounds alike in any order.
    """

    def nudged(value: Any) -> Any:
        if type(value) in (tuple, list):
            return type(value)(nudged(it) for it in value)
        if type(value) is float and math.isfinite(value):
            return value + rng.choice([-1, 0, 1]) * math.ulp(value)
        return value

    return lambda combiner, key, values: [(key, nudged(it)) for it in values]
