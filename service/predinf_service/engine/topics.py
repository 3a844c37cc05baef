"""Stream names as parts of topics."""

import re

from predinf_service.mqtt.filters import FORBIDDEN

# mosquitto drops a client that publishes to more than 200 levels.
MAX_LEVELS = 100

# A % is escaped only where it would read as an escape, so that "humidity %" stays as it is.
_UNSAFE = re.compile(rf"[+#]|%(?=[0-9A-Fa-f]{{2}})|{FORBIDDEN}")


def _percent_encoded(match: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in match[0].encode(errors="surrogatepass"))


def escape(name: str) -> str:
    """Percent-encode what a published topic may not hold. `urllib.parse.unquote` undoes it."""
    *levels, rest = _UNSAFE.sub(_percent_encoded, name).split("/", MAX_LEVELS - 1)
    return "/".join([*levels, rest.replace("/", "%2F")])
