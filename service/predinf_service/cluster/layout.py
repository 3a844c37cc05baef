"""A cluster's streams and buckets in JetStream. Whoever starts first creates them."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import msgspec
from nats.js import api
from nats.js.errors import APIError, NotFoundError

from predinf_service.common.errors import UserError

from .bucket import Bucket
from .connection import NatsConnection
from .placement import Placement
from .records import FORMAT_VERSION, NewerClusterFormat, Versioned
from .settings import (
    ALL_LEVELS,
    DEFAULT_LEASE_SECONDS,
    DEFAULT_LOG_MEGABYTES,
    DEFAULT_PARTITIONS,
    GUESS_LEVELS,
    Shape,
)

log = logging.getLogger("predinf")

_MEGABYTE = 1 << 20
_QUEUE_BYTES = {"results": 64 * _MEGABYTE, "reports": 16 * _MEGABYTE}
_BRIDGE_MEMORY_SECONDS = 30 * 86_400
_NO_STORAGE, _NOT_CLUSTERED = 10047, 10074  # JetStream's error codes.


class _Description(Versioned):
    """What can never change, kept as the description of the log."""

    partitions: int
    prefix: str
    lease_seconds: int
    device_levels: int = ALL_LEVELS  # Format 1 placed each topic on its own.


@dataclass(frozen=True)
class ClusterLayout:
    connection: NatsConnection
    name: str
    placement: Placement
    lease_seconds: int
    log: str
    results: str
    prefix: str
    # nats-server 2.9 lets a restarted replica drift if a bucket mixes conditional writes with
    # plain ones. So `heads` and `bridges` are only swapped, and the other two only put.
    heads: Bucket
    bridges: Bucket
    states: Bucket
    leases: Bucket

    def subject(self, *tokens: object) -> str:
        return ".".join(map(str, (self.name, *tokens)))


async def open_layout(connection: NatsConnection, shape: Shape, prefix: str) -> ClusterLayout:
    config = await connection.retry("open the log", lambda: _open_log(connection, shape, prefix))
    fixed = _check(config, shape, prefix)
    replicas = config.num_replicas or 1
    if fixed.version < FORMAT_VERSION:  # Earlier releases look here first, and then refuse.
        await connection.retry("upgrade the log", lambda: _upgrade(connection, shape, fixed))

    async def bucket(holds: str, ttl: float | None = None) -> Bucket:
        name = f"{shape.name}_{holds}"

        # A bucket as `create_key_value` makes it, but one whose messages can be deleted.
        # Without direct access, reads are answered by the leader and are never stale.
        wanted = api.StreamConfig(
            name=f"KV_{name}",
            subjects=[f"$KV.{name}.>"],
            max_msgs_per_subject=1,
            max_age=ttl,
            duplicate_window=1,
            discard=api.DiscardPolicy.NEW,
            allow_direct=False,
            num_replicas=replicas,
        )
        await connection.retry("open a bucket", lambda: _open_stream(connection, wanted))
        store = await connection.retry(
            "open a bucket", lambda: connection.jetstream.key_value(name)
        )
        return Bucket(connection, store, name, holds)

    async def queue(holds: str) -> str:
        wanted = api.StreamConfig(
            name=f"{shape.name}_{holds}",
            subjects=[f"{shape.name}.{holds}"],
            retention=api.RetentionPolicy.WORK_QUEUE,
            discard=api.DiscardPolicy.NEW,
            max_bytes=_QUEUE_BYTES[holds],
            num_replicas=replicas,
        )
        await connection.retry(f"open the {holds}", lambda: _open_stream(connection, wanted))
        return str(wanted.name)

    await queue("reports")
    return ClusterLayout(
        connection,
        shape.name,
        Placement(fixed.partitions, f"{prefix}/in/", fixed.device_levels),
        fixed.lease_seconds,
        log=f"{shape.name}_log",
        results=await queue("results"),
        prefix=prefix,
        heads=await bucket("heads"),
        bridges=await bucket("bridges", _BRIDGE_MEMORY_SECONDS),
        states=await bucket("states"),
        leases=await bucket("leases", fixed.lease_seconds),
    )


async def _open_log(connection: NatsConnection, shape: Shape, prefix: str) -> api.StreamConfig:
    fixed = _Description(
        shape.partitions or DEFAULT_PARTITIONS,
        prefix,
        shape.lease_seconds or DEFAULT_LEASE_SECONDS,
        shape.device_levels or GUESS_LEVELS,
    )
    wanted = api.StreamConfig(
        name=f"{shape.name}_log",
        description=msgspec.json.encode(fixed).decode(),
        subjects=[f"{shape.name}.log.*"],
        discard=api.DiscardPolicy.NEW,
        max_bytes=(shape.log_megabytes or DEFAULT_LOG_MEGABYTES) * _MEGABYTE,
        num_replicas=shape.replicas or 3,
    )
    try:
        config = await _open_stream(connection, wanted)
    except APIError as error:
        if error.err_code != _NOT_CLUSTERED:
            raise
        if shape.replicas:
            raise UserError("--replicas above 1 needs a cluster of NATS servers") from None
        config = await _open_stream(connection, wanted.evolve(num_replicas=1))
    if shape.log_megabytes and config.max_bytes != wanted.max_bytes:
        _check(config, shape, prefix)
        with _space_explained():
            await connection.jetstream.update_stream(config.evolve(max_bytes=wanted.max_bytes))
        log.info("the log may now hold %d MB", shape.log_megabytes)
    return config


async def _upgrade(connection: NatsConnection, shape: Shape, fixed: _Description) -> None:
    config = (await connection.jetstream.stream_info(f"{shape.name}_log")).config
    description = msgspec.json.encode(msgspec.structs.replace(fixed, version=FORMAT_VERSION))
    await connection.jetstream.update_stream(config.evolve(description=description.decode()))


async def _open_stream(connection: NatsConnection, wanted: api.StreamConfig) -> api.StreamConfig:
    try:
        return (await connection.jetstream.stream_info(str(wanted.name))).config
    except NotFoundError:
        with _space_explained():
            return (await connection.jetstream.add_stream(wanted)).config


@contextmanager
def _space_explained() -> Iterator[None]:
    try:
        yield
    except APIError as error:
        if error.err_code == _NO_STORAGE:
            raise UserError(
                "JetStream has too little storage for the log and the results; "
                "raise the servers' max_file_store, or lower --log-megabytes"
            ) from None
        raise


def _check(config: api.StreamConfig, shape: Shape, prefix: str) -> _Description:
    description = config.description or ""
    try:
        if msgspec.json.decode(description, type=Versioned).version > FORMAT_VERSION:
            raise NewerClusterFormat
        fixed = msgspec.json.decode(description, type=_Description)
    except msgspec.DecodeError:
        raise UserError(f"the stream {config.name} is not ours; pass another --cluster") from None
    for option, asked, actual in (
        ("--partitions", shape.partitions, fixed.partitions),
        ("--replicas", shape.replicas, config.num_replicas),
        ("--lease-seconds", shape.lease_seconds, fixed.lease_seconds),
        ("--device-levels", shape.device_levels, fixed.device_levels),
        ("--prefix", prefix, fixed.prefix),
    ):
        if asked is not None and asked != actual:
            raise UserError(
                f"the cluster {shape.name} was created with {option} {actual}, not {asked}"
            )
    return fixed
