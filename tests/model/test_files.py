"""Files as people have them give the same cluster as clean ones."""

import copy
import gzip
import io
import json
import random

import pytest
import yaml

from kubeplace.model.generator import generate
from kubeplace.model.reading import cluster_from_objects, load
from kubeplace.model.reading.yaml_blocks import parse_yaml
from kubeplace.model.reading.yaml_events import parse_stream
from tests.support import builders as b

OBJECTS = b.flatten(
    b.node("a", zone="x"), b.node("b"), b.replicated("web", ["a", None]), b.budget("web", minAvailable=1)
)
OBJECTS += [b.manifest("Deployment", "api", 2)]
LIST = {"apiVersion": "v1", "items": OBJECTS, "kind": "List"}
JSON, YAML, STREAM = json.dumps(LIST, indent=4), yaml.safe_dump(LIST), yaml.safe_dump_all(OBJECTS)
OTHER_KINDS = [b.kube("ConfigMap", "c", data={}), b.kube("Service", "s", api_version="serving.knative.dev/v1", spec=7)]
LOGS = "\n==== START logs for container c of pod x/y ====\n{ not JSON\n==== END logs for container c of pod x/y ====\n"


def typed_list(item, kind_first):
    bare = {key: value for key, value in item.items() if key not in ("kind", "apiVersion")}
    header = {"kind": item["kind"] + "List", "apiVersion": item["apiVersion"]}
    return json.dumps(header | {"items": [bare]} if kind_first else {"items": [bare]} | header)


def with_nulls(item):
    metadata = {"annotations": None, "creationTimestamp": None, "labels": None} | item["metadata"]
    extra = {
        "Pod": {"tolerations": None, "volumes": None, "affinity": {"nodeAffinity": None}},
        "Node": {"taints": None},
    }
    return {"status": None} | item | {"metadata": metadata, "spec": item["spec"] | extra.get(item["kind"], {})}


FORMS = {
    "a JSON list": JSON,
    "a YAML list": YAML,
    "several YAML documents": STREAM,
    "a JSON array": json.dumps(OBJECTS),
    "reversed objects and sorted keys": json.dumps(OBJECTS[::-1], sort_keys=True),
    "JSON documents in a row": "".join(map(json.dumps, OBJECTS)),
    "JSON documents between dashes": "\n---\n".join(map(json.dumps, OBJECTS)),
    "flow YAML": yaml.safe_dump(LIST, default_flow_style=True),
    "typed lists": "\n".join(typed_list(item, i % 2) for i, item in enumerate(OBJECTS)),
    "cluster-info dump with logs": LOGS.join(typed_list(item, True) for item in OBJECTS),
    "helm's comments and empty documents": "---\n# Source: a\n---\n" + STREAM.replace("---", "---\n\n---\n# Source: b"),
    "CRLF": YAML.replace("\n", "\r\n"),
    "a BOM before JSON": JSON.encode("utf-8-sig"),
    "a BOM before YAML": STREAM.encode("utf-8-sig"),
    "UTF-16 JSON": JSON.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 YAML": YAML.encode("utf-16"),
    "gzip": gzip.compress(YAML.encode(), mtime=0),
    "every object twice": JSON + JSON,
    "nulls": json.dumps(list(map(with_nulls, OBJECTS))),
    "numbers for quantities": JSON.replace('"100m"', "0.1")
    .replace('"4"', "4")
    .replace('"replicas": 2', '"replicas": 2.0'),
    "old API versions": JSON.replace("apps/v1", "extensions/v1beta1", 1).replace("policy/v1", "policy/v1beta1"),
    "other kinds": json.dumps(OBJECTS + OTHER_KINDS),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_cluster(form, tmp_path):
    content = FORMS[form]
    (tmp_path / "input").write_bytes(content.encode() if isinstance(content, str) else content)
    cluster, clean = load([tmp_path / "input"]), cluster_from_objects(OBJECTS)
    assert (cluster.nodes, cluster.pods, cluster.warnings) == (clean.nodes, clean.pods, [])
    assert cluster.fingerprint == clean.fingerprint


def test_a_folder_is_read_without_its_logs_and_hidden_files(tmp_path):
    (tmp_path / "default" / "web-0").mkdir(parents=True)
    (tmp_path / "default" / "web-0" / "logs.txt").write_bytes(b"\0\xff")
    (tmp_path / "._nodes.json").write_bytes(b"\0\xff")
    (tmp_path / "values.yaml").write_text("replicaCount: 3")
    (tmp_path / "empty.yaml").touch()
    (tmp_path / "events.json").write_text('{"kind": "EventList", "items": null}')
    for position, item in enumerate(OBJECTS):
        (tmp_path / "default" / f"{position}.json").write_text(typed_list(item, True))
    assert load([tmp_path]).fingerprint == cluster_from_objects(OBJECTS).fingerprint


def test_a_dash_reads_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(JSON.encode()))))
    assert len(load(["-"]).pods) == 4


