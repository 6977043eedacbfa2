"""The built `odoo-firewall`, as a process."""

import json
import os
import shutil
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from harness.client import Client
from harness.network import free_port, request, wait_until
from harness.odoo import PROJECT, Odoo


def binary(name: str) -> Path:
    """TEST_BINARIES names another directory than the debug build's."""
    target = Path(os.environ.get("CARGO_TARGET_DIR", PROJECT / "target"))
    path = Path(os.environ.get("TEST_BINARIES", target / "debug")).resolve() / name
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing: run `cargo build --workspace` first")
    return path


class Firewall:
    """Keeps its policy and log in `directory`, and its store in `directory/store` unless a flag names one.

    Flags are given by name: `threads=1` is `--threads 1`, True is a switch, and a list repeats the flag.
    """

    def __init__(
        self,
        odoo: Odoo,
        directory: Path,
        policy: str | None = None,
        env: Mapping[str, str] | None = None,
        memory_cap: int | None = None,
        **flags: Any,
    ) -> None:
        self.launcher = ["prlimit", f"--as={memory_cap}"] if memory_cap else []
        self.odoo = odoo
        self.directory = directory
        self.policy_file = directory / "policy.toml"
        self.log_file = directory / "firewall.log"
        (directory / "store").mkdir(parents=True, exist_ok=True)
        self.flags: dict[str, Any] = {
            "upstream": odoo.url,
            "database": odoo.database,
            "login": "admin",
            "store": directory / "store/firewall.db",
            "listen": f"127.0.0.1:{free_port()}",
            "admin_listen": f"127.0.0.1:{free_port()}",
            **flags,
        }
        if policy is not None:
            self.policy_file.write_text(policy)
            self.flags["policy"] = self.policy_file
        self.url = f"http://{self.flags['listen']}"
        self.admin_url = f"http://{self.flags['admin_listen']}"
        self.store = str(self.flags["store"])
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("FIREWALL_")}
        key = odoo.users.get(self.flags["login"], odoo.users["admin"]).api_key
        self.env = {**inherited, "FIREWALL_ODOO_KEY": key, **(env or {})}
        self.process: subprocess.Popen[bytes] | None = None

    def start(self, wait: bool = True) -> "Firewall":
        """Also starts it again after `kill` or `stop`, on the same ports and store."""
        command = [*self.launcher, str(binary("odoo-firewall")), "serve", *_arguments(self.flags)]
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(command, env=self.env, cwd=self.directory, stdout=log, stderr=log)
        if wait:
            wait_until(self._is_ready, "the firewall is ready", timeout=180)
        return self

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    @property
    def pid(self) -> int:
        assert self.process is not None, "the firewall has not been started"
        return self.process.pid

    @property
    def log(self) -> str:
        return self.log_file.read_text(errors="replace")

    def kill(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.wait()

    def stop(self) -> int:
        """Sends SIGTERM, and gives the exit status."""
        if self.process is not None:
            self.process.terminate()
        return self.wait(timeout=60)

    def wait(self, timeout: float | None = None) -> int:
        """Gives the exit status, once the process has ended."""
        assert self.process is not None, "the firewall has not been started"
        return self.process.wait(timeout)

    def client(self, protocol: str = "api", login: str = "agent") -> Client:
        return Client(self.url, self.odoo.database, self.odoo.users[login], protocol, basic=self.odoo.version < 19)

    def run(self, *command: object, check: bool = True, stdin: str = "") -> subprocess.CompletedProcess[str]:
        """Runs a command with this firewall's Odoo, policy and store. It need not be serving."""
        shared = ("upstream", "database", "login", "policy", "store")
        settings = {f"FIREWALL_{name.upper()}": str(self.flags[name]) for name in shared if name in self.flags}
        finished = subprocess.run(
            [str(binary("odoo-firewall")), *map(str, command)],
            env=settings | self.env,
            cwd=self.directory,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=280,
        )
        if check and finished.returncode != 0:
            raise AssertionError(f"{command} exited with {finished.returncode}:\n{finished.stdout}{finished.stderr}")
        return finished

    def audit(self, *options: object) -> list[dict[str, Any]]:
        exported = self.run("audit", "export", *options).stdout
        return [json.loads(line) for line in exported.split("\n") if line]

    def _is_ready(self) -> bool:
        if not self.running:
            raise AssertionError(f"the firewall exited:\n{self.log}")
        return request(f"{self.admin_url}/readyz").status == 200


def store_with_schema(odoo: Odoo, directory: Path) -> Path:
    """Reading the schema takes Odoo seconds. A firewall that starts with a copy of this directory is spared them."""
    first = Firewall(odoo, directory, threads=1)
    try:
        first.start().stop()
    finally:
        first.kill()
    return directory / "store"


class TemplateStore:
    """One such store for many firewalls."""

    def __init__(self, odoo: Odoo, new_directory: Callable[[], Path]) -> None:
        self._odoo, self._new_directory = odoo, new_directory
        self._store: Path | None = None

    def copy_to(self, directory: Path) -> None:
        self._store = self._store or store_with_schema(self._odoo, self._new_directory())
        shutil.copytree(self._store, directory)

    def forget_if_outdated(self, started_on_a_copy: Firewall) -> None:
        """Some tests change Odoo's schema."""
        if "reading Odoo's schema" in started_on_a_copy.log:
            self._store = None


def _arguments(flags: Mapping[str, Any]) -> list[str]:
    arguments = []
    for name, given in flags.items():
        flag = "--" + name.replace("_", "-")
        for value in given if isinstance(given, list) else [given]:
            arguments += [flag] if value is True else [flag, str(value)]
    return arguments
