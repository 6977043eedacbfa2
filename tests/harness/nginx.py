"""A real nginx between the firewall and Odoo, as most sites have."""

import shutil
import socket
import subprocess
from pathlib import Path

from harness.network import free_port, wait_until

SETTINGS = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    scgi_temp_path scgi;
    uwsgi_temp_path uwsgi;
    limit_req_zone $uri zone=each_path:64k rate=1r/m;
    server {{
        listen 127.0.0.1:{port};
        root html;
        location / {{ proxy_pass {upstream}; }}
        location ~ "{paths}" {{ proxy_pass {upstream}; {directives} }}
        location = /missing.html {{}}
        location = /maintenance.html {{}}
        location @maintenance {{ try_files /maintenance.html =500; }}
    }}
}}
"""

TIMEOUT_PAGES = {
    404: "error_page 502 504 /missing.html;",
    405: "error_page 502 504 = @maintenance;",
    502: "error_page 504 =502 /maintenance.html;",
    504: "",
}
"""By the status that a timed-out POST then gets. A named location keeps the method, and a file takes no POST."""


class Nginx:
    def __init__(self, upstream: str, directory: Path) -> None:
        self.upstream, self.directory, self.port = upstream, directory, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._process: subprocess.Popen[bytes] | None = None
        (directory / "html").mkdir(parents=True)
        (directory / "html/maintenance.html").write_text("<h1>Back soon</h1>")

    def start(self, directives: str = "", paths: str = "^/") -> "Nginx":
        """Starts it anew, with these directives for the paths that match."""
        self.stop()
        settings = SETTINGS.format(port=self.port, upstream=self.upstream, paths=paths, directives=directives)
        (self.directory / "nginx.conf").write_text(settings)
        program = shutil.which("nginx") or "/usr/sbin/nginx"
        self._process = subprocess.Popen([program, "-p", str(self.directory), "-c", "nginx.conf", "-e", "error.log"])
        wait_until(self._listens, "nginx listens")
        return self

    def stop(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.wait()

    def _listens(self) -> bool:
        if self._process is None or self._process.poll() is not None:
            raise AssertionError(f"nginx exited:\n{(self.directory / 'error.log').read_text()}")
        socket.create_connection(("127.0.0.1", self.port)).close()
        return True
