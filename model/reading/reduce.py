"""Cuts an object down to what placement needs, so that a snapshot can be shared."""

from typing import Any

from kubeplace.model.objects import KINDS, LabelSelector, Model, Volume
from kubeplace.model.reading.fields import Raw, fields_of

_ANNOTATION_PREFIXES = (
    "autoscaling.cast.ai/",
    "cluster-autoscaler.kubernetes.io/",
    "descheduler.alpha.kubernetes.io/",
    "karpenter.sh/do-not-",
    "kubeplace",
    "kubernetes.io/config.mirror",
    "pv.kubernetes.io/bind-completed",
    "storage.alpha.kubernetes.io/migrated-plugins",
    "storageclass.beta.kubernetes.io/is-default-class",
    "storageclass.kubernetes.io/is-default-class",
    "volume.beta.kubernetes.io/storage-class",
    "volume.kubernetes.io/selected-node",
)


def reduce_object(raw: Raw) -> Raw:
    """The fields that the models read, of an object whose `kind` is set. Only scheduling's annotations are kept."""
    kind = KINDS[raw["kind"]]
    reduced = {"apiVersion": raw.get("apiVersion", kind.api_version), **_reduce(kind.model, raw)}
    if raw["kind"] == "ReplicationController" and "selector" in raw["spec"]:
        reduced["spec"]["selector"] = raw["spec"]["selector"]
    return reduced


def _reduce(model: type[Model] | None, value: Any) -> Any:
    if model is None or model is LabelSelector:
        return value
    if isinstance(value, list):
        items = [_reduce(model, item) for item in value]
        return [item for item in items if len(item) > 1] if model is Volume else items
    fields = fields_of(model)
    kept = {key: _reduce(fields[key], part) for key, part in value.items() if key in fields and part is not None}
    if "annotations" in kept:
        kept["annotations"] = {k: v for k, v in kept["annotations"].items() if k.startswith(_ANNOTATION_PREFIXES)}
    return kept
