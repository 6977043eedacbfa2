"""The console, as an approver who has signed in."""

import re
from urllib.parse import urlencode

from harness import Firewall, request

CONSOLE = '[console]\napprovers = ["admin"]\n'


class Viewer:
    def __init__(self, firewall: Firewall) -> None:
        self.url = firewall.admin_url
        form = urlencode({"login": "admin", "password": firewall.odoo.users["admin"].api_key})
        self.headers = {"Cookie": request(f"{self.url}/login", form).headers["Set-Cookie"].split(";")[0]}
        self.token = re.findall(r'name="token" value="(\w+)"', self.page("/policy", "roles"))[0]

    def page(self, path: str, showing: str, **posted: str) -> str:
        reply = request(self.url + path, urlencode(posted | {"token": self.token}) if posted else None, self.headers)
        assert reply.status == 200 and showing in reply.text, (path, reply.status, showing)
        return reply.text
