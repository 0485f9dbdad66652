"""A command's list options, made from their declaration in `serving.options`."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from itertools import pairwise
from typing import Annotated, Any

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo
from typer import Option
from typer.core import TyperCommand

from tastegraph.errors import InvalidInputError
from tastegraph.serving.options import CommandOptions, is_repeatable

FIELDS = {name: field for name, field in CommandOptions.model_fields.items() if name != "cursor"}
FLAGS = {"kind": "--list", "item_ids": "--item"}


class ListCommand(TyperCommand):
    """Lets `--repeats` stand alone or take a value, which Typer cannot declare."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words = [
            "--repeats=true" if word == "--repeats" and following not in ("only", "true", "false") else word
            for word, following in pairwise([*args, ""])
        ]
        return super().parse_args(ctx, words)


def with_list_options(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer an option for each field, and hands the command all of them as its parameter `options`."""

    @wraps(command)
    def run(**given: Any) -> None:
        options = validated(CommandOptions, **{name: given.pop(name) for name in FIELDS})
        command(options=options, **given)

    own = [parameter for name, parameter in signature(command).parameters.items() if name != "options"]
    parameters = [*own, *(_parameter(name, field) for name, field in FIELDS.items())]
    run.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def validated[Options: BaseModel](model: type[Options], **given: Any) -> Options:
    """None is an option that was not given."""
    try:
        return model(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        faults = ([*(_flag(str(name)) for name in fault["loc"][:1]), fault["msg"]] for fault in error.errors())
        raise InvalidInputError("; ".join(": ".join(fault) for fault in faults)) from None


def _flag(name: str) -> str:
    return FLAGS.get(name, f"--{name.replace('_', '-')}")


def _parameter(name: str, field: FieldInfo) -> Parameter:
    flags = [_flag(name), *([f"-{name}"] if len(name) == 1 else [])]
    kind, default = (list[str] | None, None) if is_repeatable(field) else (field.annotation, field.default)
    if name == "repeats":
        kind, default = str | None, None
    annotation = Annotated[kind, Option(*flags, help=field.description)]  # type: ignore[valid-type]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
