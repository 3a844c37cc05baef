"""The page's HTML: linked to its files when served, and holding them all when saved."""

import base64
import hashlib
import json
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import NamedTuple

_LIBRARIES = {
    "preact": "vendor/preact.js",
    "preact/hooks": "vendor/preact-hooks.js",
    "htm": "vendor/htm.js",
    "dagre": "vendor/dagre.js",
}
_TYPES = {"js": "text/javascript", "css": "text/css", "svg": "image/svg+xml", "txt": "text/plain"}


class Asset(NamedTuple):
    content_type: str
    body: bytes


class Page(NamedTuple):
    html: str
    policy: str
    """The content security policy, which lets the page run its own scripts and no others."""


@cache
def assets() -> dict[str, Asset]:
    static = files(__package__) / "static"
    return {
        prefix + file.name: Asset(_TYPES[ending], file.read_bytes())
        for prefix, folder in (("", static), ("vendor/", static / "vendor"))
        for file in sorted(folder.iterdir(), key=lambda file: file.name)
        if (ending := file.name.rpartition(".")[2]) in _TYPES
    }


@cache
def served_page() -> Page:
    """Its addresses are relative, so that it works under a reverse proxy's path."""
    # Preloading spares a round trip for each level of imports.
    names = _modules().values()
    preload = "".join(f'<link rel="modulepreload" href="./static/{name}">' for name in names)
    return _page(lambda name: f"./static/{name}", "'self'", "connect-src 'self'", preload)


def saved_page(data: bytes) -> str:
    """One file that shows the JSON in `data` and asks the network for nothing."""
    # JSON holds "<" only inside strings, where the escape means the same and ends no element.
    text = data.decode().replace("<", "\\u003c")
    licences = assets()["vendor/LICENSES.txt"].body.decode()
    inside = f'<script id="report" type="application/json">{text}</script>\n<!--\n{licences}-->'
    return _page(_data_address, "data:", "connect-src 'none'", inside).html


def _modules() -> dict[str, str]:
    ours = [name for name in assets() if name.endswith(".js") and "/" not in name]
    return _LIBRARIES | {f"predinf/{name.removesuffix('.js')}": name for name in ours}


def _data_address(name: str) -> str:
    asset = assets()[name]
    return f"data:{asset.content_type};charset=utf-8;base64,{base64.b64encode(asset.body).decode()}"


def _page(address: Callable[[str], str], origin: str, connections: str, inside: str) -> Page:
    import_map = json.dumps({"imports": {key: address(name) for key, name in _modules().items()}})
    digest = base64.b64encode(hashlib.sha256(import_map.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; script-src {origin} 'sha256-{digest}'; style-src {origin}; "
        f"img-src {origin}; {connections}; base-uri 'none'; form-action 'none'"
    )
    html = f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>predinf</title>
<link rel="icon" href="{address("icon.svg")}">
<link rel="stylesheet" href="{address("vendor/uplot.css")}">
<link rel="stylesheet" href="{address("style.css")}">
<script type="importmap">{import_map}</script>
<script defer src="{address("vendor/uplot.js")}"></script>
<script type="module" src="{address("main.js")}"></script>
</head>
<body>
<noscript>This page needs JavaScript.</noscript>
<div id="app"></div>
{inside}
</body>
</html>
"""
    return Page(html, policy)
