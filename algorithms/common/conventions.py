"""What scikit-learn expects of an estimator, so that ours clone, pickle and work in a Pipeline without it."""

import copy
import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, Self

import numpy as np
lazy from sklearn.utils import Tags, TargetTags, TransformerTags

_signature: Callable[[type], inspect.Signature] = cache(inspect.signature)


class NotFitted(ValueError, AttributeError):
    """Both, as scikit-learn's is."""


class Conventions:
    """A subclass keeps each argument of its `__init__` as it came, under the same name."""

    read_with_: dict[str, Any] = {}  # noqa: RUF012 (how the command line chose the columns; it is replaced whole)
    _as_frame = False

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _signature(type(self)).parameters}

    def set_params(self, **settings: Any) -> Self:
        for name in settings.keys() - self.get_params().keys():
            raise ValueError(
                f"{type(self).__name__} has no setting {name!r}; it has {', '.join(self.get_params())}"
            )
        vars(self).update(settings)
        return self

    def __sklearn_clone__(self) -> Self:
        """The clone runs on the same engine."""
        settings = self.get_params()
        clone = type(self)(
            **{name: it if name == "engine" else copy.deepcopy(it) for name, it in settings.items()}
        )
        return clone.set_output(transform="pandas" if self._as_frame else None)

    def set_output(self, *, transform: str | None = None) -> Self:
        if transform not in (None, "default", "pandas"):
            raise ValueError(f'transform is "default" or "pandas", not {transform!r}')
        if transform:
            self._as_frame = transform == "pandas"
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cluster_centers_")

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFitted(f"this {type(self).__name__} is not fitted yet; call fit first")

    def __sklearn_tags__(self) -> Any:
        return Tags("clusterer", TargetTags(required=False), TransformerTags())

    def __getstate__(self) -> dict[str, Any]:
        """An engine stays behind."""
        return vars(self) | {"engine": None}

    def __repr__(self) -> str:
        defaults = _signature(type(self)).parameters
        changed = {
            name: it for name, it in self.get_params().items() if repr(it) != repr(defaults[name].default)
        }
        return f"{type(self).__name__}({', '.join(f'{name}={it!r}' for name, it in changed.items())})"

    def _check_count(self, name: str, most: int, least: int = 1, unless: Any = ()) -> None:
        value = getattr(self, name)
        if value not in unless and not (isinstance(value, int | np.integer) and least <= value <= most):
            raise ValueError(f"{name} is a whole number from {least} to {most:,}, not {value!r}")

    def _check_number(self, name: str, may_be_0: bool = True) -> None:
        value = getattr(self, name)
        if (value is not None or _signature(type(self)).parameters[name].default) and not (
            isinstance(value, int | float | np.number) and 0 <= value < np.inf and (value or may_be_0)
        ):
            raise ValueError(
                f"{name} is a finite number {'of 0 or more' if may_be_0 else 'above 0'}, not {value!r}"
            )

    def _check_choice(self, name: str, choices: Any) -> None:
        if not isinstance(value := getattr(self, name), str) or value not in choices:
            raise ValueError(f"{name} is one of {', '.join(map(repr, choices))}; not {value!r}")
