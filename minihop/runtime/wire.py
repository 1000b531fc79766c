"""Messages as bytes: one frame is a msgpack list of them, and each is a map that names its type."""

import dataclasses
from typing import Any

import msgpack

from minihop.machines import messages
from minihop.machines.messages import Message

_TYPE = 0  # The key of a map's type. The keys of all other maps are strings.
_TYPES = {
    name: kind
    for name, kind in vars(messages).items()
    if isinstance(kind, type) and dataclasses.is_dataclass(kind)
}


def encode(batch: list[Message]) -> bytes:
    packer = msgpack.Packer(default=_flatten, unicode_errors="surrogatepass", buf_size=1024)
    return packer.pack(batch)  # type: ignore[no-any-return]


def decode(frame: bytes) -> list[Message]:
    return msgpack.unpackb(  # type: ignore[no-any-return]
        frame, object_hook=_rebuild, strict_map_key=False, unicode_errors="surrogatepass"
    )


def _flatten(item: Any) -> dict[Any, Any]:
    return {_TYPE: type(item).__name__, **vars(item)}


def _rebuild(fields: dict[Any, Any]) -> Any:
    return _TYPES[fields.pop(_TYPE)](**fields) if _TYPE in fields else fields
