"""A TCP relay in front of a broker, which cuts the link or loses packets on request."""

import asyncio
import contextlib

PUBLISH, PUBACK, SUBSCRIBE, SUBACK, UNSUBACK = 3, 4, 8, 9, 11


async def read_packet(reader):
    """A packet's type, its header and its body."""
    header, size = await reader.readexactly(1), 0
    while len(header) == 1 or header[-1] & 0x80:
        header += await reader.readexactly(1)
        size |= (header[-1] & 0x7F) << 7 * (len(header) - 2)
    return header[0] >> 4, header, await reader.readexactly(size)


class Relay:
    """`edit(kind, packet)` gives what to pass on in place of each packet from the broker."""

    def __init__(self, broker, edit=lambda kind, packet: packet, logins_to_cut=0):
        self._broker, self.edit, self.logins_to_cut = broker, edit, logins_to_cut
        self._writers = []

    def cut(self):
        while self._writers:
            self._writers.pop().close()

    async def _serve(self, reader, writer):
        if self.logins_to_cut:
            self.logins_to_cut -= 1
            await read_packet(reader)
            writer.close()
            return
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._broker.port)
        self._writers += [writer, far_writer]
        await asyncio.gather(
            self._pass_on(reader, far_writer, lambda _, packet: packet),
            self._pass_on(far_reader, writer, lambda *packet: self.edit(*packet)),
        )

    async def _pass_on(self, reader, writer, edit):
        with contextlib.closing(writer), contextlib.suppress(EOFError, OSError):
            while True:
                kind, header, body = await read_packet(reader)
                writer.write(edit(kind, header + body))

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.url = f"mqtt://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self.cut()
        self._server.close()
