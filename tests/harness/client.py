"""One way to call a model's method over each protocol, on Odoo itself or through the firewall."""

import base64
import xmlrpc.client
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from harness.network import Response, request

PROTOCOLS = ("json2", "jsonrpc", "xmlrpc", "xmlrpc1", "api")
XMLRPC_PATHS = {"xmlrpc": "/xmlrpc/2/object", "xmlrpc1": "/xmlrpc/object"}

# Odoo needs these by position on execute_kw: their names differ between versions and models.
BY_POSITION = {
    "create": "vals_list",
    "write": "vals",
    "search": "domain",
    "search_count": "domain",
    "default_get": "fields",
}

Headers = Mapping[str, str] | None


@dataclass(frozen=True)
class User:
    login: str
    uid: int
    password: str
    api_key: str


@dataclass
class Reply(Response):
    result: Any = None
    error: str | None = None
    """The error's message, or None on success."""
    error_name: str | int | None = None
    """The exception's name, or XML-RPC's fault code."""

    @property
    def code(self) -> str | None:
        """Why the firewall refused, such as `field_hidden`."""
        return self.headers.get("Firewall-Error")

    @property
    def value(self) -> Any:
        """The result of a call that must have succeeded."""
        if self.error is not None:
            raise AssertionError(f"the call failed with HTTP {self.status}: {self.error}")
        return self.result

    def __repr__(self) -> str:
        outcome = f"result={self.result!r}" if self.error is None else f"error={self.error!r}"
        return f"Reply({self.status}, {outcome:.2000})"


@dataclass(frozen=True)
class Request:
    url: str
    body: Any
    headers: dict[str, str]


@dataclass(frozen=True)
class Client:
    url: str
    database: str
    user: User
    protocol: str
    basic: bool = False
    """Whether the firewall's own API gets the key by Basic authentication, as Odoo before 19 needs."""

    def with_password(self) -> "Client":
        """JSON-2 takes no password, so the firewall sends this client's calls to `/jsonrpc` on every version."""
        return replace(self, user=replace(self.user, api_key=self.user.password), basic=True)

    def call(self, model: str, method: str, /, ids: Any = None, headers: Headers = None, **named: Any) -> Reply:
        """Arguments go by their names in Odoo 19, on every protocol."""
        return self.send(self.encode(model, method, ids, **named), headers)

    def execute(self, model: str, method: str, /, *args: Any, headers: Headers = None, **kwargs: Any) -> Reply:
        """Arguments go exactly as given to execute_kw. JSON-2 has no such form."""
        return self.send(self._encode_positional(model, method, list(args), kwargs), headers)

    def api(self, path: str, body: Any = None, headers: Headers = None) -> Reply:
        """Any route under /firewall/v1/. The result is the whole JSON answer."""
        url = f"{self.url}/firewall/v1/{path}"
        return decode("json2", request(url, body, {**self._api_headers(), **(headers or {})}))

    def encode(self, model: str, method: str, /, ids: Any = None, **named: Any) -> Request:
        if self.protocol == "json2":
            headers = {"Authorization": f"Bearer {self.user.api_key}", "X-Odoo-Database": self.database}
            body = named if ids is None else {"ids": ids, **named}
            return Request(f"{self.url}/json/2/{model}/{method}", body, headers)
        args = [] if ids is None else [ids]
        if BY_POSITION.get(method) in named:
            args.append(named.pop(BY_POSITION[method]))
        return self._encode_positional(model, method, args, named)

    def send(self, call: Request, headers: Headers = None) -> Reply:
        return decode(self.protocol, request(call.url, call.body, {**call.headers, **(headers or {})}))

    def _encode_positional(self, model: str, method: str, args: list[Any], kwargs: dict[str, Any]) -> Request:
        if self.protocol == "api":
            call = {"model": model, "method": method, "args": args, "kwargs": kwargs}
            return Request(f"{self.url}/firewall/v1/call", call, self._api_headers())
        params = (self.database, self.user.uid, self.user.api_key, model, method, args, kwargs)
        if self.protocol == "jsonrpc":
            return Request(f"{self.url}/jsonrpc", jsonrpc_body("object", "execute_kw", *params), {})
        xml = xmlrpc.client.dumps(params, "execute_kw", allow_none=True)
        return Request(self.url + XMLRPC_PATHS[self.protocol], xml, {"Content-Type": "text/xml"})

    def _api_headers(self) -> dict[str, str]:
        pair = base64.b64encode(f"{self.user.login}:{self.user.api_key}".encode()).decode()
        return {"Authorization": f"Basic {pair}" if self.basic else f"Bearer {self.user.api_key}"}


def jsonrpc_body(service: str, method: str, *args: Any) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": 1, "method": "call", "params": {"service": service, "method": method, "args": args}}


def decode(protocol: str, response: Response) -> Reply:
    """Reads an answer as a client of that protocol would. An answer in any other shape fails the test."""
    reply = Reply(response.status, response.headers, response.body)
    try:
        if protocol in XMLRPC_PATHS:
            _read_xml(reply)
        else:
            _read_json(protocol, reply)
    except Exception as cause:
        raise AssertionError(f"not a {protocol} answer: HTTP {reply.status} {reply.text:.500}") from cause
    return reply


def _read_xml(reply: Reply) -> None:
    try:
        (reply.result,), _ = xmlrpc.client.loads(reply.body)
    except xmlrpc.client.Fault as fault:
        # /xmlrpc puts the message in the code, and /xmlrpc/2 in the string.
        reply.error_name = fault.faultCode
        reply.error = fault.faultString if isinstance(fault.faultCode, int) else _old_style_message(fault)


def _old_style_message(fault: xmlrpc.client.Fault) -> str:
    code = str(fault.faultCode)
    return code.partition("\n\n")[2] if code.startswith("warning -- ") else f"{code}\n{fault.faultString}".strip()


def _read_json(protocol: str, reply: Reply) -> None:
    answer = reply.json()
    if protocol == "jsonrpc":
        failure = answer["error"]["data"] if "error" in answer else None
    else:
        failure = None if reply.status == 200 else answer
    if failure is not None:
        reply.error_name, reply.error = failure["name"], failure["message"]
    else:
        reply.result = answer if protocol == "json2" else answer.get("result")
