"""The manifests, against a real API server. There is no kubelet: `Pod` stands in for one."""

import json
import re
import secrets
import shutil

import pytest
import yaml

from support.broker import Message
from support.route import numbered
from support.servers import CHECKOUT
from support.waiting import wait_until
from tools import attempt, daemon, free_address, get, run

MANIFESTS = CHECKOUT / "config/kubernetes"
VARIANTS = sorted(path.parent.name for path in MANIFESTS.glob("*/kustomization.yaml"))


def render(variant, folder=MANIFESTS):
    return list(yaml.safe_load_all(run("kubectl", "kustomize", folder / variant)))


def of_kind(objects, *kinds):
    (found,) = (item for item in objects if item["kind"] in kinds)
    return found


def workload(objects):
    return of_kind(objects, "Deployment", "StatefulSet", "Job", "CronJob")


def template(objects):
    spec = workload(objects)["spec"]
    return (spec["jobTemplate"]["spec"] if "jobTemplate" in spec else spec)["template"]


def container(objects):
    return template(objects)["spec"]["containers"][0]


@pytest.fixture(scope="module")
def dry_run(tmp_path_factory):
    """dry_run(objects), in a namespace that enforces the `restricted` pod security standard."""
    folder = tmp_path_factory.mktemp("cluster")
    etcd, peer, api = f"http://{free_address()}", f"http://{free_address()}", free_address()
    token = secrets.token_hex()
    (folder / "tokens").write_text(f"{token},admin,1,system:masters\n")
    (folder / "kubeconfig").touch()
    run("openssl", "genrsa", "-out", folder / "key")

    def kubectl(*arguments, **options):
        return attempt("kubectl", f"--kubeconfig={folder}/kubeconfig", f"--server=https://{api}",
                       f"--certificate-authority={folder}/apiserver.crt", f"--token={token}",
                       f"--cache-dir={folder}/cache", "--namespace=search", *arguments, **options)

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
        wait_until(lambda: kubectl("get", "--raw=/readyz").returncode == 0, 120, "the API server")
        labels = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")]
        assert kubectl("create", "namespace", "search").returncode == 0
        assert kubectl("label", "namespace", "search", *labels).returncode == 0
        # For anything but a bare pod, a breach of the standard is only a warning.
        yield lambda objects: kubectl(
            "apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-f", "-",
            input=yaml.safe_dump_all(objects))


class Pod:
    """The container's arguments, environment and files, with its mounts moved into a folder.

    `names` maps words in the settings and the arguments to those that the test uses instead.
    """

    def __init__(self, objects, folder, ordinal=0, broker_url="amqp://127.0.0.1", names=None):
        self.container = container(objects)
        name = f"{workload(objects)['metadata']['name']}-{ordinal}"
        folder /= f"pod-{name}"
        mounts = {mount["name"]: mount["mountPath"] for mount in self.container["volumeMounts"]}
        self._names = {**(names or {}), **{path: f"{folder}{path}" for path in mounts.values()}}

        settings = of_kind(objects, "ConfigMap")
        contents = {
            settings["metadata"]["name"]: {k: self._move(v) for k, v in settings["data"].items()},
            "bulkhop": {"broker-url": broker_url, "sink-password": "unchecked"},
            None: {},
        }
        for volume in template(objects)["spec"]["volumes"]:
            source = (volume.get("configMap", {}).get("name")
                      or volume.get("secret", {}).get("secretName"))
            target = folder / mounts[volume["name"]].lstrip("/")
            target.mkdir(parents=True)
            for file, text in contents[source].items():
                (target / file).write_text(text)

        fields = {"metadata.name": name}
        self.env = {
            item["name"]: item.get("value") or fields[item["valueFrom"]["fieldRef"]["fieldPath"]]
            for item in self.container.get("env", [])
        }
        self.arguments = [re.sub(r"\$\((\w+)\)", lambda match: self.env[match[1]], self._move(word))
                          for word in self.container["args"]]
        self._address = free_address()

    def check_settings(self, bulkhop):
        config = self.arguments[self.arguments.index("-c") + 1]
        bulkhop.run("check", "--offline", "-c", config, env=self.env)
        # bulkhop ignores a variable that is not even close to a setting.
        keys = re.findall(r"^\| `([a-z_.]+)`", bulkhop.run("settings").stdout, re.MULTILINE)
        known = {"BULKHOP_" + key.upper().replace(".", "_") for key in keys}
        assert {name for name in self.env if name.startswith("BULKHOP_")} <= known

    def start(self, bulkhop):
        env = dict(self.env)
        if "BULKHOP_ADMIN_LISTEN" in env:
            env["BULKHOP_ADMIN_LISTEN"] = self._address
        return bulkhop.start(*self.arguments, env=env)

    def passes(self, probe):
        request = self.container[probe]["httpGet"]
        ports = {port["name"]: port["containerPort"] for port in self.container["ports"]}
        assert self.env["BULKHOP_ADMIN_LISTEN"] == f"0.0.0.0:{ports[request['port']]}"
        return bool(get(f"http://{self._address}{request['path']}"))

    def _move(self, text):
        pattern = "|".join(map(re.escape, self._names))
        return re.sub(pattern, lambda match: self._names[match[0]], text)


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_api_server_accepts(dry_run, variant):
    result = dry_run(render(variant))
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("variant", ["deployment", "reindex-cronjob"])
@pytest.mark.parametrize("fault, complaint", [
    ({"securityContext": {"runAsUser": 0}}, 'violate PodSecurity "restricted'),
    ({"livenesProbe": {}}, "unknown field"),
])
def test_the_api_server_refuses_a_bad_manifest(dry_run, variant, fault, complaint):
    objects = render(variant)
    container(objects).update(fault)
    result = dry_run(objects)
    assert result.returncode != 0 and complaint in result.stderr


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_settings_are_valid_and_the_pod_has_time_to_stop(bulkhop, tmp_path, variant):
    objects = render(variant)
    pod = Pod(objects, tmp_path)
    pod.check_settings(bulkhop)
    settings = of_kind(objects, "ConfigMap")["data"]["bulkhop.conf"]
    timeout = int(re.search(r'shutdown = \{ timeout = "(\d+)s"', settings)[1])
    assert template(objects)["spec"]["terminationGracePeriodSeconds"] > timeout
    assert pod.container["image"] == bulkhop.run("--version").stdout.strip().replace(" ", ":")