def test_the_fingerprint_follows_what_decides_placement_and_not_the_resource_version():
    def fingerprint(cpu="4", **metadata):
        node = b.node("a", cpu)
        return b.cluster(node | {"metadata": node["metadata"] | metadata}).fingerprint

    assert fingerprint() == fingerprint("4000m") == fingerprint(resourceVersion="7")
    assert len({fingerprint(), fingerprint("5"), fingerprint(labels={}), fingerprint(name="b")}) == 4


def test_reading_leaves_the_callers_objects_unchanged():
    objects = generate(12, density=1)
    before = copy.deepcopy(objects)
    assert cluster_from_objects(objects).pods
    assert objects == before


def test_an_empty_budget_selector_selects_nothing_in_the_old_api_version():
    budget = b.budget("web", minAvailable=1, selector={})
    assert b.cluster(budget).budgets["default/web"].spec.selector.empty
    assert b.cluster(budget | {"apiVersion": "policy/v1beta1"}).budgets["default/web"].spec.selector is None


def test_a_generated_status_of_zeros_is_no_status():
    zeros = dict.fromkeys(["currentHealthy", "desiredHealthy", "disruptionsAllowed", "expectedPods"], 0)
    assert b.cluster(b.budget("web", status=zeros)).budgets["default/web"].status is None
    assert b.cluster(b.budget("web", status={"disruptionsAllowed": 0})).budgets["default/web"].status is not None


def test_yaml_scalars_follow_kubectl():
    values = "[5e78901, 2027-01-02, 1:30, .inf, yes, Off, ~, 010, 0x1f, 1_000, 0.5, '7', !!str 7]"
    assert parse_yaml(values) == [
        ["5e78901", "2027-01-02", "1:30", ".inf", True, False, None, 8, 31, 1000, 0.5, "7", "7"]
    ]


def test_own_keys_beat_merged_ones_and_earlier_merges_beat_later_ones():
    text = "a: &a {p: 1, q: 1}\nb: &b {q: 2, r: 2}\nc:\n  p: 0\n  <<: [*a, *b]\n"
    assert parse_yaml(text)[0]["c"] == {"p": 0, "q": 1, "r": 2}


def test_the_yaml_fast_path_agrees_with_libyaml_on_damaged_text():
    def outcome(parse, text):
        try:
            return [document for document in parse(text) if document is not None]
        except yaml.YAMLError:
            return "refused"

    chance = random.Random(0)
    texts = {"text": "two\nlines\n", "long": "word " * 30, "odd": ["a: b", "- c", "", None, [[1]], {}, "#", "é"]}
    sample = yaml.safe_dump_all([copy.deepcopy(OBJECTS[3]), texts]) + "block: |\n  a: 1\n\n  - b\nlast: 1\n"
    marks = [
        " ",
        "  ",
        "\n",
        "- ",
        ": ",
        ":",
        " #",
        "'",
        '"',
        "{",
        "]",
        "&a ",
        "*a",
        "|",
        "\n---\n",
        "\t",
        "? ",
        "<<: ",
        "\r",
        "",
    ]
    for _ in range(3000):
        text = sample
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(text) - 1)
            text = text[:at] + chance.choice(marks) + text[min(at + chance.randrange(3), len(text) - 1) :]
        assert outcome(parse_yaml, text) == outcome(parse_stream, text), repr(text)
