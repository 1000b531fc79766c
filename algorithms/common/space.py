"""How distance is measured: straight, in standard deviations, or along the Earth's surface.

The rule: points are kept as the user gave them, and are moved only for measuring.
"""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

import minihop

Array = NDArray[Any]

EARTH_RADIUS = 6371.0088  # The mean one, in kilometres.


@dataclass(frozen=True)
class Space:
    standardize: bool = False
    sphere: bool = False
    longitude_first: bool = False
    shift: tuple[float, ...] = ()
    scale: tuple[float, ...] = ()

    @classmethod
    def of(cls, fields: dict[str, Any]) -> Space:
        """From JSON."""
        return replace(cls(**fields), shift=tuple(fields["shift"]), scale=tuple(fields["scale"]))

    @property
    def radius(self) -> float:
        """Of the sphere, or 0 without one."""
        return EARTH_RADIUS if self.sphere else 0.0

    def named(self, names: list[str]) -> Space:
        words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", "".join(names[:1]))}
        is_longitude = (
            self.sphere
            and words & {"lon", "lng", "long", "longitude", "x"}
            and not words & {"lat", "latitude"}
        )
        return replace(self, longitude_first=bool(is_longitude))

    def fitted(self, mean: Array, variance: Array) -> Space:
        if not self.standardize:
            return self
        scale = np.where(variance > 0, np.sqrt(variance), 1)
        return replace(self, shift=tuple(mean.tolist()), scale=tuple(scale.tolist()))

    def lift(self, points: Array) -> Array:
        """Give coordinates that can be averaged: for degrees, those of three dimensions."""
        if not self.sphere:
            return points
        latitude, longitude = np.radians(self._degrees(points), dtype=np.float64)
        across = EARTH_RADIUS * np.cos(latitude)
        return np.column_stack(
            [across * np.cos(longitude), across * np.sin(longitude), EARTH_RADIUS * np.sin(latitude)]
        )

    def scaled(self, lifted: Array) -> Array:
        return (lifted - self.shift) / self.scale if self.scale else lifted

    def unscaled(self, scaled: Array) -> Array:
        return scaled * self.scale + self.shift if self.scale else scaled

    def embed(self, points: Array) -> Array:
        """Give coordinates in which the nearest point by a straight line is the nearest."""
        return self.scaled(self.lift(points))

    def squared(self, scatter: Array) -> Array:
        """Add up squared deviations, from (n, d) along each axis to (n,)."""
        return scatter @ (np.square(self.scale) ** -1 if self.scale else np.ones(scatter.shape[1]))

    def along(self, straight: Array) -> Array:
        """Turn straight lines between embedded points into distances."""
        diameter = 2 * self.radius
        return diameter * np.arcsin(np.minimum(1, straight / diameter)) if diameter else straight

    def check(self, points: Array, context: minihop.Context) -> None:
        if not self.sphere:
            return
        if points.shape[1] != 2:
            raise minihop.InputError(
                f"great-circle distance takes a latitude and a longitude, not {points.shape[1]} columns; "
                "choose them with columns= or --columns"
            )
        latitude, longitude = self._degrees(points)
        for row in np.flatnonzero((abs(latitude) > 90) | (abs(longitude) > 360)):
            raise minihop.InputError(
                f"{context.locate(int(row))}: latitude {latitude[row]:g}, longitude {longitude[row]:g} is "
                "not on the Earth; give degrees, with the latitude first"
            )

    def _degrees(self, points: Array) -> Array:
        return points.T[::-1] if self.longitude_first else points.T
