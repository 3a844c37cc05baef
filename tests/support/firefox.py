"""The system's Firefox, kept off the network and driven over WebDriver BiDi.

Playwright drives only its own build, and Debian has no geckodriver.
"""

import itertools
import json
from contextlib import asynccontextmanager

import aiohttp

from tests.support.programs import Child
from tests.support.waiting import DEADLINE_SECONDS

_PREFERENCES = 'user_pref("network.dns.disabled", true);\nuser_pref("network.proxy.type", 0);\n'
_UNTIL = """(async () => {{
    for (const end = Date.now() + {milliseconds}; Date.now() < end; ) {{
        const found = {expression};
        if (found) return JSON.stringify(found);
        await new Promise((resume) => setTimeout(resume, 50));
    }}
    throw new Error(document.body.innerText);
}})()"""


class Tab:
    def __init__(self, socket):
        self._socket, self._ids, self._context = socket, itertools.count(), None

    async def start(self):
        await self._send("session.new", capabilities={})
        self._context = (await self._send("browsingContext.create", type="tab"))["context"]

    async def _send(self, method, **params):
        await self._socket.send_json({"id": next(self._ids), "method": method, "params": params})
        reply = await self._socket.receive_json()
        assert reply["type"] == "success", reply
        return reply["result"]

    async def open(self, url):
        await self._send(
            "browsingContext.navigate", context=self._context, url=url, wait="complete"
        )

    async def until(self, expression):
        """Waits for JavaScript to give something true, and returns that."""
        script = _UNTIL.format(expression=expression, milliseconds=1000 * DEADLINE_SECONDS)
        target = {"context": self._context}
        done = await self._send(
            "script.evaluate", expression=script, target=target, awaitPromise=True
        )
        assert done["type"] == "success", (expression, done["exceptionDetails"]["text"])
        return json.loads(done["result"]["value"])

    async def expect(self, selector, text):
        await self.until(f"{_find(selector)}?.innerText.includes({json.dumps(text)})")

    async def press(self, selector, drag=0):
        """Clicks the middle of an element with the mouse, or drags to the right from there."""
        await self.until(f"{_find(selector)} && !void {_find(selector)}.scrollIntoView(false)")
        box = await self.until(f"{_find(selector)}.getClientRects()[0]")
        x, y = int(box["x"] + box["width"] / 2), int(box["y"] + box["height"] / 2)
        start, end = ({"type": "pointerMove", "x": at, "y": y} for at in (x, x + drag))
        down, up = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        mouse = {"type": "pointer", "id": "mouse", "actions": [start, down, end, up]}
        await self._send("input.performActions", context=self._context, actions=[mouse])


def _find(selector):
    return f"document.querySelector({json.dumps(selector)})"


@asynccontextmanager
async def firefox(program, profile, timezone):
    (profile / "user.js").write_text(_PREFERENCES)
    command = (
        program,
        "--headless",
        "--remote-debugging-port=0",
        "--no-remote",
        "--profile",
        profile,
    )
    with Child(*command, env={"TZ": timezone, "HOME": profile, "LC_ALL": "C.UTF-8"}) as child:
        server = child.wait_until((profile / "WebDriverBiDiServer.json").read_text, "it listens")
        address = f"ws://127.0.0.1:{json.loads(server)['ws_port']}/session"
        async with aiohttp.ClientSession() as session, session.ws_connect(address) as socket:
            tab = Tab(socket)
            await tab.start()
            yield tab
        child.stop()
