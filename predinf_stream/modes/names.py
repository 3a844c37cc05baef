"""Names for levels. A level keeps its name, whatever levels come later."""

from string import ascii_uppercase

from predinf_stream.modes.levels import Level

_SCALES = (
    ["on"],
    ["low", "high"],
    ["low", "medium", "high"],
    ["low", "medium-low", "medium-high", "high"],
    ["lowest", "low", "medium", "high", "highest"],
)
_BOTTOM, _TOP = ("low", "lowest"), ("high", "highest")
_MIDDLE = ("medium", "medium-high", "medium-low")
_NEAR_ZERO = 0.1  # of the next level


def name_levels(levels: list[Level]) -> None:
    """Give a name to each level of numbers that lacks one."""
    by_size = sorted(levels, key=lambda level: abs(level.value))
    taken = {level.name for level in levels}
    if "off" not in taken and abs(by_size[0].value) <= _NEAR_ZERO * abs(by_size[1].value):
        by_size[0].name = by_size[0].name or "off"
    working = sorted((level for level in levels if level.name != "off"), key=lambda x: x.value)
    scale = _SCALES[len(working) - 1] if len(working) <= len(_SCALES) else []
    for place, level in enumerate(working):
        if not level.name:
            others = _MIDDLE if 0 < place < len(working) - 1 else _TOP if place else _BOTTOM
            wanted = (*scale[place : place + 1], *others, *(f"level {x}" for x in ascii_uppercase))
            level.name = next(name for name in wanted if name not in taken)
            taken.add(level.name)


def mode_name(level: Level, variant: int) -> str:
    return f"{level.name} {variant + 1}" if variant else level.name
