"""The kustomize folders, against a real API server and real servers."""

import json
import re
import shutil

import pytest
import yaml

from pod import Pod, make_secret, of_kind, template, workload
from support.broker import Message
from support.route import numbered
from support.servers import CHECKOUT
from support.waiting import wait_until
from tools import run

MANIFESTS = CHECKOUT / "config/kubernetes"
VARIANTS = sorted(path.parent.name for path in MANIFESTS.glob("*/kustomization.yaml"))


def render(variant, folder=MANIFESTS):
    return list(yaml.safe_load_all(run("kubectl", "kustomize", folder / variant)))


def make_pod(objects, folder, ordinal=0, broker_url="amqp://127.0.0.1", names=None):
    secret = make_secret("bulkhop", {"broker-url": broker_url, "sink-password": "unchecked"})
    return Pod(workload(objects), [*objects, secret], folder, ordinal, names)


def container(objects):
    return template(workload(objects))["spec"]["containers"][0]


@pytest.fixture
def dry_run(cluster):
    return lambda objects: cluster.apply(objects, "--dry-run=server")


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
    pod = make_pod(objects, tmp_path)
    pod.check_settings(bulkhop)
    settings = of_kind(objects, "ConfigMap")["data"]["bulkhop.conf"]
    timeout = int(re.search(r'shutdown = \{ timeout = "(\d+)s"', settings)[1])
    assert template(workload(objects))["spec"]["terminationGracePeriodSeconds"] > timeout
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
    pod = make_pod(objects, tmp_path)
    pod.check_settings(bulkhop)
    assert "replicas" not in workload(objects)["spec"]

    labels = template(workload(objects))["metadata"]["labels"]
    assert monitor["spec"]["selector"]["matchLabels"] == labels
    assert monitor["spec"]["podMetricsEndpoints"][0]["port"] == pod.container["ports"][0]["name"]
    assert scaler["spec"]["scaleTargetRef"]["name"] == workload(objects)["metadata"]["name"]
    (trigger,) = scaler["spec"]["triggers"]
    assert trigger["authenticationRef"]["name"] == authentication["metadata"]["name"]
    settings = of_kind(objects, "ConfigMap")["data"]["bulkhop.conf"]
    assert f"name = {json.dumps(trigger['metadata']['queueName'])}" in settings


@pytest.mark.parametrize("job", ["reindex-job", "reindex-cronjob"])
@pytest.mark.parametrize("consumers, file, old, new, setting", [
    ("deployment", "deployment", "# - ", "- ", "BULKHOP_MAPPING_VERSION"),
    ("sharded", "reindex-job/consumers", "../../deployment", "../../sharded",
     "BULKHOP_QUEUE_SHARDS"),
], ids=["keda", "shards"])
def test_a_job_has_the_consumers_settings(tmp_path, job, consumers, file, old, new, setting):
    folder = shutil.copytree(MANIFESTS, tmp_path / "manifests")
    kustomization = folder / file / "kustomization.yaml"
    kustomization.write_text(kustomization.read_text().replace(old, new))
    objects = render(job, folder)
    assert setting in [variable["name"] for variable in container(objects).get("env", [])]
    assert container(objects)["env"] == container(render(consumers, folder))["env"]
    assert sorted(item["kind"].removeprefix("Cron") for item in objects) == ["ConfigMap", "Job"]


class Shop:
    """The test's own queue, exchange and index, in place of those that the manifests name."""

    def __init__(self, bulkhop, broker, opensearch, folder):
        self._bulkhop, self._broker, self._folder = bulkhop, broker, folder
        self.name = broker.queue_name(opensearch.index_name())
        self.exchange = broker.exchange_name()
        self._names = {"products": self.name, "catalog": self.exchange,
                       "https://opensearch:9200": opensearch.url}

    def start(self, objects, ordinal=0):
        pod = make_pod(objects, self._folder, ordinal, self._broker.url, self._names)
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
