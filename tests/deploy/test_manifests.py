"""What can be checked of the container, Kubernetes and systemd files without running them."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from cfstream.config import load_config
from tests.support.needs import ROOT, program

DEPLOY = ROOT / "deploy"
DOCKERFILE = (DEPLOY / "Dockerfile").read_text("utf-8")


def read(path):
    return yaml.safe_load((DEPLOY / path).read_text("utf-8"))


@pytest.fixture(scope="module")
def services():
    """As Compose itself understands the file, which needs no engine."""
    docker = shutil.which("docker")
    plugin = (
        docker
        and not subprocess.run([docker, "compose", "version"], capture_output=True).returncode
    )
    compose = [docker, "compose"] if plugin else [program("docker-compose")]
    command = [*compose, "-f", DEPLOY / "compose" / "compose.yaml", "config", "--format", "json"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["services"]


def mounted(service, target):
    """The file on the host that a container sees at this path."""
    for volume in service["volumes"]:
        if volume["type"] == "bind" and Path(target).is_relative_to(volume["target"]):
            return Path(volume["source"]) / Path(target).relative_to(volume["target"])
    raise AssertionError(f"nothing is mounted at {target}")


def test_compose_publishes_ports_on_loopback_only(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert len(ports) == 5
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}


def test_compose_services_find_their_files(services):
    for name in ("prometheus", "alertmanager"):
        flag = services[name]["command"][0]
        assert mounted(services[name], flag.removeprefix("--config.file=")).is_file()
    grafana = services["grafana"]
    provider = mounted(grafana, "/etc/grafana/provisioning/dashboards/cfstream.yml")
    assert (
        mounted(grafana, read(provider)["providers"][0]["options"]["path"]) / "monitor.json"
    ).is_file()
    home = grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    assert mounted(grafana, home).is_file()


def test_compose_services_find_each_other(services):
    command = json.loads(re.search(r"^CMD (.*)", DOCKERFILE, re.M)[1])
    config = load_config(mounted(services["cfstream"], command[-1]))
    kafka = config.sources[0]
    assert (
        f"://{kafka.bootstrap_servers},"
        in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    )
    assert " ".join(kafka.topics) in services["topics"]["command"][0]
    assert str(config.state.directory) in [
        each["target"] for each in services["cfstream"]["volumes"]
    ]
    prometheus = read("prometheus/prometheus.yml")
    addresses = [
        f"cfstream:{config.server.address()[1]}",
        *prometheus["scrape_configs"][0]["static_configs"][0]["targets"],
        *prometheus["alerting"]["alertmanagers"][0]["static_configs"][0]["targets"],
        read("grafana/provisioning/datasources/prometheus.yml")["datasources"][0]["url"],
    ]
    for address in addresses:
        host, port = address.removeprefix("http://").split(":")
        assert int(port) == services[host]["ports"][0]["target"]


def test_the_image_copies_what_exists_and_does_not_run_as_root():
    admitted = re.findall(r"^!(.*)", (DEPLOY / "Dockerfile.dockerignore").read_text("utf-8"), re.M)
    copies = re.findall(r"^COPY (?!--from)(.*) \S+$", DOCKERFILE, re.M)
    assert " ".join(copies).split() == admitted
    assert all((ROOT / name).exists() for name in admitted)
    pod = read("kubernetes/stateful-set.yaml")["spec"]["template"]["spec"]
    user = int(re.findall(r"^USER (\d+)", DOCKERFILE, re.M)[-1])
    assert user == pod["securityContext"]["runAsUser"] != 0


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("name", read("kubernetes/kustomization.yaml")["resources"])
def test_the_kubernetes_manifests_fit_the_api_schema(name):
    manifest = read(f"kubernetes/{name}")
    version = kubernetes_validate.utils.latest_version()
    kubernetes_validate.validate(manifest, version, strict=True)
    manifest["spec"]["misspelt"] = 1
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(manifest, version, strict=True)


def test_the_pod_provides_what_its_config_needs(monkeypatch):
    (container,) = read("kubernetes/stateful-set.yaml")["spec"]["template"]["spec"]["containers"]
    monkeypatch.setenv(container["env"][0]["name"], "a-token")
    config = load_config(DEPLOY / "kubernetes" / "cfstream.toml")
    mounts = {mount["name"]: Path(mount["mountPath"]) for mount in container["volumeMounts"]}
    assert config.server.token() == "a-token"
    assert config.server.address() == ("0.0.0.0", container["ports"][0]["containerPort"])
    assert config.state.directory.is_relative_to(mounts["state"])
    assert Path(container["args"][-1]) == mounts["config"] / "cfstream.toml"


def test_systemd_accepts_the_unit_and_lets_its_config_write_the_state(tmp_path):
    text = (DEPLOY / "systemd" / "cfstream.service").read_text("utf-8")
    unit = tmp_path / "cfstream.service"
    # The verifier insists that the program exists.
    unit.write_text(text.replace("/opt/cfstream/bin/cfstream", sys.executable), "utf-8")
    done = subprocess.run(
        [program("systemd-analyze"), "verify", unit], capture_output=True, text=True
    )
    assert (done.returncode, "cfstream" in done.stderr) == (0, False), done.stderr
    state = Path("/var/lib", re.search(r"^StateDirectory=(.*)", text, re.M)[1])
    assert load_config(DEPLOY / "systemd" / "cfstream.toml").state.directory == state
