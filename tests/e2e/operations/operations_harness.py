"""Steady load, certificates and small servers."""

import http.client
import select
import socket
import ssl
import subprocess
import threading
import time
import uuid
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from harness import request, wait_until

POLICY = '[roles.default]\nread = ["*"]\nwrite = ["res.partner"]\n'
HIDING_POLICY = POLICY + 'hide = ["res.partner.function"]\n'


def fresh_name():
    return f"operations-{uuid.uuid4().hex}"


def read(firewall, protocol="api"):
    return firewall.client(protocol).call("res.partner", "search_read", fields=["name", "function"], limit=1)


def create(firewall, name):
    return firewall.client().call("res.partner", "create", vals_list={"name": name}, headers={"Idempotency-Key": name})


def count_named(odoo, name):
    return odoo.call("res.partner", "search_count", [["name", "=", name]])


def readiness(firewall):
    return request(f"{firewall.admin_url}/readyz")


def metrics(firewall):
    lines = request(f"{firewall.admin_url}/metrics").text.splitlines()
    pairs = (line.removeprefix("odoo_firewall_").rsplit(" ", 1) for line in lines if not line.startswith("#"))
    return {name: float(value) for name, value in pairs}


class Load:
    """Calls `send` from a few threads until the block ends. An exception, such as a cut connection, fails the test."""

    def __init__(self, send, threads=3):
        self.send, self.replies, self.errors = send, [], []
        self.ended = threading.Event()
        self.threads = [threading.Thread(target=self._run) for _ in range(threads)]

    def __enter__(self):
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self.ended.set()
        for thread in self.threads:
            thread.join()
        assert self.errors == []

    def wait_for(self, code):
        """Until one more reply has this refusal's code, or with None, has none."""
        seen = len(self.replies)
        wait_until(lambda: self.errors or any(reply.code == code for reply in self.replies[seen:]), f"{code} comes")

    def _run(self):
        try:
            while not self.ended.wait(0.02):
                self.replies.append(self.send())
        except Exception as error:
            self.errors.append(error)


class Authority:
    def __init__(self, directory):
        directory.mkdir()
        self.directory = directory
        self.certificate, self.key = self._make("authority")

    def issue(self, name, address="127.0.0.1"):
        signed = ["-CA", self.certificate, "-CAkey", self.key, "-addext", "basicConstraints=CA:FALSE"]
        return self._make(name, *signed, "-addext", f"subjectAltName=IP:{address}")

    def connect(self, address):
        context = ssl.create_default_context(cafile=self.certificate)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return http.client.HTTPSConnection(address, context=context, timeout=60)

    def _make(self, name, *options):
        certificate, key = self.directory / f"{name}.pem", self.directory / f"{name}.key"
        new_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", key]
        command = ["openssl", "req", "-x509", *new_key, "-out", certificate, "-subj", f"/CN={name}", *options]
        subprocess.run(command, check=True, capture_output=True)
        return certificate, key


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.seen.append((self.path, self.headers, body))
        status, answer = self.server.answer(self.path, body, self.headers)
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def do_CONNECT(self):
        self.server.seen.append((self.path, self.headers, b""))
        self.close_connection = True
        with socket.create_connection(("127.0.0.1", int(self.path.split(":")[1]))) as far, suppress(OSError):
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {far: self.connection, self.connection: far}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)


@contextmanager
def server(answer, certificate=None):
    """Answers a POST with `answer(path, body, headers)`, tunnels a CONNECT on loopback, and keeps both in `seen`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as started:
        started.answer, started.seen = answer, []
        started.url = f"http{'s' if certificate else ''}://127.0.0.1:{started.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            started.socket = context.wrap_socket(started.socket, server_side=True)
        threading.Thread(target=started.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield started
        finally:
            started.shutdown()


def passing_to(odoo):
    def answer(path, body, headers):
        key = {name: headers[name] for name in ["Authorization"] if name in headers}
        response = request(odoo.url + urlsplit(path).path, body, key)
        return response.status, response.body

    return answer


def until_final(send, retried):
    """Sends again for as long as the refusal's code is one that invites it."""
    deadline = time.monotonic() + 90
    while (reply := send()).code in retried and time.monotonic() < deadline:
        time.sleep(0.1)
    return reply
