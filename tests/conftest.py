"""Skips tests whose programs are missing, and keeps every test away from the user's clusters."""

import os
import shutil

import pytest

_NO_BINARIES = (
    "needs a Kubernetes control plane: run `micromamba create -y -p DIR -c conda-forge kubernetes-server=1.34.3 "
    "kubernetes-client=1.34.3 etcd` and set KUBEPLACE_TEST_BINARIES=DIR/bin"
)
_NO_BROWSER = "needs `chromium` on PATH: install it, for example with `apt-get install chromium`"


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("control_plane") and not os.environ.get("KUBEPLACE_TEST_BINARIES"):
            item.add_marker(pytest.mark.skip(reason=_NO_BINARIES))
        if item.get_closest_marker("browser") and not shutil.which("chromium"):
            item.add_marker(pytest.mark.skip(reason=_NO_BROWSER))


def _forbid_skip(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("KUBEPLACE_NO_SKIPS") == "1":
        report.outcome = "failed"
        report.longrepr = f"KUBEPLACE_NO_SKIPS=1 forbids this skip. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _forbid_skip((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _forbid_skip((yield))


@pytest.fixture(autouse=True, scope="session")
def _no_cluster_by_default(tmp_path_factory):
    """KUBECONFIG names a file that does not exist, until a test points it at its own control plane."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KUBECONFIG", str(tmp_path_factory.mktemp("kubeconfig") / "absent"))
        patch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
        yield
