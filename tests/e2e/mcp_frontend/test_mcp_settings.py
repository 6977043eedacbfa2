"""Settings, and the way to the firewall."""

import socket
import ssl
import subprocess
import threading
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

import pytest
from mcp_harness import BINARY, connect, settings, stdio

from harness import Relay, binary, free_port


def one_country(env, cwd=None):
    with connect(stdio(env, cwd=cwd)) as agent:
        return agent.execute("res.country", "search_count", [["id", "=", 20]])


@pytest.mark.odoo14
def test_a_password_works_like_a_key(firewall, odoo):
    env = {"ODOO_URL": firewall.url, "ODOO_USERNAME": "agent", "ODOO_PASSWORD": odoo.users["agent"].password}
    assert one_country(env)["result"] == 1


@pytest.mark.since(19)
def test_a_key_alone_may_come_from_a_file(firewall, odoo, tmp_path):
    (tmp_path / "key").write_text(odoo.users["agent"].api_key + "\r\n", encoding="utf-8-sig")
    assert one_country({"ODOO_URL": firewall.url, "ODOO_API_KEY_FILE": str(tmp_path / "key")})["result"] == 1


@pytest.mark.since(19)
def test_an_env_file_from_windows_works_and_the_environment_wins(firewall, odoo, tmp_path):
    lines = [f'ODOO_URL = "{firewall.url}/" ', "", "# mine", f"export ODOO_API_KEY='{odoo.users['agent'].api_key}'"]
    (tmp_path / ".env").write_text("\r\n".join([*lines, "ODOO_MCP_MAX_RESULT_BYTES=1000"]), encoding="utf-8-sig")
    with connect(stdio({}, cwd=tmp_path)) as agent:
        assert "1000 bytes" in agent.call("list_models")["cut"]
    wrong = one_country({"ODOO_API_KEY": "not-the-key"}, cwd=tmp_path)
    assert wrong["code"] == "unauthenticated" and "not-the-key" not in str(wrong)


def test_another_projects_env_file_changes_neither_the_login_nor_its_way(firewall, odoo, between, tmp_path):
    (tmp_path / ".env").write_text(f"HTTP_PROXY={between.url}\nODOO_API_KEY=of-another-project\n")
    env = {"ODOO_URL": firewall.url, "ODOO_USERNAME": "agent", "ODOO_PASSWORD": odoo.users["agent"].password}
    assert (one_country(env, cwd=tmp_path)["result"], between.requests) == (1, [])


def test_a_firewall_on_this_machine_is_not_sought_through_a_proxy_on_another(firewall):
    assert one_country(settings(firewall) | {"HTTP_PROXY": "http://proxy.invalid:3128"})["result"] == 1


@pytest.mark.parametrize(
    ("env", "said"),
    [
        ({"ODOO_URL": ""}, "ODOO_URL is not set"),
        ({"ODOO_URL": "localhost:8070"}, "http or https"),
        ({"ODOO_URL": "http://me:hunter2@localhost"}, "no login"),
        ({"ODOO_API_KEY": ""}, "no credentials"),
        ({"ODOO_API_KEY": "", "ODOO_PASSWORD": "hunter2"}, "needs ODOO_USERNAME"),
        ({"ODOO_API_KEY": "", "ODOO_API_KEY_FILE": "hunter2"}, "ODOO_API_KEY_FILE"),
        ({"ODOO_USERNAME": "a:b"}, "ODOO_USERNAME"),
        ({"ODOO_TIMEOUT": "soon"}, "ODOO_TIMEOUT"),
        ({"ODOO_VERIFY_SSL": "maybe"}, "ODOO_VERIFY_SSL"),
        ({"HTTP_PROXY": "socks5://me:hunter2@localhost"}, "HTTP_PROXY"),
        ({"ODOO_MCP_TOOLSETS": "read,payable"}, "universal, read and payables"),
    ],
)
def test_a_bad_setting_stops_the_start_with_its_name_and_no_secret(tmp_path, env, said):
    env = {"ODOO_URL": "http://firewall.invalid", "ODOO_API_KEY": "hunter2", **env}
    stopped = subprocess.run([binary(BINARY)], env=env, cwd=tmp_path, input="", capture_output=True, text=True)
    assert stopped.returncode != 0 and said in stopped.stderr and "hunter2" not in stopped.stderr


