"""Kernel state as records with named fields, and how it is stored."""

from collections.abc import Mapping

import numpy as np

from predinf_stream.kernel import Records

Fields = dict[str, bytes]


def layout(**fields: str) -> np.dtype[np.void]:
    """A little-endian record type. A field is "f8", "i8" or an array such as "8f8"."""
    fields_only = np.dtype(list(fields.items()), align=True).newbyteorder("<")
    return np.dtype((np.record, fields_only))  # So that kernels also run uncompiled.


def pack_fields(records: Records) -> Fields:
    """Each field's bytes by name, leaving out those that are all zero."""
    names = records.dtype.names or ()
    return {name: data for name in names if (data := records[name].tobytes()).strip(b"\0")}


def unpack_fields(fields: Fields, records: Records) -> None:
    """Fill `records` from `pack_fields`, or raise ValueError if that is damaged.

    Kernels take each index modulo its array's length, so any finite state is safe to run.
    """
    names = records.dtype.names or ()
    if unknown := fields.keys() - names:
        raise ValueError(f"unknown field {min(unknown)!r}")
    records.view(np.uint8).fill(0)
    for name, data in fields.items():
        column = records[name]
        values = np.frombuffer(data, column.dtype)
        column[...] = values.reshape(column.shape)
        if column.dtype.kind == "f" and np.count_nonzero(np.isfinite(values)) < len(values):
            raise ValueError(f"field {name!r} is not finite")


def save_parts(parts: Mapping[str, Records]) -> dict[str, Fields]:
    return {name: pack_fields(records) for name, records in parts.items()}


def load_parts(saved: Mapping[str, Fields], parts: Mapping[str, Records]) -> None:
    if saved.keys() != parts.keys():
        raise ValueError(f"the stored parts are {sorted(saved)}, not {sorted(parts)}")
    for name, records in parts.items():
        unpack_fields(saved[name], records)
