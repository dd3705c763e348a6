"""What the chart renders from its values, and which values it refuses. No cluster is needed."""

import json
import re
import subprocess

import pytest
import yaml

from shunter.contracts.catalog import Agent
from shunter.gateway.settings import AccessFile
from shunter.operations import rollout_checks
from shunter.server.roles import ROLES
from tests.docs.examples import section
from tests.processes.program import ROOT

PAGE = "how-to/deploy-on-kubernetes.md"
MONITORED = {
    "serviceMonitor": {"enabled": True},
    "alerts": {"enabled": True},
    "keda": {"prometheusUrl": "http://prometheus:9090"},
}
SECRET = {"name": "mine", "key": "value"}


def shown(heading=None, page=PAGE):
    return yaml.safe_load(re.search(r"```yaml\n(.*?)```", section(page, heading), re.S)[1])


@pytest.fixture
def helm(no_cluster, tmp_path):
    """Runs `helm template` with the guide's first values, and then these."""

    def run(*layers, release="desk"):
        argv = ["helm", "template", release, ROOT / "deploy/chart", "--namespace=live"]
        for number, layer in enumerate([shown(), *layers]):
            (tmp_path / f"{number}.json").write_text(json.dumps(layer))
            argv.append(f"--values={tmp_path / f'{number}.json'}")
        return subprocess.run(argv, env=no_cluster, capture_output=True, encoding="utf-8")

    return run


@pytest.fixture
def render(helm):
    """Returns the objects by their kind, and then by their name less the release's."""

    def objects(*layers, **how):
        done = helm(*layers, **how)
        assert done.returncode == 0, done.stderr
        found = {}
        for each in filter(None, yaml.load_all(done.stdout, yaml.CSafeLoader)):
            name = each["metadata"]["name"].removeprefix("desk-shunter-")
            found.setdefault(each["kind"], {})[name] = each
        return found

    return objects


def pod(owner):
    return owner["spec"]["template"]["spec"]


def variables(owner):
    return {each.pop("name"): each for each in pod(owner)["containers"][0]["env"]}


def test_every_role_has_a_deployment_and_a_disruption_budget_that_selects_only_its_pods(render):
    objects = render()
    deployments = objects["Deployment"]
    assert set(deployments) == set(objects["PodDisruptionBudget"]) == {*ROLES, "gateway"}
    pods = {
        name: owner["spec"]["template"]["metadata"]["labels"].items()
        for name, owner in (deployments | objects["Job"]).items()
    }
    for name, budget in objects["PodDisruptionBudget"].items():
        selector = budget["spec"]["selector"]["matchLabels"].items()
        assert [each for each in pods if selector <= pods[each]] == [name]
    selector = objects["Service"]["gateway"]["spec"]["selector"].items()
    assert [each for each in pods if selector <= pods[each]] == ["gateway"]
    assert set(objects) == {"Deployment", "PodDisruptionBudget", "Job", "Service", "ConfigMap"}


def test_the_default_grace_period_fits_the_default_timeout(render):
    grace = pod(render()["Deployment"]["worker"])["terminationGracePeriodSeconds"]
    assert grace == Agent.model_fields["timeout"].default + rollout_checks._STOP_SECONDS


def test_each_pod_gets_only_its_own_secrets(render):
    objects = render(shown("Secrets and files"))
    pods = {
        name: variables(each) for name, each in (objects["Deployment"] | objects["Job"]).items()
    }
    assert [name for name in pods if "BANK_KEY" in pods[name]] == ["worker-money"]
    assert [name for name in pods if "OPERATOR_KEY" in pods[name]] == ["gateway"]
    logins = {name: env["SHUNTER_KAFKA_PASSWORD"]["valueFrom"] for name, env in pods.items()}
    operators = {n for n in logins if logins[n]["secretKeyRef"]["name"] == "kafka-operator"}
    assert operators == {"setup", "catalog"}
    setup = pod(objects["Job"]["setup"])
    mounts = {m["mountPath"]: m["name"] for m in setup["containers"][0]["volumeMounts"]}
    assert {"name": mounts["/etc/kafka"], "secret": {"secretName": "kafka-ca"}} in setup["volumes"]


def test_every_container_gets_the_encryption_keys_by_reference(render):
    objects = render(shown("On Kubernetes", "how-to/encrypt-data.md"))
    reference = {"secretKeyRef": {"name": "desk-keys", "key": "keys.txt"}}
    for spec in map(pod, (objects["Deployment"] | objects["Job"]).values()):
        for container in spec["containers"] + spec.get("initContainers", []):
            assert {"name": "SHUNTER_ENCRYPTION_KEYS", "valueFrom": reference} in container["env"]


