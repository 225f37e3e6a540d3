"""A real Kubernetes API server with its etcd, on loopback, with no nodes and no controllers."""

import json
import secrets
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from benchmarks.programs import conda_prefix
from benchmarks.rig import wait_for
from deploy.kafka.broker import free_port

_START_SECONDS = 120


class CheckError(Exception):
    """The message says what failed."""


class Kubectl:
    """Knows only this server, so it cannot touch a cluster of the user's."""

    def __init__(self, folder: Path, port: int, token: str) -> None:
        certificate = str(folder / "apiserver.crt")
        server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": certificate}
        config = {
            "clusters": [{"name": "local", "cluster": server}],
            "users": [{"name": "local", "user": {"token": token}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local"}}],
            "current-context": "local",
        }
        (folder / "kubeconfig").write_text(json.dumps(config))
        flags = {"kubeconfig": folder / "kubeconfig", "cache-dir": folder / "cache", "warnings-as-errors": "true"}
        self._command = [_program("kubernetes-client", "kubectl"), *_as_arguments(flags)]

    def __call__(self, *arguments: object) -> str:
        done = subprocess.run([*self._command, *map(str, arguments)], capture_output=True, text=True, check=False)
        if done.returncode:
            raise CheckError(f"kubectl {arguments[0]}: {done.stderr.strip()}")
        return done.stdout


@contextmanager
def api_server() -> Iterator[Kubectl]:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        port = free_port()
        token = secrets.token_hex()
        (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        subprocess.run(["openssl", "genrsa", "-out", "accounts.key"], cwd=folder, check=True, capture_output=True)

        etcd_url = f"http://127.0.0.1:{free_port()}"
        etcd_flags = {
            "listen-client-urls": etcd_url,
            "advertise-client-urls": etcd_url,
            "listen-peer-urls": f"http://127.0.0.1:{free_port()}",
        }
        server_flags = {
            "etcd-servers": etcd_url,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            # It would refuse to list a loopback address as the cluster's endpoint.
            "endpoint-reconciler-type": "none",
            "secure-port": port,
            "cert-dir": ".",
            "token-auth-file": "tokens.csv",
            "authorization-mode": "RBAC",
            "service-cluster-ip-range": "10.96.0.0/24",
            "service-account-issuer": "https://kubernetes.default.svc",
            "service-account-key-file": "accounts.key",
            "service-account-signing-key-file": "accounts.key",
        }
        kubectl = Kubectl(folder, port, token)
        with (
            _running(_program("etcd", "etcd"), etcd_flags, folder),
            _running(_program("kubernetes-server", "kube-apiserver"), server_flags, folder) as server,
        ):
            wait_for(lambda: _is_ready(server, kubectl, folder), _START_SECONDS, pause=1)
            yield kubectl


@contextmanager
def _running(program: str, flags: Mapping[str, object], folder: Path) -> Iterator[subprocess.Popen[bytes]]:
    with (
        (folder / "log").open("ab") as log,
        subprocess.Popen([program, *_as_arguments(flags)], cwd=folder, env={}, stdout=log, stderr=log) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


def _is_ready(server: subprocess.Popen[bytes], kubectl: Kubectl, folder: Path) -> bool:
    if server.poll() is not None:
        raise CheckError(f"the API server did not start:\n{(folder / 'log').read_text()[-4000:]}")
    with suppress(CheckError):
        return kubectl("get", "--raw", "/readyz") == "ok"
    return False


def _program(package: str, name: str) -> str:
    prefix = conda_prefix(package)
    if prefix is None:
        raise CheckError(f"needs micromamba, to install {package}")
    return str(prefix / "bin" / name)


def _as_arguments(flags: Mapping[str, object]) -> list[str]:
    return [f"--{name}={value}" for name, value in flags.items()]
