"""Where notifications go. A URL is a secret, so nothing here logs or shows one."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256

import apprise

from predinf_service.common.errors import UserError
from predinf_service.common.text import printable

# Their messages quote addresses, tokens and topics.
for _library in ("apprise", "urllib3"):
    logging.getLogger(_library).propagate = False
    logging.getLogger(_library).addHandler(logging.NullHandler())

_HTTP_STATUS = re.compile(r"error=(\d{3})\b")


@dataclass(frozen=True)
class NotifyTarget:
    id: str
    name: str
    service: apprise.NotifyBase = field(repr=False)

    def send(self, title: str, lines: Sequence[str], is_alarm: bool) -> str | None:
        """Blocks until the service answers. Returns what went wrong, if anything did."""
        # Apprise escapes markup but not mentions, which an invisible space disarms.
        body = "\n".join(map(printable, lines)).replace("@", "@\u200b")
        result = apprise.Apprise(self.service).notify(
            body,
            title,
            apprise.NotifyType.FAILURE if is_alarm else apprise.NotifyType.SUCCESS,
            body_format=apprise.NotifyFormat.TEXT,
            interpret_escapes=False,
        )
        if result:
            return None
        status = _HTTP_STATUS.search(" ".join(str(entry.message) for entry in result.logs()))
        return f"it answered with status {status[1]}" if status else "it cannot be reached"


def open_targets(urls: Sequence[str]) -> list[NotifyTarget]:
    targets = []
    for number, url in enumerate(dict.fromkeys(urls), 1):
        service = apprise.Apprise.instantiate(url)
        if service is None:
            raise UserError(
                f"notification URL {number} is not one that Apprise understands; "
                "it should look like ntfys://ntfy.sh/TOPIC or jsons://HOST/PATH"
            )
        digest = sha256(url.encode(errors="replace")).hexdigest()[:8]
        targets.append(NotifyTarget(digest, f"URL {number} ({service.service_name})", service))
    return targets
