"""From a parsed document to a pydantic model, with errors that name the field."""

import reprlib
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from kubeplace.model.errors import InputError

AnyModel = TypeVar("AnyModel", bound=BaseModel)

_LABEL_MAPS = ("labels", "annotations", "matchLabels", "nodeSelector")
_EXPECTED = {
    "string_type": "expected text",
    "tuple_type": "expected a list",
    "list_type": "expected a list",
    "dict_type": "expected a map",
    "model_type": "expected a map",
    "int_type": "expected a whole number",
}


def validate(model: type[AnyModel], raw: object, where: str, *, keep_nulls: bool = False) -> AnyModel:
    """A null counts as an absent field unless `keep_nulls`. `where` names the file and the object."""
    try:
        return model.model_validate(raw if keep_nulls else cleaned(raw), by_alias=True, by_name=False)
    except ValidationError as error:
        raise InputError(f"{where}: {_describe(error.errors(include_url=False)[0])}") from error
    except RecursionError as error:
        raise InputError(f"{where}: nested too deeply") from error


def cleaned(value: Any, field: str = "") -> Any:
    """As for kubectl, a null field is absent, a label with a null value is empty, and 3.0 is 3."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, list):
        return [cleaned(item) for item in value if item is not None]
    if not isinstance(value, dict):
        return value
    if field in _LABEL_MAPS and "nodeSelectorTerms" not in value:
        return {key: "" if item is None else item for key, item in value.items()}
    return {key: cleaned(item, key) for key, item in value.items() if item is not None}


def closest(word: str, known: Iterable[str], cutoff: float = 0.8) -> str | None:
    """The known word that `word` most likely misspells."""
    spellings = {name.lower(): name for name in known}
    found = get_close_matches(word[:100].lower(), spellings, n=1, cutoff=cutoff)
    return spellings[found[0]] if found else None


def _describe(error: ErrorDetails) -> str:
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error["loc"]).removeprefix(".")
    if error["type"] == "missing":
        return f"{path} is missing"
    if error["type"] == "extra_forbidden":
        return f"{path}: unknown field"
    message = error["msg"].removeprefix("Value error, ").replace("Input should be", "expected")
    unquoted = error["type"] == "string_type" and isinstance(error["input"], int | float)
    found = f"found {reprlib.repr(error['input'])}" + (": put it in quotes" if unquoted else "")
    return f"{path}{': ' if path else ''}{_EXPECTED.get(error['type'], message)}; {found}"
