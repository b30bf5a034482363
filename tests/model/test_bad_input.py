import copy
import gzip
import json
import random
import subprocess
import sys

import pytest
import yaml
from kubernetes import client

from kubeplace.model import objects as k8s
from kubeplace.model.errors import InputError
from kubeplace.model.generator import generate
from kubeplace.model.reading import cluster_from_objects, load
from kubeplace.model.reading.fields import fields_of
from kubeplace.model.reading.unread_fields import UNREAD_FIELDS
from tests.support import builders as b

DUMP = {"apiVersion": "v1", "items": [b.node("a"), b.pod("p")], "kind": "List"}
TABLE = "NAME   STATUS   ROLES    AGE   VERSION\na      Ready    <none>   3d    v1.34.3\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("# nothing\n---\n", "is empty"),
        (json.dumps(DUMP)[:-30], "cut off"),
        (yaml.safe_dump(DUMP).removesuffix("kind: List\n"), "cut off"),
        (gzip.compress(json.dumps(DUMP).encode(), mtime=0)[:-20], "cut off"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not UTF-8"),
        (b"\x7fELF\x02\x01\x01\0", "binary"),
        (TABLE, "kubectl's table.*kubectl get nodes.*-o json"),
        ("NAMESPACE   NAME   READY\nshop   web   1/1\n", "kubectl's table"),
        ("hello", "expected Kubernetes objects"),
        ('{"kind": "Pod",, }', "line 1, column 16: not valid JSON"),
        ("kind: Pod\n\tspec: 1\n", "line 2 .*not valid YAML"),
        ("kind: Node\nmetadata: {name: a}\nkind: Pod\n", "kind is given twice"),
        ("kind: Pod\nmetadata:\n  name: {{ .Release.Name }}\n", "helm template"),
        ("metadata: {name: a}", "the object a has no valid kind"),
        ("kind: Secret\nmetadata: {name: a}", "no nodes, pods or workloads"),
        ("Warning: v1 Endpoints is deprecated\n" + json.dumps(DUMP, indent=4), "standard error.*Endpoints"),
        (json.dumps(DUMP) + "\nError from server (Forbidden): pods is forbidden\n", "standard error.*forbidden"),
        ("NAME: shop\nMANIFEST:\n---\nkind: Secret\nNOTES:\nThanks\n", "helm template"),
        ('{"kind": "Status", "status": "Failure", "message": "pods is forbidden"}', "pods is forbidden"),
        ('{"kind": "Table", "apiVersion": "meta.k8s.io/v1", "rows": []}', "a table leaves out"),
        ('{"items": 3}', "items: expected a list"),
        ('{"kind": ' + "9" * 5000 + "}", "too many digits"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(content, cause, tmp_path):
    (tmp_path / "input").write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(InputError, match=f"input: .*{cause}"):
        load([tmp_path / "input"])


def test_a_missing_file_and_an_empty_folder_are_refused(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        load([tmp_path / "absent"])
    with pytest.raises(InputError, match="holds no"):
        load([tmp_path])


@pytest.mark.parametrize(
    ("item", "message"),
    [
        (b.pod("p", memory="1GB"), r"Pod default/p: spec.containers\[0\].resources.requests.memory: not a quantity"),
        (b.pod("p", "-1"), "must not be negative"),
        (b.node("a", memory="1e30"), "Node a: status.allocatable.memory: .*overflows"),
        (b.pod("p", labels={"version": 1}), "labels.version: expected text; found 1: put it in quotes"),
        (b.pod("p", tolerations={"key": "a"}), "spec.tolerations: expected a list"),
        (b.pod("p", volumes=["data"]), r"spec.volumes\[0\]: expected a map"),
        (b.pod("p", containers=[]), "containers is missing"),
        (b.pod(None), "metadata.name is missing"),
        (b.manifest("Deployment", "web", -1), "spec.replicas"),
        (b.manifest("Deployment", "web", own={"selector": {"matchLabels": {"app": "x"}}}), "does not match"),
        (b.node("a", taints=[b.taint("k", effect="NoSchedul")]), "expected 'NoSchedule'"),
        (b.budget("web", minAvailable="many"), "a percentage"),
        (b.budget("web", minAvailable=1, maxUnavailable=1), "cannot both be set"),
        (b.pod("p", nodeSelecter={"a": "b"}), "spec.nodeSelecter is not a field. Did you mean nodeSelector"),
        (b.pod("p", node_selector={"a": "b"}), "Did you mean nodeSelector"),
        (b.pod("p", containers=[b.container(tolerations=[])]), "wrong depth. Did you mean spec.tolerations"),
        (b.manifest("Deployment", "web", own={"tolerations": []}), "Did you mean spec.template.spec.tolerations"),
        (b.pod("p", podAntiAffinity={}), "Did you mean spec.affinity.podAntiAffinity"),
        (b.pod("p", affinity={"podAffinity": {"required": []}}), f"Did you mean {b.REQUIRED}"),
        (b.pod("p", containers=[b.container(resources={"cpu": 1})]), "Expected one of requests, limits"),
        (b.pod("p", extra={"memroy": 1}), "Did you mean memory"),
        (b.node("a", allocatable={}), "Did you mean status.allocatable"),
        (b.budget("web", selector={"app": "web"}), "Expected one of matchLabels"),
        (b.manifest("Deploymnet", "web"), "Did you mean Deployment"),
        (b.manifest("Deployment", "web") | {"apiVersion": "app/v1"}, "Did you mean apps/v1"),
    ],
)
def test_a_bad_object_is_refused_with_its_name_and_the_field(item, message):
    with pytest.raises(InputError, match=message):
        b.cluster(item)


def test_unknown_fields_of_a_dumped_object_are_ignored():
    pod = b.pod("p", nodeSelecter={"a": "b"})
    pod["metadata"]["uid"] = "1"
    assert b.cluster(b.node("a"), pod).warnings == []


@pytest.mark.parametrize(
    ("name", "model"),
    [
        (name, getattr(k8s, name))
        for name in [
            *("Container", "ContainerPort", "NodeSpec", "ObjectMeta", "PersistentVolumeSpec", "PodAffinityTerm"),
            *("PodSpec", "StorageClass", "Taint", "Toleration", "TopologySpreadConstraint", "Volume"),
        ]
    ]
    + [(f"{kind}Spec", k8s.ControllerSpec) for kind in ("Deployment", "StatefulSet", "DaemonSet", "Job")],
)
def test_no_valid_field_is_taken_for_a_mistake(name, model):
    schema = getattr(client, f"V1{name}").attribute_map.values()
    unknown = set(schema) - set(fields_of(model)) - UNREAD_FIELDS[model]
    assert unknown == set()


@pytest.mark.parametrize(
    ("objects", "warning"),
    [
        ([b.pod("p", memory="512m")], "512m is less than a megabyte. Did you mean 512Mi?"),
        ([b.pod("p", "500M")], "Did you mean 500m?"),
        ([b.pod("p", extra={"gpu": 1})], "needs a domain"),
        ([b.pod("p", labels={"app": "web "})], "not a valid label"),
        ([b.pod("p", claims=["data"])], "kubectl get persistentvolumeclaims -A -o json"),
        ([b.pod("p", claims=["data"]), b.claim("data", volume="v")], "kubectl get persistentvolumes -o json"),
        ([b.pod("p", claims=["data"]), b.claim("data", storageClassName="x")], "kubectl get storageclasses"),
        ([b.pod("p", resourceClaims=[{"name": "a", "resourceClaimName": "x"}])], "kubectl get resourceclaims"),
        ([b.pod("p", priorityClassName="high")], "kubectl get priorityclasses"),
        ([b.pod("p", node="gone")], "kubectl get nodes"),
        (b.replicated("web", "a")[1:], "kubectl get replicasets"),
        (
            [b.pod("p", affinity=b.close_to("x", namespaceSelector={"matchLabels": {"a": "b"}}))],
            "kubectl get namespaces",
        ),
        ([b.kube("Node", "b", status={"allocatable": {"cpu": 1}})], "no pod fits on Node b"),
        ([b.kube("SnapshotInfo", "s", unreadKinds={"Job": "forbidden"})], "could not read Job objects: forbidden"),
        ([b.kube("CronJob", "c", spec={"jobTemplate": {}})], "CronJob c: skipped"),
        ([{"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization"}], "kustomize build"),
        ([b.pod("p", claims=["data"]), b.claim("data")], "the input has no default one"),
        (
            [
                b.pod("p", claims=["data"]),
                b.claim("data"),
                b.storage_class("x", default=True, volumeBindingMode="Immediate"),
            ],
            "Immediate binding",
        ),
        (
            [
                b.kube(
                    "Node", "b", status=b.node("b")["status"] | {"conditions": [{"type": "Ready", "status": "False"}]}
                )
            ],
            "Node b is not Ready",
        ),
        ([{"kind": "KubeSchedulerConfiguration"}], "--scheduler-config"),
        ([b.replicated("web", "a", namespace="shop"), b.budget("web", minAvailable=1)], "default/web selects no pod"),
        ([b.pod("p", topologySpreadConstraints=[b.spread("p", labelSelector=None)])], "counts no pod"),
        ([b.node("a", "8")], "given twice"),
        ([b.pod("p", schedulingGroup={"podGroupName": "g"})], "gang scheduling is not modelled"),
    ],
)
def test_a_doubt_or_a_gap_gives_one_warning(objects, warning):
    [only] = b.cluster(b.node("a"), objects).warnings
    assert warning in only


BOMBS = {
    "deep JSON": (lambda: b"[" * 10**6, "nest"),
    "deep YAML": (lambda: b"a: " + b"[" * 10**6, "nest"),
    "deep blocks": (lambda: b"".join(b" " * depth + b"a:\n" for depth in range(3000)), "nested"),
    "aliases": (
        lambda: b"a0: &a0 [x]\n" + b"".join(b"a%d: &a%d [%s]\n" % (i + 1, i + 1, b"*a%d," % i * 9) for i in range(30)),
        "aliases expand",
    ),
    "a cycle": (lambda: b"a: &a [*a]", "anchor"),
    "gzip": (lambda: gzip.compress(b" " * 2**24) * 1000, "expands more than"),
    "replicas": (lambda: json.dumps(b.manifest("Deployment", "web", 2 * 10**9)).encode(), "too many replicas"),
}
CAPPED = """
import os, resource, sys
os.environ["OPENBLAS_NUM_THREADS"] = "1"
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from kubeplace.model.errors import InputError
from kubeplace.model.reading import load
for path in sys.argv[1:]:
    try:
        load([path])
    except InputError as error:
        print(error)
"""


def test_bombs_are_refused_under_a_memory_and_time_cap(tmp_path):
    for name, (content, _) in BOMBS.items():
        (tmp_path / name).write_bytes(content())
    run = subprocess.run(
        [sys.executable, "-c", CAPPED, *BOMBS], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    for (_, cause), message in zip(BOMBS.values(), run.stdout.splitlines(), strict=True):
        assert cause in message


def places(value):
    for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
        yield value, key
        yield from places(value[key])


def test_any_value_in_any_field_gives_a_cluster_or_an_input_error():
    chance = random.Random(0)
    by_kind = {item["kind"]: item for item in generate(12, density=1)}
    samples = [*by_kind.values(), *(b.manifest(kind, "web", 1) for kind in ("Job", "ReplicationController"))]
    values = [
        None,
        "",
        "x",
        "\ud800",
        -1,
        10**30,
        0.5,
        float("nan"),
        True,
        [],
        [None],
        [1],
        [{}],
        {},
        {"a": None},
        {"a": []},
    ]
    refused = 0
    for _ in range(1500):
        item = copy.deepcopy(chance.choice(samples))
        if chance.random() < 0.5:
            item["metadata"].pop("uid", None)
        parent, key = chance.choice(list(places(item)))
        parent[key] = chance.choice(values)
        try:
            cluster = cluster_from_objects([b.node("a"), item])
            assert cluster.fingerprint and len(cluster.requested) == len(cluster.pods)
        except InputError:
            refused += 1
    assert 300 < refused < 1200


def test_any_damage_to_the_bytes_gives_a_cluster_or_an_input_error(tmp_path):
    chance = random.Random(0)
    forms = [json.dumps(DUMP).encode(), yaml.safe_dump(DUMP).encode(), json.dumps(DUMP).encode("utf-16")]
    refused = 0
    for _ in range(1000):
        data = bytearray(chance.choice([*forms, gzip.compress(forms[0], mtime=0)]))
        at = chance.randrange(len(data))
        data[at : at + chance.choice([0, 1, 5, 10**6])] = chance.choices(
            b'{}[]:,"-\\ \n&*!1u\0\xff', k=chance.randrange(3)
        )
        (tmp_path / "input").write_bytes(data)
        try:
            load([tmp_path / "input"])
        except InputError:
            refused += 1
    assert 500 < refused < 1000


def page(names, kind="PodList", version="7", **metadata):
    return {"kind": kind, "metadata": {"resourceVersion": version} | metadata, "items": [b.pod(name) for name in names]}


FIRST, SECOND, LAST = (
    page("ab", **{"continue": "x", "remainingItemCount": 3}),
    page("cd", **{"continue": "y", "remainingItemCount": 1}),
    page("e"),
)
UNCOUNTED = page("ab", **{"continue": "x"})


def load_pages(pages, folder, dump=json.dumps):
    for number, each in enumerate(pages):
        (folder / f"page-{number}.yaml").write_text(dump(each))
    return load([folder])


@pytest.mark.parametrize("dump", [json.dumps, yaml.safe_dump])
@pytest.mark.parametrize(
    "pages",
    [
        [FIRST],
        [FIRST, LAST],
        [UNCOUNTED],
        [UNCOUNTED, page("e", version="8")],
        [UNCOUNTED, page("", kind="NodeList")],
        [page("ab", "List", "", **{"continue": "x"}), page("c", "List", "")],
    ],
)
def test_a_list_that_lacks_a_page_is_refused(pages, dump, tmp_path):
    with pytest.raises(InputError, match=r"page-0\.yaml: .*next page is missing"):
        load_pages(pages, tmp_path, dump)
    with pytest.raises(InputError, match="next page is missing"):
        cluster_from_objects(pages)


@pytest.mark.parametrize(
    ("pages", "pods"),
    [
        ([LAST, FIRST, SECOND], 5),
        ([UNCOUNTED, LAST], 3),
        ([page("a", **{"continue": ""}), page("", "EventList", **{"continue": "x"})], 1),
    ],
)
def test_all_pages_of_a_list_are_the_list(pages, pods, tmp_path):
    assert len(load_pages(pages, tmp_path).pods) == pods


@pytest.mark.parametrize(("other", "warns"), [("shop", True), ("kube-system", False)])
def test_a_dump_with_the_pods_of_one_namespace_gets_a_warning(other, warns):
    objects = [b.node("a"), b.pod("p", node="a", namespace="shop"), b.pod("q", node="a", namespace=other)]
    objects[0]["status"]["images"] = [{"names": ["app:1"], "sizeBytes": 1}]
    for number, item in enumerate(objects):
        item["metadata"]["uid"] = f"u{number}"
    assert any("without -A" in warning for warning in b.cluster(objects).warnings) == warns
