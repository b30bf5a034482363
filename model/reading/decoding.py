"""From parsed documents to Kubernetes objects."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from kubeplace.model.errors import InputError
from kubeplace.model.objects import KINDS, KubeObject
from kubeplace.model.reading.documents import DUMP_COMMAND, parse_documents
from kubeplace.model.reading.fields import Raw
from kubeplace.model.reading.pages import Pages
from kubeplace.model.reading.sharing import SharingBuilder
from kubeplace.model.reading.spelling import SpellingCheck
from kubeplace.model.reading.validation import cleaned, closest, validate

_SKIPPED = object()
_MALFORMED = (ValueError, TypeError, AttributeError, KeyError)


class Decoder:
    """Decodes the files of one input, which share their equal parts."""

    def __init__(self) -> None:
        self.warnings: list[str] = []
        self.pages = Pages()
        self._builder = SharingBuilder()
        self._spelling = SpellingCheck()
        self._generated_names: Counter[str] = Counter()

    def text(self, text: str, source: str, *, in_folder: bool = False) -> list[KubeObject]:
        """A folder may hold other JSON and YAML, such as a chart's values. A file named by itself may not."""

        def convert(item: Any, document: Raw) -> Any:
            # kubectl prints a list's kind after its items, so an item without a kind may have to wait.
            if isinstance(item, dict) and "items" not in item and (item.get("kind") or document.get("kind")):
                return self._object(item, document, source) or _SKIPPED
            return item

        documents = parse_documents(text, source, convert)
        if in_folder:
            if foreign := [document for document in documents if not _is_kubernetes(document)]:
                self.warnings.append(f"{source}: skipped {len(foreign)} document(s) with no kind")
            documents = list(filter(_is_kubernetes, documents))
        elif not documents:
            raise InputError(f"{source}: the file is empty")
        elif text.startswith("apiVersion: v1\nitems:") and "kind" not in documents[0]:
            raise InputError(f"{source}: the YAML is cut off: kubectl ends a list with its kind")
        return self.documents(documents, source)

    def documents(self, documents: list[Any], source: str) -> list[KubeObject]:
        try:
            return list(self._flatten(documents, {}, source))
        except RecursionError as error:
            raise InputError(f"{source}: nested too deeply") from error

    def _flatten(self, values: list[Any], parent: Raw, source: str) -> Iterator[KubeObject]:
        for value in values:
            if isinstance(value, KubeObject):
                yield value
            elif isinstance(value, list):
                yield from self._flatten(value, parent, source)
            elif isinstance(value, dict):
                if "items" in value and str(value.get("kind") or "List").endswith("List"):
                    if not isinstance(value["items"], list | None):
                        raise InputError(f"{source}: items: expected a list")
                    self.pages.add(value, source)
                    yield from self._flatten(value["items"] or [], value, source)
                elif item := self._object(value, parent, source):
                    yield item
            elif value is not None and value is not _SKIPPED:
                found = repr(value)[:60]
                raise InputError(f"{source}: expected Kubernetes objects, found {found}. To get them: {DUMP_COMMAND}")

    def _object(self, raw: Raw, parent: Raw, source: str) -> KubeObject | None:
        if not raw.get("kind"):
            raw = raw | {"kind": str(parent.get("kind") or "").removesuffix("List")}
            raw.setdefault("apiVersion", parent.get("apiVersion"))
        name, api_version, metadata = raw["kind"], raw.get("apiVersion") or "", raw.get("metadata")
        if not isinstance(metadata, dict):
            metadata = {}
        if not (name and isinstance(name, str) and isinstance(api_version, str)):
            label = f"the object {metadata['name']}" if "name" in metadata else "an object"
            raise InputError(f"{source}: {label} has no valid kind and apiVersion (its fields: {_fields(raw)})")
        kind = KINDS.get(name)
        if kind is None or not kind.in_group(api_version):
            if not metadata.get("uid"):
                self._question_skipped(raw, f"{source}: {name} {metadata.get('name', '')}".rstrip())
            return None

        namespace = (metadata.get("namespace") or "default") if kind.model.namespaced else ""
        if not metadata.get("name") and isinstance(prefix := metadata.get("generateName"), str):
            self._generated_names[prefix] += 1
            metadata = metadata | {"name": f"{prefix}{self._generated_names[prefix]}"}
            raw = raw | {"metadata": metadata}
        where = f"{source}: {name} {namespace}{'/' if namespace else ''}{metadata.get('name', '(no name)')}"
        raw = _current_form(raw)
        if isinstance(spec := raw.get("spec"), dict) and (spec.get("schedulingGroup") or spec.get("workloadRef")):
            self.warnings.append(f"{where}: gang scheduling is not modelled, so its pods are placed one by one")
        try:
            if not metadata.get("uid"):
                self.warnings += self._spelling.doubts(kind.model, raw, where)
            if metadata.get("name") in (None, ""):
                raise InputError(f"{where}: metadata.name is missing")
            return self._builder.build(kind.model, raw, namespace)
        except _MALFORMED:
            validate(kind.model, raw, where)
        try:
            return self._builder.build(kind.model, cleaned(raw), namespace)
        except _MALFORMED as error:
            raise InputError(f"{where}: a field is malformed or nested too deeply") from error

    def _question_skipped(self, raw: Raw, where: str) -> None:
        api_version = raw.get("apiVersion") or ""
        if raw["kind"] == "Status" and raw.get("status") == "Failure":
            raise InputError(f"{where}: the API server sent this error in place of objects: {raw.get('message')}")
        if raw["kind"] == "Table" and api_version.startswith("meta.k8s.io/"):
            raise InputError(f"{where}: a table leaves out most fields. Run: {DUMP_COMMAND}")
        if raw["kind"] == "Kustomization" and api_version.startswith("kustomize.config.k8s.io/"):
            self.warnings.append(f"{where}: skipped, so its changes are not made. Give the output of kustomize build")
        if raw["kind"] == "KubeSchedulerConfiguration":
            self.warnings.append(f"{where}: skipped here. It counts only as the file of --scheduler-config")
        meant = closest(raw["kind"], KINDS, cutoff=0.85)
        if meant and KINDS[meant].in_group(api_version) and raw["kind"] != f"{meant}List":
            raise InputError(f"{where}: unknown kind. Did you mean {meant}?")
        if meant and meant == raw["kind"] and "." not in api_version:
            raise InputError(f"{where}: unknown apiVersion {api_version}. Did you mean {KINDS[meant].api_version}?")
        if isinstance(raw.get("spec"), dict) and {"template", "jobTemplate"} & raw["spec"].keys():
            self.warnings.append(f"{where}: skipped, so any pods that it would create are not counted")


def _is_kubernetes(document: Any) -> bool:
    if isinstance(document, list):
        return any(isinstance(item, KubeObject) or _is_kubernetes(item) for item in document)
    return isinstance(document, dict) and bool(
        document.get("kind") or {"apiVersion", "metadata"} <= document.keys() or _is_kubernetes(document.get("items"))
    )


def _fields(raw: Raw) -> str:
    return ", ".join(str(key)[:30] for key, value in list(raw.items())[:6] if value)


def _current_form(raw: Raw) -> Raw:
    """Rewrites the selectors that mean something else in old API versions."""
    spec = raw.get("spec")
    if not isinstance(spec, dict):
        return raw
    if raw["kind"] == "ReplicationController" and spec.get("selector"):
        return raw | {"spec": spec | {"selector": {"matchLabels": spec["selector"]}}}
    if raw.get("apiVersion") == "policy/v1beta1" and spec.get("selector") == {}:
        return raw | {"spec": spec | {"selector": None}}
    return raw
