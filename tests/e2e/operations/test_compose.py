"""The Compose file, the image and the systemd unit, as far as they can be tested with no container engine."""

import json
import os
import re
import shlex
import shutil
import subprocess
from contextlib import ExitStack

import pytest

from harness import Client, binary, free_port, wait_until
from harness.odoo import PROJECT

DOCKERFILE = (PROJECT / "Dockerfile").read_text().replace("\\\n", "")


def instruction(name):
    return re.findall(rf"^{name} (.*)", DOCKERFILE, re.MULTILINE)[0]


def configuration(directory, *options, env_file=None):
    shutil.copy(PROJECT / "docker-compose.yml", directory)
    if env_file is not None:
        (directory / ".env").write_text(env_file)
    compose = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    command, environment = [*compose, *options, "config", "--format", "json"], {"PATH": os.environ["PATH"]}
    return json.loads(subprocess.check_output(command, cwd=directory, env=environment))


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_by_default_compose_runs_two_locked_down_services_before_the_odoo_in_the_env_file(tmp_path, line_end):
    services = configuration(tmp_path, env_file=(PROJECT / ".env.example").read_text().replace("\n", line_end))[
        "services"
    ]
    assert services.keys() == {"firewall", "mcp"}
    assert services["firewall"]["environment"]["FIREWALL_UPSTREAM"] == "https://odoo.example.com"
    assert all(service["read_only"] and service["cap_drop"] == ["ALL"] for service in services.values())
    assert {port["host_ip"] for service in services.values() for port in service["ports"]} == {"127.0.0.1"}
    assert instruction("USER") not in ("0", "root")


@pytest.mark.parametrize(("setting", "others"), [("", []), ("FIREWALL_TRUSTED_PROXIES=10.0.0.5", ["10.0.0.5"])])
def test_the_firewall_trusts_the_mcp_frontend_beside_the_operators_proxies(tmp_path, setting, others):
    services = configuration(tmp_path, env_file=setting)["services"]
    trusted = services["firewall"]["environment"]["FIREWALL_TRUSTED_PROXIES"].split(",")
    assert trusted == [services["mcp"]["networks"]["default"]["ipv4_address"], *others]


def test_in_the_demo_the_firewall_is_the_only_way_to_odoo(tmp_path):
    demo = configuration(tmp_path, "--profile", "demo")
    services = demo["services"]
    assert demo["networks"]["behind"]["internal"]
    for name in ("odoo", "postgres"):
        assert (list(services[name]["networks"]), services[name].get("ports")) == (["behind"], None)
    assert "behind" not in services["mcp"]["networks"]
    assert services["firewall"]["environment"]["FIREWALL_UPSTREAM"] == "http://odoo:8069"
    assert all((PROJECT / os.path.relpath(secret["file"], tmp_path)).is_file() for secret in demo["secrets"].values())


@pytest.mark.since(19)  # It needs no Odoo, so once is enough.
def test_the_images_build_command_makes_the_binaries_that_it_copies():
    command = shlex.split(instruction("RUN"))
    command.remove("--release")
    printed = subprocess.check_output([*command, "--message-format", "json"], cwd=PROJECT)
    built = {os.path.basename(json.loads(line).get("executable") or "") for line in printed.splitlines()} - {""}
    assert built == set(re.findall(r"/source/target/release/(\S+)", DOCKERFILE))


def test_the_entry_commands_serve_and_pass_their_health_checks(tmp_path, odoo, template_store):
    settings = f"FIREWALL_UPSTREAM={odoo.url}\nFIREWALL_DATABASE={odoo.database}\n"
    services = configuration(tmp_path, env_file=settings)["services"]
    (tmp_path / "odoo_key").write_text(odoo.users["admin"].api_key + "\n")
    template_store.copy_to(tmp_path / "template")
    shutil.copy(tmp_path / "template/firewall.db", tmp_path / "odoo-firewall.db")
    outside = {f":{port}": f":{free_port()}" for port in (8008, 8070, 8071)}
    outside |= {"0.0.0.0": "127.0.0.1", "//firewall": "//127.0.0.1", "/run/secrets": str(tmp_path)}

    def native(text):
        return re.sub("|".join(map(re.escape, outside)), lambda found: outside[found[0]], text)

    image = dict(pair.split("=") for pair in instruction("ENV").split())
    image_check = json.loads(instruction("HEALTHCHECK").partition("CMD")[2])
    with ExitStack() as running:
        for service in services.values():
            entry = service["entrypoint"] or json.loads(instruction("ENTRYPOINT"))
            command = [binary(entry[0]), *map(native, service["command"] or json.loads(instruction("CMD")))]
            environment = {name: native(value) for name, value in (image | service["environment"]).items()}
            process = running.enter_context(subprocess.Popen(command, env=environment, cwd=tmp_path))
            running.callback(process.kill)
            check = list(map(native, service["healthcheck"]["test"][1:] if "healthcheck" in service else image_check))
            wait_until(lambda check=check: subprocess.run(check, capture_output=True).returncode == 0, timeout=120)
        client = Client(native("http://firewall:8070"), odoo.database, odoo.users["agent"], "jsonrpc")
        assert client.call("res.partner", "search_count", domain=[]).value > 0
