"""Requests to the API server. The official client supplies credentials and TLS; replies stay plain JSON."""

import json
import math
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

import kubernetes
import urllib3

from kubeplace.model.errors import InputError
from kubeplace.solver.live.errors import Refused, Stopped

Json = dict[str, Any]
T = TypeVar("T")
R = TypeVar("R")

MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"
JSON_PATCH = "application/json-patch+json"

PAGE_SIZE = 500
CONNECTIONS = 8
OUTAGE_SECONDS = 120.0
"""How long a server that has answered before may stay away."""
FIRST_CONTACT_SECONDS = 2.0
WARM_UP_SECONDS = 15.0
"""A server that has just restarted refuses everyone until it has read the roles."""
_TIMEOUT = urllib3.Timeout(connect=10, read=70)


@dataclass(frozen=True)
class Resource:
    api_version: str
    plural: str

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def root(self) -> str:
        return f"/apis/{self.api_version}" if self.group else "/api/v1"

    def path(self, key: str = "") -> str:
        """`key` is "", "name", "namespace/" or "namespace/name"."""
        namespace, _, name = key.rpartition("/")
        parts = ["namespaces", namespace, self.plural, name] if namespace else [self.plural, name]
        return "/".join([self.root, *(quote(part, safe="") for part in parts if part)])


NODES = Resource("v1", "nodes")
PODS = Resource("v1", "pods")


class Client:
    """Retries through outages, so every write that goes through it must be safe to repeat."""

    def __init__(self, kubeconfig: Path | None = None, context: str | None = None) -> None:
        source = str(kubeconfig or os.environ.get("KUBECONFIG") or Path.home() / ".kube" / "config")
        self.kubeconfig_files = source.split(os.pathsep)
        self._configuration = kubernetes.client.Configuration()
        try:
            kubernetes.config.load_kube_config(source, context, self._configuration)
            self.context: str = context or kubernetes.config.list_kube_config_contexts(source)[1]["name"]
            self._configuration.connection_pool_maxsize = 2 * CONNECTIONS
            self._pool = kubernetes.client.ApiClient(self._configuration).rest_client.pool_manager
        except Exception as error:  # The loader lets through whatever a malformed file causes.
            raise InputError(f"cannot use the kubeconfig {source}: {error}") from error
        self.server: str = self._configuration.host
        self.interruption: Stopped | None = None
        """Once set, it is raised before the next request or pause: nothing is cut off half way."""
        self._patience = FIRST_CONTACT_SECONDS
        self._last_outage = -math.inf

    def check(self) -> None:
        if self.interruption:
            raise self.interruption

    def pause(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self.check()
            time.sleep(min(left, 0.1))

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Mapping[str, str | int] | None = None,
        content_type: str = "application/json",
        wait_out_429: bool = True,
    ) -> Json:
        started, delay = time.monotonic(), 0.1
        while True:
            self.check()
            try:
                reply = self._send(method, path, body, query, content_type)
                if reply.status < 300:
                    self._patience = OUTAGE_SECONDS
                    answer: Json = json.loads(reply.data)
                    return answer
                failure: Stopped = Refused(reply.status, _message(reply))
                warming_up = reply.status in (401, 403) and time.monotonic() - self._last_outage < WARM_UP_SECONDS
                if not (reply.status >= 500 or warming_up or (reply.status == 429 and wait_out_429)):
                    raise failure
            except (urllib3.exceptions.HTTPError, json.JSONDecodeError) as error:
                self._last_outage = time.monotonic()
                failure = Stopped(f"no answer from the API server at {self.server}: {error}")
            if time.monotonic() - started > self._patience:
                raise failure
            self.pause(delay)
            delay = min(2 * delay, 2.0)

    def attempt(self, method: str, path: str, body: object = None, *, unless: Iterable[int], **how: Any) -> Json | None:
        """Like `request`, but None for the statuses in `unless`."""
        try:
            return self.request(method, path, body, **how)
        except Refused as refusal:
            if refusal.status in unless:
                return None
            raise

    def find(self, resource: Resource, key: str) -> Json | None:
        return self.attempt("GET", resource.path(key), unless=[404])

    def list_all(
        self, resource: Resource, convert: Callable[[Json], T], query: Mapping[str, str] | None = None
    ) -> tuple[list[T], str]:
        """Every object, converted page by page to save memory, and the version to watch from."""
        items: list[T] = []
        token, restarts = "", 0
        while True:
            paging: dict[str, str | int] = {**(query or {}), "limit": PAGE_SIZE, "continue": token}
            page = self.attempt("GET", resource.path(), query=paging, unless=[410] if restarts < 3 else [])
            if page is None:  # The token has expired, and pages of two moments must not be mixed.
                items, token, restarts = [], "", restarts + 1
                continue
            items += map(convert, page["items"] or [])
            if not (token := page["metadata"].get("continue")):
                return items, page["metadata"]["resourceVersion"]

    def watch(self, resource: Resource, version: str, closed: threading.Event) -> Iterator[Json]:
        """Events after `version`. They end when closed, or after a fault, when the caller must list again."""
        while not closed.is_set():
            query = {"watch": "1", "resourceVersion": version, "timeoutSeconds": "5", "allowWatchBookmarks": "true"}
            try:
                with self._send("GET", resource.path(), None, query, stream=True) as reply:
                    if reply.status >= 300:
                        return
                    for event in _lines(reply):
                        if event["type"] == "ERROR" or closed.is_set():
                            return
                        version = event["object"]["metadata"]["resourceVersion"]
                        if event["type"] != "BOOKMARK":
                            yield event
            except urllib3.exceptions.HTTPError:
                self._last_outage = time.monotonic()
                return

    def each(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """`map` over several connections."""
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            return list(pool.map(function, items))

    def _send(
        self,
        method: str,
        path: str,
        body: object,
        query: Mapping[str, str | int] | None,
        content_type: str = "application/json",
        stream: bool = False,
    ) -> urllib3.BaseHTTPResponse:
        headers = {"Accept": "application/json", "Content-Type": content_type, "User-Agent": "kubeplace"}
        if not stream:
            headers["Accept-Encoding"] = "gzip"
        # Asking each time lets the official client renew a token that has expired.
        headers |= {
            each["key"]: each["value"] for each in self._configuration.auth_settings().values() if each["value"]
        }
        reply: urllib3.BaseHTTPResponse = self._pool.urlopen(
            method,
            self.server + path + (f"?{urlencode(query)}" if query else ""),
            body=None if body is None else json.dumps(body),
            headers=headers,
            timeout=_TIMEOUT,
            retries=False,
            redirect=False,
            preload_content=not stream,
        )
        return reply


def _lines(reply: urllib3.BaseHTTPResponse) -> Iterator[Json]:
    rest = b""
    for chunk in reply.stream():
        *lines, rest = (rest + chunk).split(b"\n")
        yield from map(json.loads, lines)


def _message(reply: urllib3.BaseHTTPResponse) -> str:
    with suppress(ValueError, KeyError, TypeError):  # A proxy's error page is no Status object.
        status = json.loads(reply.data)
        causes = [cause["message"] for cause in status.get("details", {}).get("causes", [])]
        return " ".join([status["message"], *(cause for cause in causes if cause not in status["message"])])
    return f"the API server answered {reply.status} {reply.reason}"
