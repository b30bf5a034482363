"""From text to JSON or YAML documents."""

import json
import re
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

import yaml

from kubeplace.model.errors import InputError
from kubeplace.model.reading.json_stream import parse_json
from kubeplace.model.reading.sources import read_text, source_name
from kubeplace.model.reading.yaml_blocks import parse_yaml

DUMP_COMMAND = (
    "kubectl get nodes,namespaces,pods,services,deploy,rs,rc,sts,ds,jobs,pdb,pv,pvc,sc,csinodes,csidrivers,"
    "csistoragecapacities,volumeattachments,priorityclasses,runtimeclasses,limitranges -A -o json > cluster.json"
)
_JSON_START = re.compile(r"\s*[{\[]")
_FOR_PEOPLE = re.compile(r"\s*(?:(?:NAMESPACE|NAME)(?:[ \t]+[A-Z][-A-Z()%]+)+\s|Name: {2,}\S|No resources found)")
_KUBECTL_MESSAGE = re.compile(r"^(?:Warning|error|Error from server(?: \(\w+\))?): .*", re.MULTILINE)
_MAX_FLOW_YAML = 2**22


def parse_documents(
    text: str, name: str, convert_item: Callable[[Any, dict[str, Any]], Any] = lambda item, _: item
) -> list[Any]:
    """The documents that are not empty. `convert_item` may shrink the items of a JSON list as they are parsed."""
    if _FOR_PEOPLE.match(text):
        raise InputError(
            f"{name}: this is kubectl's table or description, which leaves out most fields. Run: {DUMP_COMMAND}"
        )
    try:
        documents = _json_or_flow_yaml(text, convert_item) if _JSON_START.match(text) else parse_yaml(text)
    except json.JSONDecodeError as error:
        _blame_other_output(text, name)
        ends = not text[error.pos : error.pos + 8].strip() or error.msg.startswith("Unterminated")
        cause = (
            "the JSON is cut off" if ends or not text.rstrip().endswith(("}", "]")) else f"not valid JSON: {error.msg}"
        )
        raise InputError(f"{name}: line {error.lineno}, column {error.colno}: {cause}") from error
    except yaml.MarkedYAMLError as error:
        _blame_other_output(text, name)
        number = error.problem_mark.line if error.problem_mark else 0
        line = next((found[0][:60] for found in islice(re.finditer("(?m)^.*", text), number, None)), "").rstrip()
        hint = ". If this is a Helm template, render it with helm template" if "{{-" in text else ""
        raise InputError(f"{name}: line {number + 1} ({line!r}): not valid YAML: {error.problem}{hint}") from error
    except (yaml.YAMLError, UnicodeError) as error:
        raise InputError(f"{name}: binary data or control characters, not JSON or YAML") from error
    except RecursionError as error:
        raise InputError(f"{name}: nested too deeply") from error
    except ValueError as error:
        raise InputError(f"{name}: a number has too many digits") from error
    return [document for document in documents if document not in (None, {}, [])]


def _blame_other_output(text: str, name: str) -> None:
    """Raises if the text does not parse because a tool's words for people were saved with it."""
    if message := _KUBECTL_MESSAGE.search(text):
        raise InputError(f"{name}: kubectl's standard error was saved with its output: {message[0][:200]!r}")
    if text.startswith("NAME: ") and "\nMANIFEST:" in text:
        raise InputError(f"{name}: this is Helm's report on a release. Use helm template, or helm get manifest")


def _json_or_flow_yaml(text: str, convert_item: Callable[[Any, dict[str, Any]], Any]) -> list[Any]:
    try:
        return parse_json(text, convert_item)
    except json.JSONDecodeError as json_error:
        # YAML may open with a brace as well: `{kind: Node, ...}`, or JSON with comments or `---` lines.
        if len(text) > _MAX_FLOW_YAML:
            raise
        try:
            return parse_yaml(text)
        except yaml.YAMLError:
            if re.match(r"[\s\[]*\{\s*[A-Za-z{]", text):
                raise
            raise json_error from None


def read_document(path: str | Path) -> dict[str, Any]:
    """The one object in a file such as a plan or a scheduler configuration."""
    name = source_name(path)
    documents = parse_documents(read_text(path), name)
    if not documents:
        raise InputError(f"{name}: the file is empty")
    if len(documents) > 1 or not isinstance(documents[0], dict):
        raise InputError(f"{name}: expected one JSON or YAML object")
    return documents[0]
