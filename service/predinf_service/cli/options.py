"""Groups of options that several commands share.

Each group hands its command one parsed argument. Every option can also come from a PREDINF_*
variable or from the TOML file of `config_option`, in that order of precedence.
"""

import dataclasses
import difflib
import functools
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

import click

from predinf_service.common.errors import UserError
from predinf_service.common.filters import check_filter, check_prefix
from predinf_service.config import settings
from predinf_service.config.file import RULE_KEYS, read_config, rules_in
from predinf_service.config.settings import read_secret as read_secret
from predinf_service.config.settings import read_text as read_text

if TYPE_CHECKING:
    from predinf_service.decode import Rules

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

FILE = click.Path(dir_okay=False, exists=True, path_type=Path)
_RULES, _CONFIG_FILE = "predinf.rules", "predinf.config_file"


def option(flag: str, **attributes: Any) -> Decorator:
    """A click option that PREDINF_<NAME> can set too."""
    variable = "PREDINF_" + flag.removeprefix("--").replace("-", "_").upper()
    return click.option(flag, envvar=variable, show_default=True, **attributes)


def option_group(argument: str, *options: Decorator) -> Callable[[Callable[..., Any]], Decorator]:
    """Turn a function of several options into a decorator that passes on its result."""

    def define(build: Callable[..., Any]) -> Decorator:
        names = build.__code__.co_varnames[: build.__code__.co_argcount]

        def decorate(command: Command) -> Command:
            @functools.wraps(command)
            def with_group(*args: Any, **values: Any) -> Any:
                built = build(*(values.pop(name) for name in names))
                return command(*args, **values, **{argument: built})

            decorated: Command = with_group
            for add_option in reversed(options):
                decorated = add_option(decorated)
            return decorated

        return decorate

    return define


def _load_config(context: click.Context, _: click.Parameter, path: Path | None) -> None:
    if path is None:
        return
    table, context.meta[_CONFIG_FILE] = read_config(path), path
    context.meta[_RULES] = {key: table.pop(key) for key in RULE_KEYS if key in table}
    own = {parameter.name: parameter for parameter in context.command.params}
    context.default_map = {}
    for key, value in table.items():
        name = key.replace("-", "_")
        if name in own:
            context.default_map[name] = _as_typed(value, own[name], path)
        else:
            _require_known(name, context, path)


def _as_typed(value: object, parameter: click.Parameter, path: Path) -> str | list[str]:
    """A TOML value as it would be typed on the command line, so that one parser checks both."""
    values = value if isinstance(value, list) and parameter.multiple else [value]
    if any(isinstance(item, list | dict) for item in values):
        raise UserError(f"{path}: {parameter.name} takes a plain value, not a list or a table")
    texts = [str(item) for item in values]
    if isinstance(parameter.type, click.Path):
        texts = [str(path.parent / os.path.expanduser(text)) for text in texts]  # noqa: PTH111
    return texts if parameter.multiple else texts[0]


def _require_known(name: str, context: click.Context, path: Path) -> None:
    """One file may serve several commands, so only a setting that none has is a mistake."""
    root = context.find_root()
    commands = [context.command]
    if isinstance(root.command, click.Group):
        names = root.command.list_commands(root)
        commands += filter(None, (root.command.get_command(root, each) for each in names))
    known = {str(parameter.name) for command in commands for parameter in command.params}
    if name not in known:
        close = difflib.get_close_matches(name, [*known, *RULE_KEYS], n=1)
        hint = f"; did you mean {close[0]}?" if close else ""
        raise UserError(f"{path}: there is no setting {name!r}{hint}")


config_option = option(
    "--config",
    type=FILE,
    is_eager=True,
    expose_value=False,
    callback=_load_config,
    help="A TOML file of these options, and of rules for streams.",
)

log_option = option(
    "--log-level",
    type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
    default="info",
    help="The least serious messages to log.",
)

prefix_option = option(
    "--prefix",
    type=check_prefix,
    metavar="TOPIC",
    default=settings.DEFAULT_PREFIX,
    help="The start of predinf's own topics.",
)

subscribe_option = option(
    "--subscribe",
    type=check_filter,
    metavar="FILTER",
    multiple=True,
    default=["#"],
    help="Topics to learn. May be repeated.",
)


def _client_id(text: str) -> str:
    if len(text) > 256 or not text.isprintable():
        raise ValueError("it must be printable text of at most 256 characters")
    return text


client_id_option = option(
    "--client-id",
    type=_client_id,
    metavar="TEXT",
    help="The MQTT client id, which names the session at the broker.",
)


def _state_folder() -> Path:
    from platformdirs import user_state_path

    return user_state_path("predinf")


state_option = option(
    "--state",
    type=click.Path(file_okay=False, path_type=Path),
    default=_state_folder,
    help="The folder that holds what has been learned.",
)