def test_a_groups_settings_replace_the_defaults_even_with_nothing(render):
    common = {
        "env": {"A": "plain"},
        "secrets": {"B": SECRET},
        "volumes": {"/v": {"emptyDir": {}}},
        "tolerations": [{"operator": "Exists"}],
        "podSecurityContext": {"runAsUser": None},
    }
    own = {
        "agents": ["a"],
        "replicas": 0,
        "env": {"B": ""},
        "secrets": {"A": SECRET},
        "volumes": {"/v": {"secret": {"secretName": "mine"}}},
        "tolerations": [],
        "autoscaling": {"enabled": False},
        "terminationGracePeriodSeconds": 2_592_030,
    }
    values = {"defaults": common, "worker": {"autoscaling": {"enabled": True}}}
    objects = render(values, {"workers": {"own": own, "other": {"agents": ["b"]}}}, MONITORED)
    mine, other = (objects["Deployment"][f"worker-{name}"] for name in ("own", "other"))

    assert (mine["spec"]["replicas"], "replicas" in other["spec"]) == (0, False)
    assert list(objects["ScaledObject"]) == ["worker-other"]
    assert ("tolerations" in pod(mine), "tolerations" in pod(other)) == (False, True)
    assert "runAsUser" not in pod(mine)["securityContext"]
    assert set(pod(mine)["volumes"][-1]) == {"name", "secret"}
    assert len(pod(mine)["containers"][0]["env"]) == 4
    env = variables(mine)
    assert (env["A"], env["B"]) == ({"valueFrom": {"secretKeyRef": SECRET}}, {"value": ""})
    assert "worker:a=2592030" in pod(objects["Job"]["setup"])["initContainers"][0]["args"]


def test_text_in_the_values_stays_text(render, tmp_path):
    text = 'no: {{ .Values }} "$(SHUNTER_LEDGER)" <a&b>\n---\n退款 #'
    access = {
        "keys": {"operator": {"context": {"id": text, "n": "007"}}},
        "limits": {"quota": 10**9},
    }
    values = {"env": {"A": text, "NO": "1e3"}, "podAnnotations": {"a": text}, "access": access}
    objects = render({"gateway": values})
    gateway = objects["Deployment"]["gateway"]

    env = variables(gateway)
    assert (env["A"]["value"], env["NO"]["value"]) == (text.replace("$", "$$"), "1e3")
    annotations = gateway["spec"]["template"]["metadata"]["annotations"]
    assert annotations["a"] == text
    [(name, content)] = objects["ConfigMap"]["access"]["data"].items()
    (tmp_path / name).write_text(content, encoding="utf-8")
    read = AccessFile.read(tmp_path / name)
    assert (read.keys["operator"].context, read.limits.quota) == ({"id": text, "n": "007"}, 10**9)
    before = render()["Deployment"]["gateway"]["spec"]["template"]["metadata"]["annotations"]
    assert annotations["checksum/access"] != before["checksum/access"]


def test_the_gateway_and_the_catalogs_job_can_be_left_out(render):
    values = {"gateway": {"enabled": False}, "catalog": {"publish": False, "requireOutage": False}}
    objects = render(values)
    assert (set(objects["Deployment"]), set(objects["Job"])) == (set(ROLES), {"setup"})
    assert not {"Service", "ConfigMap"} & set(objects)
    assert "--require-outage" not in pod(objects["Job"]["setup"])["initContainers"][0]["args"]


def test_the_longest_names_fit_and_stay_distinct(render):
    values = {"workers": {"g" * 24: {"agents": ["a"], "autoscaling": {"enabled": True}}}}
    first, second = (
        {name for kind in render(values, MONITORED, release=release).values() for name in kind}
        for release in ("r" * 52 + end for end in "12")
    )
    assert not first & second
    assert all(re.fullmatch("[a-z0-9-]{1,63}", name) for name in first)


