"""What can be known of docker/ and infra/ with no engine, cluster or account."""

import json
import os
import re
import shlex
import shutil
import stat
import subprocess
from importlib.metadata import version
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from culicast.lifecycle.environment import _PRIVATE

ROOT = Path(__file__).parents[2]
DOCKER = ROOT / "docker"
DOCKERFILE = (DOCKER / "Dockerfile").read_text().replace("\\\n", " ")


def run(program, *arguments, status=0):
    found = shutil.which(program) or pytest.skip(f"{program} is not installed")
    clean = {"PATH": os.environ["PATH"]}
    done = subprocess.run([found, *arguments], cwd=ROOT, env=clean, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def compose(secrets, *more, status=0):
    files = [f"--file={DOCKER / name}" for name in ("compose.yaml", *more)]
    options = ["--env-file", secrets, *files]
    return run("docker-compose", *options, "config", "--format=json", status=status)


def read_secrets(file):
    return dict(line.split("=") for line in file.read_text().split())


@pytest.fixture(scope="module")
def secrets(tmp_path_factory):
    file = tmp_path_factory.mktemp("secrets") / "env"
    run(DOCKER / "make-secrets", file)
    return file


@pytest.fixture(scope="module")
def stack(secrets):
    return json.loads(compose(secrets).stdout)


@pytest.fixture(scope="module")
def manifests():
    documents = YAML(typ="safe").load_all(run("kustomize", "build", "infra/kubernetes").stdout)
    return {(each["kind"], each["metadata"]["name"]): each for each in documents}


@pytest.fixture(scope="module")
def pods(manifests):
    ray = manifests["RayCluster", "ray"]["spec"]
    groups = {"head": ray["headGroupSpec"]} | {g["groupName"]: g for g in ray["workerGroupSpecs"]}
    groups |= {name: m["spec"] for (kind, name), m in manifests.items() if kind == "Deployment"}
    return {name: group["template"] for name, group in groups.items()}


def test_scripts_pass_shellcheck():
    run("shellcheck", ".ci/run", "docker/make-secrets", *(DOCKER / "bin").iterdir())


def test_opentofu_is_formatted():
    run("tofu", "fmt", "-check", "infra/aws")


def test_images_turn_off_all_that_culicast_does():
    lines = re.findall(r"^ENV (.*)", DOCKERFILE, re.MULTILINE)
    variables = dict(word.split("=", 1) for line in lines for word in shlex.split(line))
    assert variables.items() >= (_PRIVATE | {"RAY_AUTH_MODE": "token"}).items()
    assert f"> {variables['HOME']}/ray_bootstrap_config.yaml" in DOCKERFILE


@pytest.mark.parametrize("target", ["cpu", "cuda"])
def test_images_are_locked_and_not_root(target):
    stages = dict(re.findall(r"^FROM \S+ AS (\S+)\n(.*?)(?=^FROM|\Z)", DOCKERFILE, re.M | re.S))
    assert stages[target].split()[-2:] == ["USER", "10001:10001"]
    assert "--locked --extra team" in stages[f"{target}-packages"]


def test_secrets_are_random_private_ignored_and_never_replaced(secrets, tmp_path):
    first = read_secrets(secrets)
    run(DOCKER / "make-secrets", tmp_path / "other")
    assert len({*first.values(), *read_secrets(tmp_path / "other").values()}) == 2 * len(first)
    assert min(map(len, first.values())) >= 48
    assert stat.S_IMODE(secrets.stat().st_mode) == 0o600
    run(DOCKER / "make-secrets", secrets, status=1)
    assert read_secrets(secrets) == first
    run("git", "check-ignore", "docker/.env")


def test_no_password_has_a_default(secrets):
    assert "run docker/make-secrets" in compose(os.devnull, status=1).stderr
    used = dict(re.findall(r"\$\{(\w+):\?(.*?)\}", text := (DOCKER / "compose.yaml").read_text()))
    assert used.keys() == read_secrets(secrets).keys()
    assert not used.keys() & set(re.findall(r"\$\{(\w+):?[-}]", text))


def test_secrets_travel_only_in_the_environment(stack, secrets):
    rest = json.dumps([each | {"environment": None} for each in stack["services"].values()])
    assert not any(secret in rest for secret in read_secrets(secrets).values())


def test_services_are_checked_unprivileged_and_on_loopback(stack):
    for name, service in stack["services"].items():
        assert name == "setup" or service["healthcheck"]["test"]
        assert service["cap_drop"] == ["ALL"]
        assert service["image"].startswith("culicast:") or service["user"] not in ("0", "root")
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))


