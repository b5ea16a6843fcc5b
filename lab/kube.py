"""A real kube-apiserver and etcd on loopback, with Argo's kinds. No controller runs, so no pod ever starts."""

from __future__ import annotations

import contextlib
import json
import secrets
import shutil
import socket
import ssl
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lab.settings import CACHE, digest
from lab.shell import LabError, locked, run

CONDA_PACKAGES = ("kubernetes-server=1.34.3", "etcd=3.4.16", "argo-cli=4.0.4")
TOOLS = CACHE / f"kubernetes-{digest(*CONDA_PACKAGES)}"
BIN = TOOLS / "conda" / "bin"
ARGO_KINDS = ("Workflow", "WorkflowTemplate", "ClusterWorkflowTemplate", "CronWorkflow")


def problem() -> str | None:
    if not shutil.which("openssl"):
        return "kube-apiserver needs a key, and openssl is not on PATH"
    if (TOOLS / "complete").exists() or shutil.which("micromamba"):
        return None
    return "kube-apiserver, etcd and argo come from conda-forge, and micromamba is not on PATH"


def install() -> None:
    with locked(CACHE / "kubernetes.lock"):
        if (TOOLS / "complete").exists():
            return
        shutil.rmtree(TOOLS, ignore_errors=True)
        run("micromamba", "create", "-y", "-p", BIN.parent, "--override-channels", "-c", "conda-forge", *CONDA_PACKAGES)
        (TOOLS / "complete").touch()


@dataclass(frozen=True)
class Api:
    url: str
    token: str
    folder: Path

    @property
    def kubeconfig(self) -> Path:
        return self.folder / "kubeconfig"

    def ask(self, path: str, body: object = None, method: str | None = None) -> Any:
        trust = ssl.create_default_context(cafile=self.folder / "apiserver.crt")
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=trust)
        )
        media = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": media}
        data = None if body is None else json.dumps(body).encode()
        with opener.open(urllib.request.Request(self.url + path, data, headers, method=method), timeout=30) as reply:
            return json.load(reply)

    def wait_for(self, path: str) -> None:
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                self.ask(path)
                return
            time.sleep(0.2)
        raise LabError(f"kube-apiserver did not serve {path}:\n{(self.folder / 'log').read_text()[-3000:]}")


def _free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def _add_argo_kind(api: Api, kind: str) -> None:
    """A stand-in for Argo's own minimal definition: like that, it takes any spec."""
    plural, schema = f"{kind.lower()}s", {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    spec = {
        "group": "argoproj.io",
        "names": {"kind": kind, "plural": plural},
        "scope": "Cluster" if kind.startswith("Cluster") else "Namespaced",
        "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}],
    }
    definition = {"metadata": {"name": f"{plural}.argoproj.io"}, "spec": spec}
    api.ask("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)


def _write_credentials(api: Api) -> None:
    run("openssl", "genrsa", "-out", api.folder / "accounts.key", "2048")
    (api.folder / "tokens").write_text(f"{api.token},lab,lab,system:masters\n")
    cluster = {"server": api.url, "certificate-authority": str(api.folder / "apiserver.crt")}
    config = {
        "clusters": [{"name": "lab", "cluster": cluster}],
        "users": [{"name": "lab", "user": {"token": api.token}}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
        "current-context": "lab",
    }
    api.kubeconfig.write_text(json.dumps(config))


@contextlib.contextmanager
def serving(folder: Path) -> Iterator[Api]:
    install()
    port, *etcd_ports = _free_ports(3)
    client, peer = (f"http://127.0.0.1:{each}" for each in etcd_ports)
    api = Api(f"https://127.0.0.1:{port}", secrets.token_hex(16), folder)
    _write_credentials(api)
    commands = {
        "etcd": f"""--data-dir=etcd --listen-client-urls={client} --advertise-client-urls={client}
            --listen-peer-urls={peer} --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}""",
        # With no controller, no namespace gets the service account that the admission plugin asks for.
        "kube-apiserver": f"""--etcd-servers={client} --bind-address=127.0.0.1 --advertise-address=127.0.0.1
            --secure-port={port} --cert-dir=. --token-auth-file=tokens --authorization-mode=RBAC
            --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key
            --service-account-issuer=lab --disable-admission-plugins=ServiceAccount --endpoint-reconciler-type=none""",
    }
    with contextlib.ExitStack() as running, (folder / "log").open("w") as log:
        for program, options in commands.items():
            server = subprocess.Popen([BIN / program, *options.split()], cwd=folder, stdout=log, stderr=log)
            running.enter_context(server)
            running.callback(server.kill)
        api.wait_for("/api/v1/namespaces/default")
        for kind in ARGO_KINDS:
            _add_argo_kind(api, kind)
        api.wait_for(f"/apis/argoproj.io/v1alpha1/{ARGO_KINDS[-1].lower()}s")
        yield api