PROVIDERS = [{"issuer": "a"}, {"issuer": "b", "sign_in": {"client_secret_env": "CONSOLE"}}]


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"image": {"tag": ""}}, "image.tag or image.digest"),
        ({"image": {"tag": 1.10}}, "tag"),
        ({"defaults": {"env": {"SHUNTER_KAFKA": ""}}}, "Set defaults.env.SHUNTER_KAFKA"),
        ({"router": {"env": {"SHUNTER_LEDGER": "postgresql://a"}}}, "secrets.SHUNTER_LEDGER"),
        ({"worker": {"env": {"OPENAI_API_KEY": "a"}}}, "OPENAI_API_KEY is named like a secret"),
        ({"defaults": {"secrets": {"OPERATOR_KEY": SECRET}}}, "Move OPERATOR_KEY"),
        ({"gateway": {"access": {"keys": {"shop": {"api_key_env": "S"}}}}}, "gateway.secrets.S "),
        ({"gateway": {"access": {"jwt": PROVIDERS}}}, "secret for b is read from CONSOLE"),
        ({"worker": {"secrets": {"SHUNTER_ENCRYPTION_KEYS": SECRET}}}, "only under defaults"),
        ({"jobs": {"env": {"SHUNTER_ENCRYPTION_KEYS_FILE": "/k"}}}, "KEYS_FILE. Give it only"),
        ({"router": {"env": {"SHUNTER_PREFIX": "a."}}}, "the same SHUNTER_PREFIX"),
        ({"keeper": {"secrets": {"SHUNTER_EVENT_INDEX": SECRET}}}, "the same event index"),
        ({"defaults": {"env": {"SHUNTER_EVENT_INDEX": "postgresql://a"}}}, "the same event index"),
        ({"gateway": {"access": None}}, "Set gateway.access"),
        ({"defaults": {"secrets": {"A": "its value"}}}, "secrets/A"),
        ({"router": {"replica": 3}}, "replica"),
        ({"router": {"autoscaling": {"enabled": True}}}, "autoscaling"),
        ({"workers": {"money": {"replicas": 1}}}, "agents"),
        ({"workers": {"money": {"agents": ["a,gateway"]}}}, "agents"),
        ({"workers": {"My_Group": {"agents": ["a"]}}}, "My_Group"),
        ({"worker": {"autoscaling": {"enabled": True}}}, "keda.prometheusUrl"),
        (MONITORED | {"worker": {"autoscaling": {"enabled": True, "minReplicas": 11}}}, "above"),
        ({"alerts": {"enabled": True}}, "Set serviceMonitor.enabled"),
    ],
)
def test_wrong_values_are_refused_by_name(helm, values, named):
    done = helm(values)
    assert (done.returncode, named in done.stderr) == (1, True), done.stderr


def test_the_alerts_and_the_scaling_see_only_their_own_release(render, promtool, tmp_path):
    group = {"agents": ["a", "b"], "autoscaling": {"enabled": True}}
    objects = render(MONITORED, {"workers": {"some": group}})
    [monitor], [rules] = objects["ServiceMonitor"].values(), objects["PrometheusRule"].values()
    [endpoint] = monitor["spec"]["endpoints"]  # With no key, the gateway is not scraped.
    [relabeling] = endpoint["relabelings"]
    ours = f'{relabeling["targetLabel"]}="{relabeling["replacement"]}"'
    theirs = ours.replace("live/", "staging/")
    series = {
        f'shunter_agent_workers_needed{{{ours},agent="a"}}': 2,
        f'shunter_agent_workers_needed{{{ours},agent="b"}}': 3,
        f'shunter_agent_workers_needed{{{ours},agent="ab"}}': 9,
        f'shunter_agent_workers_needed{{{theirs},agent="a"}}': 9,
        f"shunter_ledger_behind{{{theirs}}}": 1,
        f"shunter_consumer_lag{{{theirs}}}": 0,
        f"shunter_waiting_requests{{{theirs}}}": 0,
        f"shunter_unknown_effects{{{ours}}}": 1,
    }
    [trigger] = objects["ScaledObject"]["worker-some"]["spec"]["triggers"]
    expected = {
        trigger["metadata"]["query"]: {"{}": 3},
        f'count by (alertname) (ALERTS{{alertstate="firing",{ours}}})': {
            '{alertname="ShunterKeeperMissing"}': 1,
            '{alertname="ShunterUnknownEffect"}': 1,
        },
    }
    test = {
        "interval": "1m",
        "input_series": [{"series": name, "values": f"{n}+0x20"} for name, n in series.items()],
        "promql_expr_test": [
            {
                "expr": query,
                "eval_time": "10m",
                "exp_samples": [{"labels": labels, "value": n} for labels, n in samples.items()],
            }
            for query, samples in expected.items()
        ],
    }
    (tmp_path / "rules.yaml").write_text(json.dumps(rules["spec"]))
    (tmp_path / "test.yaml").write_text(json.dumps({"rule_files": ["rules.yaml"], "tests": [test]}))
    code, printed = promtool("test", "rules", tmp_path / "test.yaml")
    assert code == 0, printed

    original = yaml.safe_load((ROOT / "monitoring/alerts.yaml").read_bytes())
    for was, rule in zip(
        original["groups"][0]["rules"], rules["spec"]["groups"][0]["rules"], strict=True
    ):
        assert rule["expr"].count(ours) == len(re.findall("shunter[_:]", was["expr"]))
        assert rule.get("annotations") == was.get("annotations")
