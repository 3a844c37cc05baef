"""Compression with a checksum, quick enough for the event loop."""

import zstandard

MAX_UNPACKED_BYTES = 1 << 30


def compress(data: bytes) -> bytes:
    packed = zstandard.ZstdCompressor(level=1, write_checksum=True).compress(data)
    return bytes(memoryview(packed))  # A copy, since the original keeps its unused room.


def decompress(packed: bytes) -> bytes:
    """Raises ValueError if it is damaged."""
    try:
        if not 0 <= zstandard.frame_content_size(packed) <= MAX_UNPACKED_BYTES:
            raise ValueError("its size is wrong")
        return zstandard.ZstdDecompressor().decompress(packed)
    except zstandard.ZstdError as error:
        raise ValueError(str(error)) from None
