"""The image and the Debian package, each in a bare Debian 12 that cannot see the checkout.

buildah runs them in a chroot, on this machine's network. That needs root, or sudo.
"""

import json
import os
from pathlib import Path

import pytest

from support.route import Route, numbered
from support.servers import CHECKOUT
from tools import run

AS_ROOT = [] if os.geteuid() == 0 else ["sudo"]
BASE = "localhost/debian-base"


class Buildah:
    """Keeps its images in a folder of its own."""

    def __init__(self, folder):
        self._command = [*AS_ROOT, "env", "BUILDAH_ISOLATION=chroot", "buildah",
                         "--storage-driver=vfs", f"--root={folder}/root", f"--runroot={folder}/run"]

    def __call__(self, *arguments):
        return run(*self._command, *arguments).strip()

    def container(self, image):
        """A function that runs a command in a new container."""
        name = self("from", "--pull-never", image)
        return lambda *command, options=(): self("run", *options, name, "--", *command)


@pytest.fixture(scope="module")
def buildah(tmp_path_factory):
    """The base is made from Debian's packages, so that no image registry is needed."""
    folder = tmp_path_factory.mktemp("buildah")
    buildah = Buildah(folder)
    try:
        run(*AS_ROOT, "mmdebstrap", "--variant=apt", "--dpkgopt=force-unsafe-io",
            '--aptopt=Acquire::Check-Valid-Until "false"', "bookworm", folder / "base.tar")
        container = buildah("from", "scratch")
        buildah("add", container, folder / "base.tar", "/")
        buildah("commit", "--rm", container, BASE)
        yield buildah
    finally:
        run(*AS_ROOT, "rm", "-rf", folder)


@pytest.fixture(scope="module")
def image(buildah):
    buildah("build", "--pull-never", f"--build-arg=BASE={BASE}", "--tag=localhost/bulkhop",
            "--jobs=2", "--file", CHECKOUT / "docker/Dockerfile", CHECKOUT)
    return "localhost/bulkhop"


def assert_indexes(inside, command, route):
    """The messages outgrow batch.max_memory, so the temporary folder is needed too."""
    documents = [{**document, "text": "x" * 4000} for document in numbered(1000)]
    route.publish(documents)
    inside(*command, "--until-empty", "--broker", route.broker.url, "--queue", route.queue,
           "--engine", route.engine.name, "--sink", route.engine.url, "--index", route.index,
           "--set", "queue.type=classic", "--set", "batch.max_memory=1MB")
    assert route.documents() == {str(document["id"]): document for document in documents}
    assert route.broker.depth(route.queue) == 0


def test_the_image_indexes_and_can_write_only_to_temporary_folders(
        buildah, image, bulkhop, broker, engine):
    config = json.loads(buildah("inspect", "--type=image", image))["OCIv1"]["config"]
    inside = buildah.container(image)
    assert_indexes(inside, config["Entrypoint"] + config["Cmd"], Route(bulkhop, broker, engine))
    assert inside("id", "-u") == config["User"].partition(":")[0] != "0"
    writable = inside("sh", "-c", "find / -xdev ! -type l -writable 2>/dev/null || true").split()
    assert "/tmp" in writable
    assert set(writable) <= {"/tmp", "/var/tmp", "/run/lock", "/dev"}


def test_the_image_has_certificates_and_no_build_tools(buildah, image):
    inside = buildah.container(image)
    packages = inside("dpkg-query", "--show", "--showformat=${Package} ").split()
    assert [name for name in packages if name in ("gcc", "make") or name.endswith("-dev")] == []
    assert "BEGIN CERTIFICATE" in inside("head", "-n1", "/etc/ssl/certs/ca-certificates.crt")


def test_the_package_installs_indexes_and_purges(buildah, bulkhop, broker, opensearch):
    build = bulkhop.binary.parent
    run("make", "-C", CHECKOUT, "deb", f"BUILD={os.path.relpath(build, CHECKOUT)}")
    package = max(build.glob("bulkhop_*.deb"), key=os.path.getmtime)
    inside = buildah.container(BASE)
    inside("apt-get", "update")
    inside("apt-get", "install", "-y", "--no-install-recommends", "/mnt/bulkhop.deb",
           options=[f"--volume={package}:/mnt/bulkhop.deb:ro"])

    unit = inside("cat", "/usr/lib/systemd/system/bulkhop.service")
    command = unit.partition("\nExecStart=")[2].partition("\n")[0].split()
    assert_indexes(lambda *words: inside(*words, options=["--user=65534"]), command,
                   Route(bulkhop, broker, opensearch))
    assert inside("dpkg-query", "--show", "--showformat=${Conffiles}", "bulkhop").split()[0] in unit

    inside("dpkg", "--purge", "bulkhop")
    assert inside("find", "/etc", "/usr", "-name", "bulkhop*") == ""


def test_compose_builds_the_image_only_when_asked():
    compose = ["docker-compose", "--file", CHECKOUT / "docker/compose.yaml"]
    servers = run(*compose, "config", "--services").split()
    assert sorted(servers) == ["meilisearch", "opensearch", "rabbitmq"]
    build = json.loads(run(*compose, "--profile=bulkhop", "config", "--format=json"))[
        "services"]["bulkhop"]["build"]
    assert Path(build["context"]) == CHECKOUT
    assert (CHECKOUT / build["dockerfile"]).is_file()
