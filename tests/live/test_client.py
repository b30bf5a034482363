"""The client against a scripted server on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from kubeplace.model.errors import InputError
from kubeplace.solver.live.client import PODS, Client
from kubeplace.solver.live.errors import Refused


@pytest.fixture
def server(tmp_path, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            scripted.requests.append((self.path, self.headers["Authorization"]))
            status, body = scripted.replies.pop(0)
            if status:
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as scripted:
        scripted.requests, scripted.replies = [], []
        config = {
            "clusters": [{"name": "c", "cluster": {"server": f"http://127.0.0.1:{scripted.server_port}"}}],
            "users": [{"name": name, "user": {"token": name}} for name in ("first", "second")],
            "contexts": [{"name": name, "context": {"cluster": "c", "user": name}} for name in ("first", "second")],
            "current-context": "first",
        }
        (tmp_path / "config").write_text(json.dumps(config))
        monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
        threading.Thread(target=scripted.serve_forever, args=[0.01], daemon=True).start()
        yield scripted
        scripted.shutdown()


def page(items, token=""):
    return 200, {"items": items, "metadata": {"continue": token, "resourceVersion": "7"}}


def test_a_list_is_paged_retried_and_begun_again_when_its_token_expires(server):
    cut_off, expired = (None, None), (410, {})
    server.replies = [page(["stale"], "x"), expired, page(["a"], "y"), (503, {}), cut_off, (429, {}), page(["b"])]
    assert Client().list_all(PODS, str) == (["a", "b"], "7")
    tokens = [parse_qs(urlsplit(path).query).get("continue", [""])[0] for path, _ in server.requests]
    assert tokens == ["", "x", "", "y", "y", "y", "y"]


def test_a_refusal_is_not_retried_and_gives_its_cause(server):
    server.replies = [(403, {"message": "No.", "details": {"causes": [{"message": "Budget web needs 3."}]}})]
    with pytest.raises(Refused, match=r"No\. Budget web needs 3\."):
        Client().request("GET", PODS.path())


def test_the_context_picks_the_credentials(server):
    server.replies = [(200, {})] * 2
    for context in (None, "second"):
        Client(context=context).request("GET", PODS.path())
    assert [token for _, token in server.requests] == ["Bearer first", "Bearer second"]
    with pytest.raises(InputError, match="third"):
        Client(context="third")


@pytest.mark.parametrize("content", [None, "", "[1", "just text", "current-context: gone\ncontexts: []"])
def test_a_bad_kubeconfig_is_bad_input(tmp_path, content):
    path = tmp_path / "config"
    if content is not None:
        path.write_text(content)
    with pytest.raises(InputError, match="cannot use the kubeconfig"):
        Client(path)


def test_a_name_cannot_add_to_a_url():
    assert PODS.path("shop/web?x=1#y") == "/api/v1/namespaces/shop/pods/web%3Fx%3D1%23y"
