"""The fields of each model as Kubernetes spells them."""

from functools import cache
from typing import Any, get_args

from kubeplace.model.objects import Model

Raw = dict[str, Any]
"""A parsed object or a part of one. Parts may be shared, so they are never changed in place."""


@cache
def fields_of(model: type[Model]) -> dict[str, type[Model] | None]:
    """For each field, the model of its value or of its list's items. None for plain values and maps."""
    aliases = ((field.alias or name, field.annotation) for name, field in model.model_fields.items())
    return {alias: _model_in(annotation) for alias, annotation in aliases}


def _model_in(annotation: Any) -> type[Model] | None:
    if isinstance(annotation, type) and issubclass(annotation, Model):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
