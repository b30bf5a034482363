"""A scheduler extender that lets only the planned node through.

kube-scheduler calls it with the nodes that passed its own filters, so a pod binds if and only if its planned node is
one of them. Node affinity would not do: it changes which spread domains count.
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from tests.support.control_plane import object_key


class _Filter(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        planned = self.server.planned.get(object_key(request["Pod"]))
        feasible = request["NodeNames"]
        verdict = {
            "NodeNames": [node for node in feasible if node == planned],
            "FailedNodes": {node: "feasible but not planned" for node in feasible if node != planned},
        }
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(verdict).encode())

    def log_message(self, *_):
        pass


class Extender(HTTPServer):
    """Serves on loopback until its `with` block ends. `planned` maps a pod's key to its node."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Filter)
        self.planned = {}
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def scheduler_config(self):
        extender = {
            "urlPrefix": f"http://127.0.0.1:{self.server_port}",
            "filterVerb": "filter",
            "nodeCacheCapable": True,
        }
        no_preemption = {"postFilter": {"disabled": [{"name": "*"}]}}
        return {"extenders": [extender], "profiles": [{"schedulerName": "default-scheduler", "plugins": no_preemption}]}
