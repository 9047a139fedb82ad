"""Several materials on one command line, where the order of the options says what goes together."""

from typing import Any

from typer.core import TyperCommand

from planewise.core.errors import PlanewiseError
from planewise.io.images import read_texture
from planewise.results.materials import Material

_ORDER = "planewise.option_order"
_LOOKS = ("texture", "color")
_DEFAULT_PLANES = "floor"


class OrderedCommand(TyperCommand):
    """Notes the order of its options. Typer itself keeps only each option's own values in order."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options = self.make_parser(ctx).parse_args(args=list(args))[2]
        ctx.meta[_ORDER] = [option.name for option in options]
        return super().parse_args(ctx, args)


def chosen_materials(meta: dict[str, Any], **values: list[Any] | None) -> list[Material]:
    """`meta` is the context's. The nth `planes` gets the nth `texture` or `color`, and any other
    option belongs to the material that was begun last."""
    waiting = {name: iter(given or []) for name, given in values.items()}
    planes = []
    looks = []
    settings: dict[int, dict[str, float]] = {}
    for name in (name for name in meta[_ORDER] if name in waiting):
        value = next(waiting[name])
        if name == "planes":
            planes.append(value)
        elif name in _LOOKS:
            looks.append(value)
        else:
            own = settings.setdefault(max(len(planes), len(looks), 1) - 1, {})
            if name in own:
                raise PlanewiseError(f"one material has two --{name}; put each after its --texture")
            own[name] = value
    planes = planes or [_DEFAULT_PLANES]
    if len(planes) != len(looks):
        raise PlanewiseError("give either --texture FILE or --color COLOUR, once for each --planes")
    return [
        Material(chosen, read_texture(look), **settings.get(index, {}))
        for index, (chosen, look) in enumerate(zip(planes, looks, strict=True))
    ]