def test_ray_has_no_way_out_no_disk_and_no_other_login(secrets):
    stack = json.loads(compose(secrets, "compose.gpu.yaml").stdout)
    assert stack["services"]["ray-worker"]["image"] == "culicast:cuda"
    for node in (stack["services"][name] for name in ("ray-head", "ray-worker")):
        assert all(stack["networks"][name].get("internal") for name in node["networks"])
        assert "volumes" not in node
        held = set(node["environment"].values())
        known = {name for name, value in read_secrets(secrets).items() if value in held}
        assert known == {"RAY_AUTH_TOKEN", "S3_SECRET_KEY"}


def test_only_the_relay_reaches_seaweedfs(stack):
    services = stack["services"]
    (network,) = services["seaweedfs"]["networks"]
    assert {n for n, each in services.items() if network in each["networks"]} == {"seaweedfs", "s3"}
    assert stack["networks"][network]["internal"]
    assert "-ip.bind=127.0.0.1" in services["seaweedfs"]["command"]


def test_pods_are_unprivileged_and_use_secrets_that_exist(pods, manifests, secrets):
    keys = {"passwords": read_secrets(secrets), "ray": ["auth_token"]}
    assert not any(kind == "Secret" for kind, _ in manifests)
    for pod in (each["spec"] for each in pods.values()):
        assert pod["securityContext"]["runAsNonRoot"]
        for container in (*pod["containers"], *pod.get("initContainers", [])):
            assert container["securityContext"]["capabilities"] == {"drop": ["ALL"]}
            assert "/culicast:" in container["image"]
            for variable in container.get("env", []):
                if re.search("PASSWORD|SECRET|TOKEN|AUTH", variable["name"]):
                    source = variable["valueFrom"]["secretKeyRef"]
                    assert source["key"] in keys[source["name"]]


def test_kuberay_needs_a_token_and_scales_gpus_from_none(manifests, pods):
    ray = manifests["RayCluster", "ray"]["spec"]
    assert (ray["authOptions"], ray["enableInTreeAutoscaling"]) == ({"mode": "token"}, True)
    assert ray["rayVersion"] == version("ray")
    (gpu,) = (group for group in ray["workerGroupSpecs"] if group["groupName"] == "gpu")
    assert gpu["minReplicas"] == 0 < gpu["maxReplicas"]
    assert pods["gpu"]["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] == 1
    assert not any("volumes" in pods[name]["spec"] for name in ("head", "cpu", "gpu"))


def test_only_the_workspace_may_call_anywhere(manifests, pods):
    policies = [each["spec"] for (kind, _), each in manifests.items() if kind == "NetworkPolicy"]
    assert any(not p["podSelector"] and p["policyTypes"] == ["Ingress", "Egress"] for p in policies)
    (unbounded,) = (p for p in policies if any("to" not in rule for rule in p.get("egress", [])))
    wanted = unbounded["podSelector"]["matchLabels"].items()
    free = [name for name, pod in pods.items() if pod["metadata"]["labels"].items() >= wanted]
    assert free == ["workspace"]


def test_each_service_account_has_a_role_on_aws(manifests):
    roles = re.findall(r"^    (\S+) += \[\"", (ROOT / "infra/aws/access.tf").read_text(), re.M)
    assert set(roles) == {name for kind, name in manifests if kind == "ServiceAccount"}
