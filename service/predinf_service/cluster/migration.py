"""`predinf migrate`: a single machine's state, copied into a cluster."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from secrets import token_hex

from predinf_service.common.errors import UserError
from predinf_service.common.health import Counters, Health
from predinf_service.common.tasks import for_each
from predinf_service.store.database import Database, open_database
from predinf_service.store.folder import DATABASE, explained
from predinf_service.store.recovery import Recovery

from .bucket import Fenced
from .checkpoints import Checkpoints, SlotContents, read_stream
from .connection import NatsConnection
from .incidents import StoredRows
from .layout import ClusterLayout, open_layout
from .results import send_durably
from .sessions import BridgeSession
from .settings import Nats, Shape

_BUSY = "stop the cluster's workers first, and wait for their leases to run out"

# For each slot of a partition, the saved streams by name.
Arrivals = defaultdict[int, dict[str, bytes]]


@dataclass
class MigrationCounts:
    copied: int = 0
    already_there: int = 0
    damage: list[str] = field(default_factory=list)
    client_id: str | None = None  # Set if the bridge will carry on the daemon's MQTT session.


async def migrate(
    state: Path,
    nats: Nats,
    shape: Shape,
    prefix: str,
    filters: Sequence[str],
    client_id: str | None,
) -> MigrationCounts:
    """The folder is left as it is, and so is every stream that the cluster has already."""
    if not (state / DATABASE).is_file():
        raise UserError(f"there is no state in {state}; pass the daemon's --state")
    connection, outcome = NatsConnection(nats, Health(Counters()), patient=False), MigrationCounts()

    async def run() -> None:
        layout = await open_layout(connection, shape, prefix)
        if await layout.leases.keys():
            raise UserError(_BUSY)
        for partition, arrivals in _place(layout, streams).items():
            await _copy_partition(layout, partition, arrivals, outcome)
        await _copy_incidents(layout, database)
        session = await BridgeSession.open(layout, client_id, filters)
        if session.is_new:
            await send_durably(layout, [publication for _, publication in database.outbox()])
            await _pass_on_session(database, session, client_id)
            outcome.client_id = session.saved.client_id

    with open_database(state) as database, explained(database.path):
        recovery = Recovery(database)
        streams = [(each.name, each.topic, each.to_bytes()) for each in recovery]
        outcome.damage = recovery.damage
        try:
            await connection.during(run)
        except Fenced:
            raise UserError(_BUSY) from None
    return outcome


def _place(layout: ClusterLayout, streams: list[tuple[str, str, bytes]]) -> dict[int, Arrivals]:
    places: defaultdict[int, Arrivals] = defaultdict(lambda: defaultdict(dict))
    for name, topic, blob in streams:
        partition, slot = layout.placement.locate(topic)
        places[partition][slot][name] = blob
    return places


async def _claim(layout: ClusterLayout, partition: int) -> Checkpoints:
    async def is_gone(worker: str) -> bool:
        return worker not in await layout.leases.keys()

    checkpoints = await Checkpoints.claim(layout, partition, f"migrate-{token_hex(4)}", is_gone)
    if checkpoints is None:
        raise UserError(_BUSY)
    return checkpoints


async def _copy_incidents(layout: ClusterLayout, database: Database) -> None:
    checkpoints = await _claim(layout, layout.placement.partitions)
    store = StoredRows(layout, checkpoints)
    present = dict(await store.load())
    rows = database.incident_rows(excerpts=True)
    await store.save({key: value for key, value in rows if key not in present}, ())
    await checkpoints.release()


async def _copy_partition(
    layout: ClusterLayout, partition: int, arrivals: Arrivals, outcome: MigrationCounts
) -> None:
    checkpoints = await _claim(layout, partition)
    head, staged = checkpoints.head, {}

    async def merge(slot: int) -> None:
        try:
            present = await checkpoints.read(slot)
            names = {read_stream(blob).name for blob in present.streams}
        except ValueError as error:
            raise UserError(f"the cluster's partition {partition} is damaged: {error}") from None
        new = [blob for name, blob in arrivals[slot].items() if name not in names]
        outcome.copied += len(new)
        outcome.already_there += len(arrivals[slot]) - len(new)
        if new:
            saved = head.slots.get(slot)
            outbox = present.outbox if saved and saved.unsent else []
            contents = SlotContents(present.streams + new, outbox)
            staged[slot] = await checkpoints.stage(slot, contents, saved.sequence if saved else 0)

    await for_each(arrivals, merge)
    await checkpoints.commit(staged, head.sequence, head.marks)
    await checkpoints.release()


async def _pass_on_session(
    database: Database, session: BridgeSession, client_id: str | None
) -> None:
    """What the broker has queued for the daemon then reaches the cluster, exactly once."""
    session.saved.client_id = client_id or database.client_id
    session.saved.former_filters = database.remember_filters([])
    _, receipts = database.last_batch()
    session.note_logged(receipts)
    await session.save()
