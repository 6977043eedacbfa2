"""A PostgreSQL that goes silent, fails over or stands behind PgBouncer, and a disk that fills."""

import resource
import select
import shutil
import socket
import subprocess
import tempfile
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

import pytest

from harness import free_port, request, wait_until
from harness.cluster import USER, own_postgres

POLICY = """
[roles.default]
read = ["res.partner.category"]
write = ["res.partner.category"]
delete = ["res.partner.category"]
approve = ["*.unlink"]
"""
TAG = "res.partner.category"


class TcpRelay(ThreadingTCPServer):
    """Stands for a database's address. A new connection goes to `target`, and an open one stays where it is."""

    daemon_threads = True

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), Forwarder)
        self.target = urlsplit(url).port
        self.url = at_port(url, self.server_address[1]) + "?sslmode=disable"
        self.dead_port = None
        self.trigger = None
        """The next connection whose client sends these bytes goes silent."""
        self.silenced, self.closed = threading.Event(), threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def server_close(self):
        self.closed.set()
        self.shutdown()
        super().server_close()


class Forwarder(BaseRequestHandler):
    def handle(self):
        relay, port = self.server, self.server.target
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as far:
            other = {far: self.request, self.request: far}
            for end in other:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                trigger = relay.trigger
                is_triggered = ready is not far and trigger is not None and trigger in data
                if is_triggered:
                    relay.trigger = None
                    relay.silenced.set()
                if is_triggered or port == relay.dead_port:
                    relay.closed.wait()
                    return
                other[ready].sendall(data)


def at_port(url, port):
    parts = urlsplit(url)
    return parts._replace(netloc=f"{parts.username}:{parts.password}@127.0.0.1:{port}", query="").geturl()


def psql(url, *statements):
    command = ["psql", url, "-XAt", "-v", "ON_ERROR_STOP=1", *(f"--command={each}" for each in statements)]
    return subprocess.check_output(command, text=True, timeout=60).strip()


def on_postgres(start_firewall, url):
    start_firewall(serve=False).run("store", "move", "--to", url)
    return start_firewall(POLICY, store=url)


def create(firewall, name):
    return firewall.client().call(TAG, "create", vals_list={"name": name}, headers={"Idempotency-Key": name})


def readiness(firewall):
    return request(f"{firewall.admin_url}/readyz")


def with_token(firewall, login):
    user = firewall.odoo.users[login]
    firewall.env["FIREWALL_CLIENT_KEY"] = user.api_key
    token = firewall.run("token", "create", login).stdout.strip()
    return replace(firewall.client(), user=replace(user, api_key=token))


def assert_each_record_is_audited_once(firewall, prefix):
    wait_until(lambda: firewall.audit("--outcome", "pending") == [], "each write has its outcome")
    recorded = [entry["ids"][0] for entry in firewall.audit("--outcome", "committed")]
    assert sorted(recorded) == sorted(firewall.odoo.call(TAG, "search", [["name", "like", prefix]]))
    firewall.run("audit", "verify")


