"""The `predinf` command group, and how its failures reach the user."""

import gc
import io
import keyword
import os
import sys
from importlib import import_module
from typing import NoReturn

import click

from predinf_service.common.errors import UserError
from predinf_service.common.text import printable

# In the order of `--help`. The command NAME is the function NAME in the module cli/NAME.py.
# Those modules import heavy libraries inside the function, which keeps `--help` quick.
COMMANDS = (
    "demo",
    "serve",
    "analyze",
    "streams",
    "show",
    "watch",
    "links",
    "forget",
    "incidents",
    "ack",
    "label",
    "mute",
    "notify",
    "import",
    "backup",
    "restore",
    "bridge",
    "worker",
    "migrate",
)

_INTERRUPTED = 130  # What a shell reports after Ctrl-C.
# At Python's 700, the collector walks numba's objects again and again as they are imported.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        name = f"{cmd_name}_" if keyword.iskeyword(cmd_name) else cmd_name
        command: click.Command = getattr(import_module(f"{__package__}.{name}"), name)
        return command


@click.group(
    cls=_Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="predinf-stream", prog_name="predinf")
@click.pass_context
def predinf(context: click.Context) -> None:
    """Learn the pattern of each MQTT stream, predict it, and say when it breaks.

    New here? Run `predinf demo`.
    """
    if context.invoked_subcommand is None:
        click.echo(context.get_help())


def main() -> NoReturn:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its idle threads spin, and cost CPU.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Names may not fit the locale's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(predinf.main(prog_name="predinf", standalone_mode=False))
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except UserError as error:
        _fail(str(error), 1)
    except click.Abort:
        sys.exit(_INTERRUPTED)
    finally:
        gc.freeze()  # A last collection would only delay the exit.


def _fail(message: str, exit_code: int) -> NoReturn:
    one_line = " ".join(line.strip() for line in message.splitlines())
    click.echo(f"predinf: error: {printable(one_line)}", err=True)
    sys.exit(exit_code)
