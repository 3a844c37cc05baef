"""The TOML file of `--config`."""

import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from predinf_service.common.errors import UserError

from .settings import read_text

if TYPE_CHECKING:
    from predinf_service.decode import Rules

RULE_KEYS = ("include", "exclude", "rename", "streams")


def read_config(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"{path} is not valid TOML: {error}") from None


def rules_in(table: dict[str, Any]) -> "Rules":
    import msgspec

    from predinf_service.decode import Rules

    try:
        return msgspec.convert({key: table[key] for key in RULE_KEYS if key in table}, Rules)
    except msgspec.ValidationError as error:
        raise UserError(f"a rule in the configuration file is wrong: {error}") from None