@option_group(
    "broker",
    option(
        "--broker",
        metavar="URL",
        default="mqtt://localhost:1883",
        help="The MQTT broker: mqtt://, mqtts://, ws:// or wss://.",
    ),
    option("--username", help="The user to log in to the broker as."),
    option("--password-file", type=FILE, help="Holds that user's password; or PREDINF_PASSWORD."),
    option("--ca-file", type=FILE, help="Trust these certificates instead of the system's."),
    option("--cert-file", type=FILE, help="A client certificate to present."),
    option("--key-file", type=FILE, help="The client certificate's private key."),
    option(
        "--mqtt-version",
        type=click.Choice(["auto", "5", "3.1.1"]),
        default="auto",
        help="auto tries 5, then 3.1.1.",
    ),
)
def broker_options(
    broker: str,
    username: str | None,
    password_file: Path | None,
    ca_file: Path | None,
    cert_file: Path | None,
    key_file: Path | None,
    mqtt_version: settings.MqttVersion,
) -> settings.Broker:
    parsed = settings.Broker.parse(broker)
    parsed = dataclasses.replace(
        parsed,
        username=username or parsed.username,
        password=read_secret(password_file, "PREDINF_PASSWORD") or parsed.password,
        password_file=password_file,
        ca_file=ca_file,
        cert_file=cert_file,
        key_file=key_file,
        version=mqtt_version,
    )
    if parsed.password and not parsed.username:
        raise UserError("a password was given with no --username")
    if (ca_file or cert_file) and not parsed.tls:
        raise UserError("certificates need a broker URL that starts with mqtts:// or wss://")
    if key_file and not cert_file:
        raise UserError("--key-file was given with no --cert-file")
    parsed.login()
    parsed.ssl_context()
    return parsed


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(f"{text} is not a number above 0")
    return float(text)


sensitivity_option = option(
    "--sensitivity",
    type=positive,
    metavar="NUMBER",
    default=1.0,
    help="Above 1 gives more alarms, below 1 fewer.",
)


def check_timezone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a zone such as Europe/Berlin") from None


def _machine_timezone() -> str | None:
    import tzlocal

    try:
        return check_timezone(tzlocal.get_localzone_name() or "UTC")
    except (KeyError, ValueError) as error:  # A muddled machine is no reason not to start.
        click.echo(f"predinf: taking the time zone as UTC; pass --timezone ({error})", err=True)
        return None


def load_rules() -> "Rules":
    """The rules for streams in the file of `config_option`."""
    return rules_in(click.get_current_context().meta.get(_RULES, {}))


@option_group(
    "notify_urls",
    option(
        "--notify-file",
        type=FILE,
        help="Holds Apprise URLs to send alarms to, one a line; or PREDINF_NOTIFY.",
    ),
)
def notify_options(notify_file: Path | None) -> tuple[str, ...]:
    lines = (read_secret(notify_file, "PREDINF_NOTIFY") or "").splitlines()
    return tuple(url for line in lines if line.strip()[:1] != "#" for url in line.split())


@option_group(
    "learning",
    prefix_option,
    option(
        "--output",
        type=click.Choice(["json", "msgpack"]),
        default="json",
        help="The format of published messages.",
    ),
    sensitivity_option,
    option(
        "--timezone",
        type=check_timezone,
        metavar="ZONE",
        help="Where daily habits are kept, such as Europe/Berlin.  [default: this machine's]",
    ),
    option(
        "--max-streams",
        type=click.IntRange(min=1),
        default=settings.DEFAULT_MAX_STREAMS,
        help="The most streams to keep.",
    ),
    option(
        "--expire-days",
        type=positive,
        metavar="DAYS",
        default=settings.DEFAULT_EXPIRY_DAYS,
        help="Forget a stream that has been idle this long.",
    ),
    option(
        "--home-assistant",
        type=check_filter,
        metavar="FILTER",
        multiple=True,
        help="Streams to announce to Home Assistant. May be repeated.",
    ),
    option(
        "--home-assistant-prefix",
        type=check_prefix,
        metavar="TOPIC",
        default="homeassistant",
        help="Home Assistant's discovery prefix.",
    ),
    notify_options,
)
def learning_options(
    prefix: str,
    output: settings.Output,
    sensitivity: float,
    timezone: str | None,
    max_streams: int,
    expire_days: float,
    home_assistant: tuple[str, ...],
    home_assistant_prefix: str,
    notify_urls: tuple[str, ...],
) -> settings.Learning:
    return settings.Learning(
        load_rules(),
        prefix=prefix,
        output=output,
        sensitivity=sensitivity,
        timezone=timezone or _machine_timezone(),
        max_streams=max_streams,
        expire_after=expire_days * settings.SECONDS_PER_DAY,
        home_assistant=home_assistant,
        home_assistant_prefix=home_assistant_prefix,
        notify_urls=notify_urls,
        config_file=click.get_current_context().meta.get(_CONFIG_FILE),
    )


@option_group(
    "http",
    option(
        "--http",
        metavar="HOST:PORT",
        default="127.0.0.1:9464",
        help="Where to serve the page, the API and the metrics.",
    ),
    option(
        "--http-token-file",
        type=FILE,
        help="Holds the token that HTTP clients must give; or PREDINF_HTTP_TOKEN.",
    ),
)
def http_options(http: str, http_token_file: Path | None) -> settings.Http:
    return settings.Http.parse(http, read_secret(http_token_file, "PREDINF_HTTP_TOKEN"))
