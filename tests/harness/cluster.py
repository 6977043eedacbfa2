"""A PostgreSQL of one's own. The fixture's also holds Odoo's data, cannot be restarted, and does not flush to disk."""

import os
import shutil
import subprocess
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.network import free_port

# PostgreSQL refuses to run as root.
USER = "postgres" if os.geteuid() == 0 else None


class Cluster:
    def __init__(self, directory: Path) -> None:
        self.directory, self.port, password = directory, free_port(), uuid.uuid4().hex
        self.url = f"postgres://firewall:{password}@127.0.0.1:{self.port}/postgres"
        (directory / "password").write_text(password)
        if USER is not None:
            shutil.chown(directory, USER)
            shutil.chown(directory / "password", USER)
        self._run("initdb", "--no-sync", "-E", "UTF8", "-U", "firewall", "-A", "scram-sha-256", "--pwfile", "password")

    def start(self) -> None:
        self._run("pg_ctl", "start", "--wait", "--log", "log", "-o", f"-p {self.port} -h 127.0.0.1 -k ''")

    def stop(self) -> None:
        if (self.directory / "data/postmaster.pid").exists():
            self._run("pg_ctl", "stop", "--wait", "--mode", "fast")

    def _run(self, tool: str, *arguments: str) -> None:
        tools = subprocess.check_output(["pg_config", "--bindir"], text=True).strip()
        environment = {"PGDATA": str(self.directory / "data"), "PATH": os.defpath}
        command = [f"{tools}/{tool}", *arguments]
        subprocess.run(command, user=USER, env=environment, cwd=self.directory, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def own_postgres() -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory(prefix="odoo-firewall-cluster-", dir="/var/tmp") as directory:
        cluster = Cluster(Path(directory))
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.stop()