def test_a_connection_that_goes_silent_in_a_token_query_holds_up_no_other_login(start_firewall, postgres_url):
    with TcpRelay(postgres_url) as relay, ThreadPoolExecutor() as pool:
        firewall = on_postgres(start_firewall, relay.url)
        unlucky, other = with_token(firewall, "agent"), with_token(firewall, "admin")
        for client in (unlucky, other):
            assert client.api("me").value

        # A prepared statement's text is sent only once on each connection, so these are made anew.
        others = "datname = current_database() AND pid <> pg_backend_pid()"
        psql(postgres_url, f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {others}")
        time.sleep(1.1)
        relay.trigger = b"FROM tokens"
        stuck = pool.submit(unlucky.api, "me")
        assert relay.silenced.wait(30)

        for _ in range(3):
            assert other.api("me").value["login"] == "admin"
            time.sleep(0.5)
        assert not stuck.done()
        assert stuck.result(timeout=15).code == "audit_unavailable"
        assert unlucky.api("me").value["login"] == "agent"


@pytest.fixture
def primary_and_standby():
    with own_postgres() as primary, own_postgres() as standby:
        standby.stop()
        shutil.rmtree(standby.directory / "data")
        standby._run("pg_basebackup", "-D", "data", "-R", "--no-sync", "--checkpoint=fast", "-d", primary.url)
        standby.start()
        psql(primary.url, "ALTER SYSTEM SET synchronous_standby_names = '*'", "SELECT pg_reload_conf()")
        wait_until(lambda: psql(primary.url, "SELECT sync_state FROM pg_stat_replication") == "sync")
        yield primary.url, at_port(primary.url, standby.port)


@pytest.mark.parametrize(("old_primary", "cause"), [("read-only", "read-only"), ("silent", "did not answer")])
def test_writes_work_again_within_ten_seconds_of_a_failover(start_firewall, primary_and_standby, old_primary, cause):
    primary, standby = primary_and_standby
    prefix, codes, ended = uuid.uuid4().hex, [], threading.Event()

    def keep_writing():
        while not ended.wait(0.1) and len(codes) < 600:
            codes.append(create(firewall, f"{prefix} {len(codes)}").code)

    with TcpRelay(primary) as relay, ThreadPoolExecutor() as pool, ExitStack() as stack:
        stack.callback(ended.set)
        firewall = on_postgres(start_firewall, relay.url)
        token = with_token(firewall, "agent")
        assert token.api("me").value
        writing = pool.submit(keep_writing)
        wait_until(lambda: codes, "a write is done")

        if old_primary == "silent":
            relay.dead_port = relay.target
        else:
            psql(primary, "ALTER SYSTEM SET default_transaction_read_only = on", "SELECT pg_reload_conf()")
        wait_until(lambda: (found := readiness(firewall)).status == 503 and cause in found.text, "it is not ready", 10)
        assert firewall.client().call(TAG, "search_count", domain=[]).value

        assert psql(standby, "SELECT pg_promote()") == "t"
        relay.target, failed_over = urlsplit(standby).port, time.monotonic()
        wait_until(lambda: readiness(firewall).status == 200, "it is ready")
        assert time.monotonic() - failed_over < 10
        assert create(firewall, f"{prefix} afterwards").value
        ended.set()
        writing.result()
        assert set(codes) <= {None, "audit_unavailable"}
        assert_each_record_is_audited_once(firewall, prefix)

        # The old primary never learns of this, so no lookup may be left on it.
        firewall.run("token", "revoke", firewall.run("token", "list").stdout.splitlines()[1].split()[0])
        assert "revoked" in token.api("me").error


def test_a_full_disk_shows_in_readiness_before_any_write_and_until_there_is_room(start_firewall):
    firewall = start_firewall(POLICY)
    _, most = resource.prlimit(firewall.pid, resource.RLIMIT_FSIZE)
    # The limit holds for the log too, which is smaller.
    resource.prlimit(firewall.pid, resource.RLIMIT_FSIZE, (Path(firewall.store + "-wal").stat().st_size, most))
    wait_until(lambda: readiness(firewall).status == 503, "it is not ready", 10)
    assert "disk" in readiness(firewall).text

    room_for_less_than_a_write = Path(firewall.store + "-wal").stat().st_size + 20_000
    resource.prlimit(firewall.pid, resource.RLIMIT_FSIZE, (room_for_less_than_a_write, most))
    time.sleep(0.6)
    assert readiness(firewall).status == 503
    assert create(firewall, uuid.uuid4().hex).code == "audit_unavailable"

    resource.prlimit(firewall.pid, resource.RLIMIT_FSIZE, (most, most))
    wait_until(lambda: readiness(firewall).status == 200, "it is ready", 10)
    assert create(firewall, uuid.uuid4().hex).value


@contextmanager
def pgbouncer(url, **settings):
    """Has PgBouncer's default settings, apart from these. Gives the URL of the database through it."""
    parts, port = urlsplit(url), free_port()
    with tempfile.TemporaryDirectory(prefix="odoo-firewall-pgbouncer-", dir="/var/tmp") as name:
        directory = Path(name)
        (directory / "users").write_text(f'"{parts.username}" "{parts.password}"\n')
        own = {"listen_addr": "127.0.0.1", "listen_port": port, "unix_socket_dir": "", "auth_file": "users"}
        lines = ["[databases]", f"* = host=127.0.0.1 port={parts.port}", "[pgbouncer]"]
        lines += [f"{name} = {value}" for name, value in (own | settings).items()]
        (directory / "pgbouncer.ini").write_text("\n".join(lines) + "\n")
        if USER is not None:
            shutil.chown(directory, USER)
        program = shutil.which("pgbouncer") or "/usr/sbin/pgbouncer"
        with subprocess.Popen([program, "--quiet", "pgbouncer.ini"], user=USER, cwd=directory) as process:
            try:
                wait_until(lambda: socket.create_connection(("127.0.0.1", port)).close() is None, "PgBouncer listens")
                yield at_port(url, port)
            finally:
                process.kill()


@pytest.mark.parametrize(
    "settings",
    [{"pool_mode": "session"}, {"pool_mode": "transaction", "default_pool_size": 3, "server_round_robin": 1}],
    ids=["session", "transaction"],
)
def test_two_replicas_work_behind_pgbouncer(start_firewall, postgres_url, settings, tmp_path):
    with pgbouncer(postgres_url, **settings) as url, ThreadPoolExecutor(6) as pool:
        replicas = [on_postgres(start_firewall, url), start_firewall(POLICY, store=url)]
        first, prefix = replicas[0], uuid.uuid4().hex
        made = list(pool.map(lambda number: create(replicas[number % 2], f"{prefix} {number}").value, range(24)))
        assert create(replicas[1], f"{prefix} 0").value == made[0]
        assert_each_record_is_audited_once(first, prefix)

        client = with_token(first, "agent")
        assert client.call(TAG, "unlink", made[0]).code == "approval_required"
        (held,) = first.audit("--outcome", "held")
        first.run("approvals", "approve", held["approval"])
        assert client.call(TAG, "unlink", made[0]).value
        first.run("store", "backup", tmp_path / "backup.db")
        first.run("audit", "prune", "--before", "0s")
        assert [readiness(replica).status for replica in replicas] == [200, 200]
        assert not [replica.log for replica in replicas if '"ERROR"' in replica.log]
        assert [psql(url, "SHOW enable_seqscan") for _ in range(3)] == ["on"] * 3


@pytest.mark.parametrize(
    ("mode", "query", "advice"),
    [("statement", "", "set pool_mode = transaction"), ("session", "?options[search_path]=a", "ALTER ROLE")],
)
def test_a_pgbouncer_that_cannot_work_is_named_with_what_to_set(start_firewall, postgres_url, mode, query, advice):
    with pgbouncer(postgres_url, pool_mode=mode) as url:
        firewall = start_firewall(POLICY, store=url + query, wait=False)
        assert firewall.wait(timeout=60) == 1
    assert "PgBouncer" in firewall.log
    assert advice in firewall.log
