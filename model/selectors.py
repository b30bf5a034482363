"""Selectors and tolerations against one set of labels or one taint. `lookup.py` applies them to a whole cluster."""

import re
from collections.abc import Iterable, Mapping
from typing import Literal

from kubeplace.model.errors import InputError
from kubeplace.model.objects import LabelSelector, Requirement, Taint, Toleration

_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")
_WORD = r"[A-Za-z0-9._/-]"
_CLAUSE = re.compile(
    rf"(?P<absent>!)?\s*(?P<key>{_WORD}+)"
    rf"(?:\s*(?P<sign>==|=|!=)\s*(?P<value>{_WORD}*)|\s+(?P<set>in|notin)\s*\((?P<values>[^()]*)\))?"
)


def _int64(text: str) -> int | None:
    return int(text) if _INTEGER.fullmatch(text) and -(2**63) <= int(text) < 2**63 else None


def value_matches(requirement: Requirement, value: str | None) -> bool:
    """Whether a label's value, or None for a missing label, meets the requirement."""
    match requirement.operator:
        case "In":
            return value in requirement.values
        case "NotIn":
            return value not in requirement.values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
    if value is None or len(requirement.values) != 1:
        return False
    have, limit = _int64(value), _int64(requirement.values[0])
    if have is None or limit is None:
        return False
    return have > limit if requirement.operator == "Gt" else have < limit


def well_formed(requirement: Requirement) -> bool:
    """Whether the number of values suits the operator."""
    if requirement.operator in ("Gt", "Lt"):
        return len(requirement.values) == 1
    return bool(requirement.values) == (requirement.operator in ("In", "NotIn"))


def has_labels(wanted: Mapping[str, str], labels: Mapping[str, str]) -> bool:
    return wanted.items() <= labels.items()


def matches(selector: LabelSelector | None, labels: Mapping[str, str]) -> bool:
    """A null selector matches nothing, and an empty one everything."""
    if selector is None or not has_labels(selector.match_labels, labels):
        return False
    return all(value_matches(requirement, labels.get(requirement.key)) for requirement in selector.match_expressions)


def with_label_keys(
    selector: LabelSelector | None,
    keys: Iterable[str],
    labels: Mapping[str, str],
    operator: Literal["In", "NotIn"] = "In",
) -> LabelSelector | None:
    """Merges matchLabelKeys (or, with NotIn, mismatchLabelKeys) into a selector. Merging twice changes nothing."""
    if selector is None:
        return None
    wanted = [Requirement(key=key, operator=operator, values=(labels[key],)) for key in keys if key in labels]
    added = [requirement for requirement in wanted if requirement not in selector.match_expressions]
    return selector.replace(match_expressions=(*selector.match_expressions, *added)) if added else selector


def tolerates(tolerations: Iterable[Toleration], taint: Taint) -> bool:
    return any(
        toleration.effect in ("", taint.effect)
        and toleration.key in ("", taint.key)
        and (
            toleration.operator == "Exists"
            or (toleration.operator in ("", "Equal") and toleration.value == taint.value)
        )
        for toleration in tolerations
    )


def parse_selector(text: str) -> LabelSelector:
    """Reads kubectl's `-l` syntax: `a=b,c!=d,e in (f,g),h,!i`."""
    requirements = []
    for clause in re.split(r",(?![^()]*\))", text):
        found = _CLAUSE.fullmatch(clause.strip())
        if not found or (found["absent"] and (found["sign"] or found["set"])):
            raise InputError(f"{text!r} is not a label selector: write it as for kubectl -l, such as pool=batch")
        operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
        if found["sign"]:
            operator, values = "NotIn" if found["sign"] == "!=" else "In", [found["value"]]
        elif found["set"]:
            operator, values = "NotIn" if found["set"] == "notin" else "In", found["values"].split(",")
        else:
            operator, values = "DoesNotExist" if found["absent"] else "Exists", []
        requirements.append(Requirement(key=found["key"], operator=operator, values=tuple(map(str.strip, values))))
    return LabelSelector(match_expressions=tuple(requirements))
