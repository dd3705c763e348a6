"""The guide to Kubernetes, followed on a real API server. `nodes.py` stands in for its nodes."""

import base64
import os
import shutil
import sys
from pathlib import Path

import httpx
import pytest
import yaml

from tests.deploy.nodes import Nodes
from tests.docs.examples import follow, section
from tests.infrastructure import kubernetes
from tests.infrastructure.process import HOST, wait_until
from tests.processes.program import ROOT, environment

PAGE = "how-to/deploy-on-kubernetes.md"
UPGRADE = f"helm upgrade desk {ROOT}/deploy/chart --namespace desk --values values.yaml --wait"
SERVICES = {"router", "validator", "fallback", "keeper", "gateway"}
CUSTOM = {
    "ServiceMonitor": ("monitoring.coreos.com", "v1"),
    "PrometheusRule": ("monitoring.coreos.com", "v1"),
    "ScaledObject": ("keda.sh", "v1alpha1"),
}


def prepare(api):
    """Do what a cluster's controllers and its administrator would have done."""
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    merge = {"Content-Type": "application/merge-patch+json"}
    api.patch("/api/v1/namespaces/desk", json={"metadata": {"labels": labels}}, headers=merge)
    account = {"metadata": {"name": "default"}}
    api.post("/api/v1/namespaces/desk/serviceaccounts", json=account).raise_for_status()
    plain = {"metadata": {"name": "a"}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
    assert wait_until(
        lambda: (
            "PodSecurity" in api.post("/api/v1/namespaces/desk/pods?dryRun=All", json=plain).text
        )
    )
    anything = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    for kind, (group, version) in CUSTOM.items():
        plural = f"{kind.lower()}s"
        spec = {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": anything}],
        }
        definition = {"metadata": {"name": f"{plural}.{group}"}, "spec": spec}
        url = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
        api.post(url, json=definition).raise_for_status()


def second_image(first, folder):
    """Its catalog has a longer timeout, and an agent whose code the first image lacks."""
    shutil.copytree(first, folder)
    catalog = yaml.safe_load((folder / "catalog.yaml").read_bytes())
    catalog["agents"]["refunds"]["timeout"] = "10m"
    catalog["agents"]["baggage"]["run"] = "bags:trace"
    (folder / "catalog.yaml").write_text(yaml.safe_dump(catalog))
    (folder / "bags.py").write_text(
        "async def trace(task):\n"
        "    await task.call('notify', text='It is on its way.')\n"
        "    return 'The second image has found it.'\n"
    )


@pytest.mark.timeout(1500)
def test_the_airline_goes_from_init_to_an_installed_chart_that_is_then_upgraded(
    kafka, postgres, prefix, api_server, tmp_path
):
    project = tmp_path / "project"
    project.mkdir()
    images = {"registry.example.com/desk:1": project, "registry.example.com/desk:2": tmp_path / "2"}
    shell = kubernetes.client_environment(api_server.folder)
    shell["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), shell["PATH"]])
    shell["PYTHONPATH"] = environment()["PYTHONPATH"]
    own = {
        "PATH_TO_SHUNTER": str(ROOT),
        "postgresql://shunter:PASSWORD@db.example.com:5432/shunter": f"'{postgres}'",
        "kafka.example.com:9092": kafka,
    }
    # The prefix keeps this test to itself on the shared broker, and one partition keeps it cheap.
    settings = {"SHUNTER_PREFIX": prefix, "SHUNTER_PARTITIONS": "1"}

    with api_server.client() as api, Nodes(api, "desk", images, tmp_path, settings) as nodes:

        def run(script, folder, _settings):
            if "helm install" in script:
                follow(section("how-to/encrypt-data.md", "On Kubernetes"), project, run=run)
            code, printed = nodes.run(script, folder, shell)
            assert code == 0, (printed, nodes.logs)
            if "kubectl create namespace" in script:
                prepare(api)
            return printed

        def follow_section(heading=None, **more):
            nodes.history.clear()
            text = section(PAGE, heading)
            follow(text, project, {k: v for k, v in (own | more).items() if k in text}, run)

        def call(path, **body):
            key = base64.b64decode(nodes.get("secrets", "desk")["data"]["operator-key"]).decode()
            url = f"http://{HOST}:{nodes.serving['gateway'].port}/v1/{path}"
            options = {"headers": {"Authorization": f"Bearer {key}"}, "trust_env": False}
            method = "POST" if body else "GET"
            return httpx.request(method, url, json=body or None, timeout=120, **options).json()

        def result_of(request_id, status):
            url = f"requests/{request_id}"
            assert wait_until(lambda: call(url).get("status") == status, pause=0.3), call(url)
            return call(url)

        follow_section()
        assert nodes.history[:2] == ["setup", "catalog"]
        assert set(nodes.serving) == {*SERVICES, "worker"}
        call("requests", text="rebook my flight B1001", request_id="waits")
        waiting = result_of("waits", "needs_approval")
        patient = f"{HOST}:{nodes.serving['gateway'].port}/v1/requests?wait=300"
        follow_section("Send a request", **{"localhost:8700/v1/requests": patient})

        second_image(project, tmp_path / "2")
        before = [each["spec"] for each in nodes.get("deployments")]
        code, printed = nodes.run(f"{UPGRADE} --set-string image.tag=2", project, shell)
        assert (code, "desk-shunter-setup" in printed) == (1, True), printed
        assert "agents.refunds: it may run for 600 s" in nodes.logs["check"]
        assert [each["spec"] for each in nodes.get("deployments")] == before

        follow_section("Upgrade, and split the workers")
        first, *pods, last = nodes.history
        assert (first, last) == ("setup", "catalog")
        assert set(pods) == set(nodes.serving) == {*SERVICES, "worker-money", "worker-travel"}
        for name in ("router", "worker-travel"):
            assert wait_until(lambda n=name: " is in force" in nodes.serving[n].output)
        approval = {"command": "approve", "wait_id": waiting["waits"][0]["wait_id"]}
        call("commands", request_id="waits", **approval)
        assert result_of("waits", "completed")["answer"] == "You are rebooked, in seat 12A."
        call("requests", text="my bag did not arrive TAG123456", request_id="new")
        assert result_of("new", "completed")["answer"] == "The second image has found it."
        servers = f"SHUNTER_LEDGER='{postgres}' SHUNTER_KAFKA={kafka} SHUNTER_PREFIX={prefix}"
        status = f"{servers} SHUNTER_ENCRYPTION_KEYS_FILE=keys.txt shunter keys status"
        assert " is current." in run(status, project, {})
        follow_section("What the setup job refuses")

        follow_section("Metrics, alerts and scaling")
        assert nodes.history == ["setup", "catalog"]
        for kind, (group, version) in CUSTOM.items():
            stored = api.get(f"/apis/{group}/{version}/namespaces/desk/{kind.lower()}s").json()
            assert len(stored["items"]) == 1