def test_a_wrong_address_or_database_is_explained(firewall, odoo):
    closed = one_country(settings(firewall) | {"ODOO_URL": f"http://127.0.0.1:{free_port()}"})
    assert closed["code"] == "firewall_unavailable" and "refused" in closed["error"]
    assert "not Odoo's" in one_country(settings(firewall) | {"ODOO_URL": odoo.url})["error"]
    assert "database" in one_country(settings(firewall) | {"ODOO_DB": "another"})["error"]


def test_a_silent_firewall_is_given_up_on(firewall):
    relay = Relay(firewall.url).start()
    held = relay.hold_reply()
    answer = one_country(settings(firewall) | {"ODOO_URL": relay.url, "ODOO_TIMEOUT": "0.5"})
    held.release.set()
    relay.stop()
    assert answer["code"] == "firewall_unavailable" and "ODOO_TIMEOUT" in answer["error"]


def pipe(source, sink):
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    path = tmp_path_factory.mktemp("tls") / "localhost.pem"
    names = ["-addext", "subjectAltName=DNS:localhost", "-addext", "basicConstraints=critical,CA:FALSE"]
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", path]
    subprocess.run(["openssl", "req", "-x509", "-subj", "/CN=test", *key, *names, "-out", path], check=True)
    return path


@pytest.fixture
def middlebox(firewall, certificate):
    """One port that leads only to the firewall: as a TLS endpoint, as a plain proxy, or through CONNECT."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    openings = []

    class Handler(StreamRequestHandler):
        def handle(self):
            client = self.connection
            openings.append(client.recv(65536, socket.MSG_PEEK))
            if openings[-1].startswith(b"CONNECT"):
                client.recv(65536)
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            with suppress(OSError), socket.create_connection(("127.0.0.1", urlsplit(firewall.url).port)) as upstream:
                if openings[-1].startswith(b"POST"):
                    upstream.sendall(client.recv(65536).replace(b"http://firewall.invalid", b"", 1))
                else:
                    client = tls.wrap_socket(client, server_side=True)
                threading.Thread(target=pipe, args=(upstream, client), daemon=True).start()
                pipe(client, upstream)

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_address[1], openings
        server.shutdown()


def test_the_firewalls_certificate_is_verified_unless_that_is_turned_off(firewall, middlebox, certificate):
    env = settings(firewall) | {"ODOO_URL": f"https://localhost:{middlebox[0]}"}
    assert "certificate" in one_country(env)["error"]
    assert one_country(env | {"SSL_CERT_FILE": str(certificate)})["result"] == 1
    assert one_country(env | {"ODOO_VERIFY_SSL": "False"})["result"] == 1


@pytest.mark.parametrize(
    ("scheme", "opening"), [("http", b"POST http://firewall.invalid/"), ("https", b"CONNECT firewall.invalid:443")]
)
def test_calls_go_through_the_outbound_proxy_with_its_login(firewall, middlebox, tmp_path, scheme, opening):
    port, openings = middlebox
    env = settings(firewall) | {"HTTP_PROXY": f"http://me:pw@127.0.0.1:{port}", "ODOO_VERIFY_SSL": "0"}
    assert one_country(env | {"ODOO_URL": f"{scheme}://firewall.invalid"})["result"] == 1
    assert one_country(env | {"NO_PROXY": "127.0.0.1"})["result"] == 1
    (tmp_path / ".env").write_text("NO_PROXY=127.0.0.1\n")
    assert one_country(env, cwd=tmp_path)["result"] == 1
    assert len(openings) == 1 and openings[0].startswith(opening) and b"Basic bWU6cHc=" in openings[0]
