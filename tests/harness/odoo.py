"""A real Odoo: the fixture's, or a throwaway one that the user names."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.client import Client, User, decode, jsonrpc_body
from harness.network import request

PROJECT = Path(__file__).resolve().parents[2]
LOGINS = ("admin", "agent")


def fixture_command(*arguments: str, port: int | None = None) -> str:
    # The version goes as an argument where it matters: the variable may name one that the fixture lacks.
    environment = {name: value for name, value in os.environ.items() if name != "ODOO_VERSION"}
    environment |= {"ODOO_PORT": str(port)} if port else {}
    command = [str(PROJECT / "tests/odoo/odoo"), *arguments]
    return subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout


def empty_postgres_database() -> str:
    return fixture_command("database").strip()


@dataclass
class Odoo:
    url: str
    database: str
    version: int
    users: dict[str, User]
    port: int | None = None
    """The fixture's port. An Odoo that the user names has none, and is never stopped."""

    @classmethod
    def from_fixture(cls, version: int, port: int, fresh: bool = False) -> "Odoo":
        printed = fixture_command("reset" if fresh else "up", str(version), port=port)
        said = dict(line.removeprefix("ODOO_").lower().partition("=")[::2] for line in printed.splitlines())
        users = {login: User(login, int(said[f"{login}_uid"]), login, said[f"{login}_api_key"]) for login in LOGINS}
        return cls(said["url"], said["db"], version, users, port)

    @classmethod
    def from_environment(cls, version: int, twin: bool = False) -> "Odoo":
        """The twin is a copy of the same database, so it has the same passwords and keys."""
        prefix = "TWIN_" if twin else ""
        url, database = _setting(f"{prefix}URL").rstrip("/"), _setting(f"{prefix}DB")
        users = {}
        for login in LOGINS:
            password, key = _setting(f"{login}_PASSWORD"), _setting(f"{login}_API_KEY")
            answer = request(f"{url}/jsonrpc", jsonrpc_body("common", "login", database, login, key))
            if not (uid := decode("jsonrpc", answer).value):
                raise LookupError(f"{url} refuses TEST_ODOO_{login.upper()}_API_KEY for the login '{login}'")
            users[login] = User(login, uid, password, key)
        return cls(url, database, version, users)

    def client(self, protocol: str = "jsonrpc", login: str = "agent") -> Client:
        """Odoo has no "api" protocol: JSON-RPC stands in, since it binds arguments the same way."""
        return Client(self.url, self.database, self.users[login], "jsonrpc" if protocol == "api" else protocol)

    def call(self, model: str, method: str, /, *args: Any, login: str = "agent", **kwargs: Any) -> Any:
        """execute_kw straight to Odoo. Gives the result, or raises."""
        return self.client(login=login).execute(model, method, *args, **kwargs).value

    def ref(self, external_id: str) -> int:
        module, name = external_id.split(".", 1)
        domain = [["module", "=", module], ["name", "=", name]]
        (entry,) = self.call("ir.model.data", "search_read", domain, ["res_id"], login="admin")
        return int(entry["res_id"])

    def has_model(self, model: str) -> bool:
        return bool(self.call("ir.model", "search_count", [["model", "=", model]], login="admin"))

    def install(self, *modules: str) -> None:
        self.call(
            "ir.module.module",
            "button_immediate_install",
            [self.ref(f"base.module_{name}") for name in modules],
            login="admin",
        )

    def evaluate(self, expression: str) -> Any:
        """Runs Python in a server action, for what Odoo's API cannot do."""
        code = f"action = {{'type': 'ir.actions.act_window_close', 'value': {expression}}}"
        values = {"name": "Test", "state": "code", "model_id": self.ref("base.model_res_users"), "code": code}
        action = self.call("ir.actions.server", "create", values, login="admin")
        try:
            return self.call("ir.actions.server", "run", [action], login="admin")["value"]
        finally:
            self.call("ir.actions.server", "unlink", [action], login="admin")

    @property
    def json_protocol(self) -> str:
        """The newest one that this Odoo speaks."""
        return "json2" if self.version >= 19 else "jsonrpc"

    @property
    def groups_field(self) -> str:
        """The name of a user's groups."""
        return "group_ids" if self.version >= 19 else "groups_id"

    def stop(self) -> None:
        """Kills the process. The data stays."""
        self._control("down")

    def start(self) -> None:
        self._control("up")

    def restart(self) -> None:
        self.stop()
        self.start()

    def _control(self, command: str) -> None:
        if self.port is None:
            raise RuntimeError("only the fixture's Odoo can be stopped: mark the test controls_odoo")
        fixture_command(command, str(self.version), port=self.port)


def _setting(name: str) -> str:
    variable = f"TEST_ODOO_{name.upper()}"
    if variable not in os.environ:
        raise LookupError(f"TEST_ODOO_URL is set, so set {variable} too (see docs/testing.md)")
    return os.environ[variable]
