"""Starts and stops the real servers."""

import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import urllib3

from tests.support.control_plane import loading
from tests.support.control_plane.api import Api, ApiFailure, wait_until
from tests.support.control_plane.kubelets import Kubelets

LIMITED_USER = "limited"
"""Has no rights until a test grants some."""
CONTROLLERS = ("deployment", "replicaset", "statefulset", "daemonset", "disruption", "persistentvolume-binder")
# Each of these waits for a controller or a kubelet that does not run here.
_DISABLED_ADMISSION = ("ServiceAccount", "TaintNodesByCondition", "StorageObjectInUseProtection")
_POLICY_FLAGS = (
    "--feature-gates=MutatingAdmissionPolicy=true",
    "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
)


def _free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


class ControlPlane:
    """A context manager that runs etcd and kube-apiserver. The other components start on request."""

    def __init__(self, *, policy_api=False, disabled_admission=(), apiserver_flags=()):
        self.policy_api = policy_api
        self.kubelets = None
        self._binaries = Path(os.environ["KUBEPLACE_TEST_BINARIES"])
        self._apiserver_flags = [
            "--disable-admission-plugins=" + ",".join([*_DISABLED_ADMISSION, *disabled_admission]),
            *apiserver_flags,
        ]
        self._tokens = {"admin": secrets.token_hex(), LIMITED_USER: secrets.token_hex()}
        self._processes = {}
        self._uids = {}

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="kubeplace-control-plane-"))
        self._reaper = subprocess.Popen(
            [sys.executable, "-I", Path(__file__).with_name("reaper.py"), self.folder],
            stdin=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
        try:
            self.port, self._etcd_port, peer_port = _free_ports(3)
            self._write_credentials()
            self.kubeconfig = self.kubeconfig_for("admin")
            self.api = Api(self.port, self._tokens["admin"], self.folder / "tls.crt")
            self._start_etcd(peer_port)
            self.start_apiserver()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        try:
            for name in list(self._processes):
                self.stop(name)
            self.stop_kubelets()
        finally:
            self._reaper.stdin.close()
            self._reaper.wait()

    def kubeconfig_for(self, user):
        cluster = {"server": f"https://127.0.0.1:{self.port}", "certificate-authority": str(self.folder / "tls.crt")}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": self._tokens[user]}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": user}}],
            "current-context": "test",
        }
        path = self.folder / f"{user}.kubeconfig"
        path.write_text(json.dumps(config))
        return path

    def load(self, objects):
        """Creates objects as a snapshot holds them. Load owners and their pods before the controllers start."""
        loading.load(self.api, objects, self._uids)

    def wipe(self):
        """Stops the controllers and deletes what was loaded. The scheduler and the kubelets keep running."""
        self.stop("kube-controller-manager")
        loading.wipe(self.api)
        self._uids.clear()

    def start_apiserver(self):
        """Also restarts it, with the present value of `policy_api`."""
        self._start(
            "kube-apiserver",
            f"--etcd-servers=http://127.0.0.1:{self._etcd_port}",
            f"--secure-port={self.port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--tls-cert-file=tls.crt",
            "--tls-private-key-file=tls.key",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-key-file=tls.key",
            "--service-account-signing-key-file=tls.key",
            "--service-account-issuer=https://127.0.0.1",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--enable-priority-and-fairness=false",
            "--delete-collection-workers=8",
            "--allow-privileged",
            *(_POLICY_FLAGS if self.policy_api else ()),
            *self._apiserver_flags,
        )
        wait_until(self._is_ready, "kube-apiserver", timeout=300, interval=0.2)

    def start_scheduler(self, config=None, *, flags=(), log=None):
        """Starts or restarts kube-scheduler. `config` holds KubeSchedulerConfiguration fields.

        It returns at once: pods wait in the API server until the scheduler has read the cluster.
        """
        whole = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "percentageOfNodesToScore": 100,
            **(config or {}),
            "leaderElection": {"leaderElect": False},
            "clientConnection": {"kubeconfig": str(self.kubeconfig), "qps": 5000, "burst": 5000},
        }
        (self.folder / "scheduler.json").write_text(json.dumps(whole))
        self._start("kube-scheduler", "--secure-port=0", "--config=scheduler.json", *flags, log=log)

    def start_controllers(self, controllers=CONTROLLERS):
        self._start(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            "--secure-port=0",
            "--leader-elect=false",
            "--kube-api-qps=2000",
            "--kube-api-burst=2000",
            "--controllers=" + ",".join(controllers),
        )

    def start_kubelets(self, **behaviour):
        self.stop_kubelets()
        self.kubelets = Kubelets(self.api, **behaviour)

    def stop_kubelets(self):
        if self.kubelets:
            self.kubelets.stop()
            self.kubelets = None

    def stop(self, name):
        """Kills one component, named as its binary is."""
        if process := self._processes.pop(name, None):
            process.kill()
            self._reaper.stdin.write(f"-{process.pid}\n".encode())
            process.wait()

    def log_of(self, name):
        return self.folder / f"{name}.log"

    def check(self):
        """Raises, with the end of its log, if a component has exited."""
        for name, process in self._processes.items():
            if process.poll() is not None:
                log = self.log_of(name)
                raise RuntimeError(f"{name} exited:\n{log.read_text()[-2000:] if log.exists() else ''}")

    def _start(self, name, *flags, log=None):
        self.stop(name)
        with open(log or self.log_of(name), "wb") as output:
            self._processes[name] = process = subprocess.Popen(
                [self._binaries / name, *flags],
                cwd=self.folder,
                # No inherited variable may point a component at another cluster. Collecting garbage less saves CPU.
                env={"GOGC": "400"},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        self._reaper.stdin.write(f"+{process.pid}\n".encode())

    def _start_etcd(self, peer_port):
        client, peer = f"http://127.0.0.1:{self._etcd_port}", f"http://127.0.0.1:{peer_port}"
        self._start(
            "etcd",
            "--data-dir=etcd",
            "--unsafe-no-fsync",
            f"--listen-client-urls={client}",
            f"--advertise-client-urls={client}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        )

    def _write_credentials(self):
        request = "req -x509 -newkey rsa:2048 -nodes -keyout tls.key -out tls.crt -subj /CN=test -days 2"
        subprocess.run(
            ["openssl", *request.split(), "-addext", "subjectAltName=IP:127.0.0.1"],
            cwd=self.folder,
            check=True,
            capture_output=True,
        )
        (self.folder / "tokens.csv").write_text(
            f"{self._tokens['admin']},admin,1,system:masters\n{self._tokens[LIMITED_USER]},{LIMITED_USER},2\n"
        )

    def _is_ready(self):
        self.check()
        try:
            return self.api.request("GET", "/readyz") and self.api.get("Namespace", "default")
        except (ApiFailure, urllib3.exceptions.HTTPError):
            return False
