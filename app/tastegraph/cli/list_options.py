"""A command's list options, made from their declaration in `serving.options`."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from typing import Annotated, Any

from pydantic import ValidationError
from pydantic.fields import FieldInfo
from typer import Option

from tastegraph.errors import InvalidInputError
from tastegraph.serving.options import SETTABLE, PersonalOptions, is_repeatable


def with_list_options(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer an option for each field, and hands the command all of them as its parameter `options`."""

    @wraps(command)
    def run(**given: Any) -> None:
        try:
            options = PersonalOptions(**{name: value for name in SETTABLE if (value := given.pop(name)) is not None})
        except ValidationError as error:
            faults = (f"--{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())
            raise InvalidInputError("; ".join(faults)) from None
        command(options=options, **given)

    own = [parameter for name, parameter in signature(command).parameters.items() if name != "options"]
    parameters = [*own, *(_parameter(name, field) for name, field in SETTABLE.items())]
    run.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _parameter(name: str, field: FieldInfo) -> Parameter:
    flags = [f"--{name.replace('_', '-')}", *([f"-{name}"] if len(name) == 1 else [])]
    kind, default = (list[str] | None, None) if is_repeatable(field) else (field.annotation, field.default)
    if name == "repeats":
        kind = bool
    annotation = Annotated[kind, Option(*flags, help=field.description)]  # type: ignore[valid-type]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
