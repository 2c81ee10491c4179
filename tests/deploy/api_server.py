"""A real kube-apiserver, without controllers or kubelets."""

import json
import secrets
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from support.waiting import wait_until
from tools import attempt, daemon, free_address, run

Object = dict[str, Any]


class Cluster:
    """Its namespace, `search`, enforces the `restricted` pod security standard."""

    def __init__(self, folder: Path, address: str, token: str) -> None:
        self.folder = folder
        self.config = folder / "kubeconfig"
        server = {"server": f"https://{address}",
                  "certificate-authority": f"{folder}/apiserver.crt"}
        self.config.write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test",
                          "context": {"cluster": "test", "user": "test", "namespace": "search"}}],
        }))
        self.config.chmod(0o600)

    def kubectl(self, *arguments: str, **options: Any) -> subprocess.CompletedProcess[str]:
        return attempt("kubectl", f"--kubeconfig={self.config}", f"--cache-dir={self.folder}/cache",
                       *arguments, **options)

    def must(self, *arguments: str) -> str:
        result = self.kubectl(*arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def apply(self, objects: list[Object], *flags: str) -> subprocess.CompletedProcess[str]:
        # For anything but a bare pod, a breach of the standard is only a warning.
        return self.kubectl("apply", *flags, "--validate=strict", "--warnings-as-errors", "-f", "-",
                            input=yaml.safe_dump_all(objects))

    def find(self, kinds: str, selector: str) -> list[Object]:
        found: list[Object] = json.loads(self.must("get", kinds, "-l", selector, "-ojson"))["items"]
        return found

    def report_rollout(self, owner: Object, updated: int) -> None:
        """As its controller would: `updated` of its two pods are from its present template."""
        status = {"observedGeneration": owner["metadata"]["generation"], "replicas": 2,
                  "updatedReplicas": updated}
        self.must("patch", owner["kind"], owner["metadata"]["name"], "--subresource=status",
                  "--type=merge", "-p", json.dumps({"status": status}))


@contextmanager
def start_cluster(folder: Path) -> Iterator[Cluster]:
    etcd, peer, api = f"http://{free_address()}", f"http://{free_address()}", free_address()
    token = secrets.token_hex()
    (folder / "tokens").write_text(f"{token},admin,1,system:masters\n")
    run("openssl", "genrsa", "-out", folder / "key")
    cluster = Cluster(folder, api, token)
    with (
        daemon("etcd", f"--data-dir={folder}/etcd", f"--listen-peer-urls={peer}",
               f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}"),
        daemon("kube-apiserver", f"--etcd-servers={etcd}", f"--cert-dir={folder}",
               "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1",
               f"--secure-port={api.partition(':')[2]}", f"--token-auth-file={folder}/tokens",
               "--authorization-mode=RBAC", "--service-account-issuer=https://localhost",
               f"--service-account-key-file={folder}/key",
               f"--service-account-signing-key-file={folder}/key",
               "--service-cluster-ip-range=10.0.0.0/24", "--endpoint-reconciler-type=none"),
    ):
        wait_until(lambda: cluster.kubectl("get", "--raw=/readyz").returncode == 0, 120,
                   "the API server")
        cluster.must("create", "namespace", "search")
        cluster.must("label", "namespace", "search", *(
            f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")))
        yield cluster
