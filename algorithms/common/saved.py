"""A fitted model as a file of JSON.

The rule: it holds data alone, so loading one runs no code. Every later minihop reads this format.
"""

import json
import os
from importlib import import_module
from typing import Any

import numpy as np

import minihop

from .conventions import Conventions
from .files import as_json, replacing
lazy from .. import FacilityLocation, KMeans, TextClustering

FORMAT = 1
_LARGEST = 2 << 30  # It is read whole. The largest text model has half of this, so more is likely data.
_ALGORITHMS = "KMeans", "FacilityLocation", "TextClustering"


def save(model: Conventions, path: str | os.PathLike[str], fitted: dict[str, Any]) -> None:
    """The model's `restore` gets `fitted` back."""
    settings = {name: value for name, value in model.get_params().items() if name != "engine"}
    if not isinstance(settings["random_state"], int | np.integer):
        settings["random_state"] = None
    if not isinstance(settings["init"], str):
        settings["init"] = np.asarray(settings["init"], np.float64)
    if not isinstance(settings.get("stop_words"), str | None):
        settings["stop_words"] = sorted(settings["stop_words"])
    algorithm = next(kind.__name__ for kind in type(model).__mro__ if kind.__name__ in _ALGORITHMS)
    fields = {"format": FORMAT, "algorithm": algorithm, "settings": settings, "read_with": model.read_with_}
    with replacing(path) as file:
        file.write(as_json(fields | fitted).encode() + b"\n")


def load(path: str | os.PathLike[str]) -> KMeans | FacilityLocation | TextClustering:
    """Return the estimator that `save`, or `--save`, wrote."""
    with open(os.path.expanduser(path), "rb") as file:
        if os.fstat(file.fileno()).st_size > _LARGEST:
            raise minihop.InputError(
                f"{path} is larger than the limit of {_LARGEST >> 30} GB for a model; "
                "give a file that --save wrote"
            )
        start = file.read(64)
        is_object = start.decode(json.detect_encoding(start), "ignore").lstrip().startswith("{")
        text = start + file.read() if is_object else b""
    try:
        fields = json.loads(text)
        if fields["format"] <= FORMAT:
            if fields["algorithm"] not in _ALGORITHMS:
                raise ValueError("it names no algorithm")
            kind = getattr(import_module("..", __package__), fields["algorithm"])
            model: KMeans | FacilityLocation | TextClustering = kind(**fields["settings"])
            model.restore(fields)
            model.read_with_ = dict(fields["read_with"])
            return model
    except ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError:
        raise minihop.InputError(f"{path} is not a whole model; give a file that --save wrote") from None
    raise minihop.InputError(f"{path} has format {fields['format']}, from a later minihop; upgrade this one")
