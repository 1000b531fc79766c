"""Hadoop's compression codecs.

The rule: damaged data raises ValueError, and nothing is unpacked to more than its limit.
"""

import zlib
from collections.abc import Callable
from functools import partial
from typing import Any
lazy import bz2

lazy import pyarrow as pa

PACKAGE = "org.apache.hadoop.io.compress."
CODECS = {"zlib": "DefaultCodec", "gzip": "GzipCodec", "bzip2": "BZip2Codec"}  # Those that are written too.

Unpack = Callable[[bytes, int], bytes]


def compress(codec: str, data: bytes) -> bytes:
    if codec == "bzip2":
        return bz2.compress(data)
    return zlib.compress(data, 3, wbits=31 if codec == "gzip" else 15)


def _streamed(start: Callable[[], Any], data: bytes, most: int) -> bytes:
    whole: bytes = b""
    while True:
        try:
            whole += (stream := start()).decompress(data, most + 1 - len(whole))
        except (zlib.error, OSError) as error:
            raise ValueError(error) from None
        _check(len(whole), most)
        if not stream.eof:
            raise ValueError("compressed data is cut short")
        if not (data := stream.unused_data):
            return bytes(whole)


def _zstandard(data: bytes, most: int) -> bytes:
    whole = bytearray()
    try:
        with pa.CompressedInputStream(pa.BufferReader(data), "zstd") as stream:
            while part := stream.read(1 << 20):
                whole += part
                _check(len(whole), most)
    except OSError as error:
        raise ValueError(error) from None
    return bytes(whole)


def _framed(name: str, size_of: Callable[[bytes], int], data: bytes, most: int) -> bytes:
    """Hadoop's own framing: a frame is its unpacked length, and then chunks, each after its length."""
    whole, place, wanted = bytearray(), 0, 0
    while place < len(data) or len(whole) != wanted:
        length, place = int.from_bytes(data[place : place + 4]), place + 4
        if place > len(data) or len(whole) > wanted:
            raise ValueError("compressed data does not fit its frame")
        if len(whole) == wanted:
            _check(wanted := wanted + length, most)
            continue
        chunk, place = data[place : place + length], place + length
        try:
            _check(size := size_of(chunk), min(wanted - len(whole), 256 * len(chunk)))
            whole += pa.decompress(chunk, size, name, asbytes=True)
        except (OSError, IndexError) as error:
            raise ValueError(error) from None
    return bytes(whole)


def _snappy_size(chunk: bytes) -> int:
    last = next((index for index, byte in enumerate(chunk[:5]) if byte < 128), 5)
    return sum((chunk[index] & 127) << 7 * index for index in range(last + 1))


def _lz4_size(chunk: bytes) -> int:
    """A chunk does not say, so add up its runs of literal and of copied bytes."""

    def run(length: int, place: int) -> tuple[int, int]:
        more = length == 15
        while more:
            length, more, place = length + chunk[place], chunk[place] == 255, place + 1
        return length, place

    size = place = 0
    while True:
        token = chunk[place]
        literal, place = run(token >> 4, place + 1)
        if place + literal >= len(chunk):
            return size + literal
        copied, place = run(token & 15, place + literal + 2)
        size += literal + copied + 4


def _check(size: int, most: int) -> None:
    if size > most:
        raise ValueError(f"compressed data unpacks to more than {most:,} bytes")


inflate: Unpack = partial(_streamed, lambda: zlib.decompressobj(47))  # With a zlib or a gzip header.
UNPACKERS: dict[str, Unpack] = {
    "DefaultCodec": inflate,
    "DeflateCodec": inflate,
    "GzipCodec": inflate,
    "BZip2Codec": partial(_streamed, lambda: bz2.BZ2Decompressor()),
    "SnappyCodec": partial(_framed, "snappy", _snappy_size),
    "Lz4Codec": partial(_framed, "lz4_raw", _lz4_size),
    "ZStandardCodec": _zstandard,
}