def test_the_optional_components_fit_the_deployment(dry_run, bulkhop, tmp_path):
    """The API server does not know their own kinds, so only what those refer to is checked."""
    folder = shutil.copytree(MANIFESTS, tmp_path / "manifests")
    kustomization = folder / "deployment/kustomization.yaml"
    kustomization.write_text(kustomization.read_text().replace("# - ", "- "))
    objects = render("deployment", folder)
    custom = ("PodMonitor", "ScaledObject", "TriggerAuthentication")
    monitor, scaler, authentication = (of_kind(objects, kind) for kind in custom)

    result = dry_run([item for item in objects if item["kind"] not in custom])
    assert result.returncode == 0, result.stderr
    pod = Pod(objects, tmp_path)
    pod.check_settings(bulkhop)
    assert "replicas" not in workload(objects)["spec"]

    assert monitor["spec"]["selector"]["matchLabels"] == template(objects)["metadata"]["labels"]
    assert monitor["spec"]["podMetricsEndpoints"][0]["port"] == pod.container["ports"][0]["name"]
    assert scaler["spec"]["scaleTargetRef"]["name"] == workload(objects)["metadata"]["name"]
    (trigger,) = scaler["spec"]["triggers"]
    assert trigger["authenticationRef"]["name"] == authentication["metadata"]["name"]
    settings = of_kind(objects, "ConfigMap")["data"]["bulkhop.conf"]
    assert f"name = {json.dumps(trigger['metadata']['queueName'])}" in settings


class Shop:
    """The test's own queue, exchange and index, in place of those that the manifests name."""

    def __init__(self, bulkhop, broker, opensearch, folder):
        self._bulkhop, self._broker, self._folder = bulkhop, broker, folder
        self.name = broker.queue_name(opensearch.index_name())
        self.exchange = broker.exchange_name()
        self._names = {"products": self.name, "catalog": self.exchange,
                       "https://opensearch:9200": opensearch.url}

    def start(self, objects, ordinal=0):
        pod = Pod(objects, self._folder, ordinal, self._broker.url, self._names)
        shards = int(pod.env.get("BULKHOP_QUEUE_SHARDS", 0))
        for shard in range(shards + 1):
            self._broker.queue_name(f"{self.name}.{shard}-of-{shards}")
        return pod, pod.start(self._bulkhop)

    def deploy(self, variant):
        objects = render(variant)
        started = [self.start(objects, n) for n in range(workload(objects)["spec"]["replicas"])]
        for pod, process in started:
            wait_until(lambda: process.status is not None or pod.passes("readinessProbe"),
                       60, "a ready pod")
            assert pod.passes("livenessProbe")
        return [process for _, process in started]


@pytest.fixture
def shop(bulkhop, broker, opensearch, tmp_path):
    return Shop(bulkhop, broker, opensearch, tmp_path)


@pytest.mark.parametrize("variant", ["deployment", "sharded"])
def test_the_pods_become_ready_index_and_stop(shop, broker, opensearch, variant):
    processes = shop.deploy(variant)
    messages = [Message(document, {"id": str(document["id"])}) for document in numbered(300)]
    broker.publish("product.updated", messages, shop.exchange)
    wait_until(lambda: opensearch.count(shop.name) == 300, what="the documents")
    assert [process.stop() for process in processes] == [0] * len(processes)


def test_the_job_rebuilds_the_index_under_the_deployment(shop, broker, opensearch):
    opensearch.call("PUT", f"/{shop.name}-first",
                    {"aliases": {shop.name: {}}, "settings": {"number_of_replicas": 0}})
    history = broker.declare_queue("stream", name=f"{shop.name}.history")
    broker.publish(history, numbered(300))
    shop.deploy("deployment")
    _, job = shop.start(render("reindex-job"))
    assert job.wait(120) == 0
    assert opensearch.count(shop.name) == 300
    assert opensearch.count(f"{shop.name}-first") == 0
