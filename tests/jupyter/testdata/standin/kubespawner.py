"""Stands in for KubeSpawner, which the lab cannot install. It makes real pods, and has the members that the package uses."""

import asyncio
import json
import os
from types import SimpleNamespace

import yaml
from jupyterhub.spawner import Spawner
from tornado.httpclient import AsyncHTTPClient
from traitlets import Dict, List, Unicode


async def call(method, path, body=None):
    with open(os.environ["KUBECONFIG"]) as file:  # noqa: ASYNC230
        config = yaml.safe_load(file)
    cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
    answer = await AsyncHTTPClient().fetch(
        f"{cluster['server']}/api/v1/namespaces/default/{path}",
        method=method,
        body=body and json.dumps(body),
        headers={"Authorization": f"Bearer {user['token']}", "Content-Type": "application/json"},
        ca_certs=cluster["certificate-authority"],
        raise_error=False,
    )
    return json.loads(answer.body) if answer.code < 300 else None


class KubeSpawner(Spawner):
    namespace = Unicode().tag(config=True)
    scheduler_name = Unicode().tag(config=True)
    extra_labels = Dict().tag(config=True)
    volumes = List().tag(config=True)
    pod_reflector = SimpleNamespace(pods={})

    @property
    def pod_name(self):
        return f"jupyter-{self.user.name}"

    async def get_pod_manifest(self):
        metadata = SimpleNamespace(name=self.pod_name, labels=self.extra_labels, annotations={"hub.jupyter.org/username": self.user.name})
        container = {"name": "notebook", "image": "notebook", "resources": {"requests": {"cpu": self.cpu_guarantee}}}
        return SimpleNamespace(
            metadata=metadata, spec={"schedulerName": self.scheduler_name, "containers": [container], "volumes": self.volumes}
        )

    async def reflect(self):
        pod = self.pod_reflector.pods[f"{self.namespace}/{self.pod_name}"] = await call("GET", f"pods/{self.pod_name}")
        return pod

    async def start(self):
        pod = await self.get_pod_manifest()
        await call("POST", "pods", {"metadata": vars(pod.metadata), "spec": pod.spec})
        while not (address := (await self.reflect())["status"].get("podIP")):  # noqa: ASYNC110
            await asyncio.sleep(0.3)
        return f"http://{address}:{self.port}"

    async def poll(self):
        return None if await self.reflect() else 1

    async def stop(self, now=False):
        await call("DELETE", f"pods/{self.pod_name}?gracePeriodSeconds=0")

    async def progress(self):
        seen = set()
        while True:
            for event in (await call("GET", f"events?fieldSelector=involvedObject.name={self.pod_name}"))["items"]:
                if event["metadata"]["uid"] not in seen:
                    seen.add(event["metadata"]["uid"])
                    yield {"raw_event": event, "message": f"{event['lastTimestamp']} [{event['type']}] {event['message']}"}
            await asyncio.sleep(0.5)
