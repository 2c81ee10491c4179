"""Stands in for a kubelet: runs a pod's container as a plain process."""

import base64
import re
from pathlib import Path

from api_server import Object
from support.runner import Process, Runner
from tools import free_address, get


def of_kind(objects: list[Object], *kinds: str) -> Object:
    (found,) = (item for item in objects if item["kind"] in kinds)
    return found


def workload(objects: list[Object]) -> Object:
    return of_kind(objects, "Deployment", "StatefulSet", "Job", "CronJob")


def template(owner: Object) -> Object:
    spec = owner["spec"]
    found: Object = (spec["jobTemplate"]["spec"] if "jobTemplate" in spec else spec)["template"]
    return found


def make_secret(name: str, contents: dict[str, str]) -> Object:
    data = {key: base64.b64encode(text.encode()).decode() for key, text in contents.items()}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": data}


class Pod:
    """The container's arguments, environment and files, with its mounts moved into a folder.

    `objects` has its ConfigMap and Secrets. `names` maps words in the settings and the arguments
    to those that the test uses instead.
    """

    def __init__(self, owner: Object, objects: list[Object], folder: Path, ordinal: int = 0,
                 names: dict[str, str] | None = None) -> None:
        spec = template(owner)["spec"]
        self.container = spec["containers"][0]
        self._name = f"{owner['metadata']['name']}-{ordinal}"
        self._objects = {(item["kind"], item["metadata"]["name"]): item for item in objects}
        folder /= f"pod-{self._name}"
        mounts = {mount["name"]: mount["mountPath"] for mount in self.container["volumeMounts"]}
        self._names = {**(names or {}), **{path: f"{folder}{path}" for path in mounts.values()}}

        for volume in spec["volumes"]:
            target = folder / mounts[volume["name"]].lstrip("/")
            target.mkdir(parents=True)
            for file, text in self._files(volume).items():
                (target / file).write_text(text)

        self.env = {item["name"]: self._value(item) for item in self.container.get("env", [])}
        self.arguments = [self._expand(self._move(word)) for word in self.container["args"]]
        self._port = free_address().partition(":")[2]

    def check_settings(self, bulkhop: Runner) -> None:
        config = self.arguments[self.arguments.index("-c") + 1]
        bulkhop.run("check", "--offline", "-c", config, env=self.env)
        # bulkhop ignores a variable that is not even close to a setting.
        keys = re.findall(r"^\| `([a-z_.]+)`", bulkhop.run("settings").stdout, re.MULTILINE)
        known = {"BULKHOP_" + key.upper().replace(".", "_") for key in keys}
        assert {name for name in self.env if name.startswith("BULKHOP_")} <= known

    def start(self, bulkhop: Runner) -> Process:
        env = dict(self.env)
        if "BULKHOP_ADMIN_LISTEN" in env:
            env["BULKHOP_ADMIN_LISTEN"] = f":{self._port}"
        return bulkhop.start(*self.arguments, env=env)

    def passes(self, probe: str, host: str = "127.0.0.1") -> bool:
        request = self.container[probe]["httpGet"]
        ports = {port["name"]: port["containerPort"] for port in self.container["ports"]}
        assert self.env["BULKHOP_ADMIN_LISTEN"] == f":{ports[request['port']]}"
        return bool(get(f"http://{host}:{self._port}{request['path']}"))

    def _secret(self, name: str) -> dict[str, str]:
        data = self._objects["Secret", name]["data"]
        return {key: base64.b64decode(text).decode() for key, text in data.items()}

    def _files(self, volume: Object) -> dict[str, str]:
        if "configMap" in volume:
            data = self._objects["ConfigMap", volume["configMap"]["name"]]["data"]
            return {file: self._move(text) for file, text in data.items()}
        return self._secret(volume["secret"]["secretName"]) if "secret" in volume else {}

    def _value(self, variable: Object) -> str:
        source = variable.get("valueFrom", {})
        if reference := source.get("secretKeyRef"):
            return self._secret(reference["name"])[reference["key"]]
        if reference := source.get("fieldRef"):
            return {"metadata.name": self._name}[reference["fieldPath"]]
        return str(variable["value"])

    def _expand(self, word: str) -> str:
        return re.sub(r"\$\$|\$\((\w+)\)",
                      lambda match: self.env[match[1]] if match[1] else "$", word)

    def _move(self, text: str) -> str:
        pattern = "|".join(map(re.escape, self._names))
        return re.sub(f"(?<!\\w)(?:{pattern})", lambda match: self._names[match[0]], text)
