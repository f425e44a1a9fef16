"""Validated, frozen settings whose validation errors become one message."""

from collections.abc import Sequence
from difflib import get_close_matches
from types import UnionType
from typing import Annotated, Any, Literal, Self, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from probtext.errors import ProbtextError


class Settings(BaseModel):
    """The base of every group of options: unknown keys, NaN and later changes are refused."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _normalize_case(cls, values: Any) -> Any:
        """Accept keys, and the values of `Literal` fields, in any letter case."""
        if not isinstance(values, dict):
            return values
        fields = cls._get_fields_by_key()
        keys = {key.lower(): key for key in fields}
        if cls.model_config.get("validate_by_name") or cls.model_config.get("populate_by_name"):
            keys = {name.lower(): field.alias or name for name, field in cls.model_fields.items()} | keys
        normalized = {}
        for typed_key, value in values.items():
            key = typed_key if typed_key in fields else keys.get(str(typed_key).lower(), typed_key)
            if key in normalized:
                raise ValueError(f"the key {key} is repeated")
            normalized[key] = _match_literal(value, fields[key].annotation) if key in fields else value
        return normalized

    @classmethod
    def parse(cls, values: Any, where: str = "") -> Self:
        """Validate a user's `values`. `where` names their origin in the error."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            # A misspelt key is also reported as a missing one; the misspelling is the cause.
            first_error = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
            location = ".".join(str(part) for part in first_error["loc"])
            message = ": ".join(filter(None, [where, location, cls._describe_error(first_error)]))
            raise ProbtextError(message) from None

    @classmethod
    def _describe_error(cls, error: ErrorDetails) -> str:
        match error["type"]:
            case "extra_forbidden":
                *location, key = error["loc"]
                return f"unknown key. {suggest_choices(str(key), _list_keys(cls, location))}"
            case "missing":
                return "this key is required"
            case "value_error":
                return str(error["ctx"]["error"])
            case "model_type":
                return f"should be keys with values, not {error['input']!r:.60}"
            case _:
                return f"{error['msg'].removeprefix('Input ')}, not {error['input']!r:.60}"

    @classmethod
    def _get_fields_by_key(cls) -> dict[str, FieldInfo]:
        """The fields, by the key that a user types: the alias where there is one."""
        return {
            field.validation_alias if isinstance(field.validation_alias, str) else name: field
            for name, field in cls.model_fields.items()
        }


def _list_alternatives(annotation: Any) -> list[Any]:
    """The members of a union other than None, without `Annotated` metadata."""
    if get_origin(annotation) is Annotated:
        return _list_alternatives(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [member for argument in get_args(annotation) for member in _list_alternatives(argument)]
    return [] if annotation is type(None) else [annotation]


def _match_literal(value: Any, annotation: Any) -> Any:
    """The `Literal` choice that equals `value` in any letter case, or else `value`."""
    members = _list_alternatives(annotation)
    if not isinstance(value, str) or str in members:
        return value
    choices = [choice for member in members if get_origin(member) is Literal for choice in get_args(member)]
    return next((c for c in choices if isinstance(c, str) and c.lower() == value.lower()), value)


def _list_keys(annotation: Any, location: Sequence[int | str]) -> list[str]:
    """The keys of the settings that a pydantic error `location` points to within `annotation`."""
    members = _list_alternatives(annotation)
    if len(members) != 1:  # pydantic adds the union member's name to the location
        named_members = [m for m in members if location and getattr(m, "__name__", "") in str(location[0])]
        return next(filter(None, (_list_keys(m, location[1:]) for m in named_members or members)), [])
    (member,) = members
    if arguments := [argument for argument in get_args(member) if argument is not ...]:
        return _list_keys(arguments[-1], location[1:])  # the items of a dict, list or tuple
    if not (isinstance(member, type) and issubclass(member, Settings)):
        return []
    fields = member._get_fields_by_key()
    if not location:
        return list(fields)
    field = fields.get(str(location[0]))
    return _list_keys(field.annotation, location[1:]) if field else []


def suggest_choices(unknown_name: str, choices: list[str]) -> str:
    """A sentence that gives the closest match to `unknown_name` and lists `choices`."""
    choices_by_folded_name = {choice.casefold(): choice for choice in choices}
    matches = get_close_matches(unknown_name.casefold(), choices_by_folded_name, n=1, cutoff=0.75)
    suggestion = f"Did you mean {choices_by_folded_name[matches[0]]}? " if matches else ""
    listing = ", ".join(choices[:20]) + (f" and {len(choices) - 20} more" if len(choices) > 20 else "")
    return f"{suggestion}The choices are: {listing}." if choices else "There is none to choose from here."
