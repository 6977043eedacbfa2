"""Large and odd calls over each protocol, beside a tenth of their size"""

import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from bench.bench import CONTACTS, Bench
from bench.growth import growth, processes, steepest
from bench.report import Row
from bench.samples import CHARACTERS, INDUSTRY, POLICY, RECORDS, Samples, any_of, text
from harness import Client, Firewall, request
from harness.client import Request

ORDER = 80
DEPTH = 30
ROLES = {
    "filtered": f'filters."{INDUSTRY}" = [["active", "=", true]]',
    "audited": "audit_reads = true",
    "watched": "watch = true",
}


@dataclass(frozen=True)
class WebSession(Client):
    cookie: str = ""

    def _encode_positional(self, model: str, method: str, args: list[Any], kwargs: dict[str, Any]) -> Request:
        call = {"model": model, "method": method, "args": args, "kwargs": kwargs}
        return Request(f"{self.url}/web/dataset/call_kw", {"id": 1, "params": call}, {"Cookie": self.cookie})


class Calls(Samples):
    """Each makes one call of a given size, and checks the answer."""

    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self.contacts = bench.contacts

    def by_id(self, client: Client, count: int) -> None:
        assert len(client.call(INDUSTRY, "read", self.ids[:count], fields=["name", "write_uid"]).value) == count

    def all_fields(self, client: Client, count: int) -> None:
        rows = client.call("res.partner", "read", self.contacts[:count]).value
        assert len(rows) == count and len(rows[0]) > 100 and "email" not in rows[0]

    def nested(self, client: Client, count: int) -> None:
        shape: dict[str, Any] = {"country_id": {"fields": {"currency_id": {"fields": {"name": {}}}}}, "email": {}}
        rows = client.call("res.partner", "web_read", self.contacts[:count], specification=shape).value
        assert [row["country_id"]["currency_id"]["name"] for row in rows] == ["EUR"] * count

    def groups(self, client: Client, count: int) -> None:
        grouping: dict[str, Any] = {"groupby": ["commercial_partner_id"], "aggregates": ["__count"]}
        domain = [["id", "in", self.contacts[:count]]]
        assert len(client.call("res.partner", "formatted_read_group", domain=domain, **grouping).value) == count

    def labels(self, client: Client, count: int) -> None:
        assert len(client.call("res.partner", "name_search", name="Customer", limit=count).value) == count

    def export(self, client: Client, count: int) -> None:
        exported = client.call("res.partner", "export_data", self.contacts[:count], fields_to_export=["city", ".id"])
        assert len(exported.value["datas"]) == count

    def plain_text(self, client: Client, size: int) -> None:
        assert client.call(INDUSTRY, "read", self.texts[size][:1], fields=["name"]).value[0]["name"] == text(size)

    def clean_text(self, client: Client, size: int) -> None:
        [row] = client.call(INDUSTRY, "read", self.texts[size][1:2], fields=["full_name"]).value
        assert row["full_name"] == text(size)

    def scrubbed_text(self, client: Client, size: int) -> None:
        [row] = client.call(INDUSTRY, "read", self.texts[size][2:], fields=["full_name"]).value
        assert "@" not in row["full_name"] and row["full_name"].count("[redacted]") == size // 25

    def conditions(self, client: Client, count: int) -> None:
        assert client.call(INDUSTRY, "search_count", domain=any_of(count, self.ids)).value == count

    def deep(self, client: Client, levels: int) -> None:
        domain: list[Any] = [["name", "=", "nobody"]]
        for _ in range(levels):
            domain = [["parent_id", "any", domain]]
        assert client.call("res.partner", "search_count", domain=domain).value == 0

    def refused(self, client: Client, count: int) -> None:
        domain = [*any_of(count, self.ids), ["email", "=", "x"]]
        assert client.call("res.partner", "search_count", domain=domain).code == "field_hidden"

    def misspelt(self, client: Client, size: int) -> None:
        assert client.call("res.partner", "search_count", domain=[["n" * size, "=", 1]]).code == "bad_request"

    def write(self, client: Client, count: int) -> None:
        assert client.call(INDUSTRY, "write", self.ids[:count], vals={"active": True}).value is True

    def write_text(self, client: Client, size: int) -> None:
        assert client.call(INDUSTRY, "write", self.texts[size][:1], vals={"name": text(size)}).value is True

    def create_and_delete(self, client: Client, count: int) -> None:
        values, key = [{"name": f"Brève {number}"} for number in range(count)], {"Idempotency-Key": str(uuid.uuid4())}
        created, again = (client.call(INDUSTRY, "create", vals_list=values, headers=key).value for _ in range(2))
        assert created == again and len(created) == count
        assert client.call(INDUSTRY, "unlink", created).value is True

    def commands(self, client: Client, count: int) -> None:
        lines = [[1, contact, {"city": "Namur"}] for contact in self.contacts[:count]]
        call = {"model": "res.partner", "method": "write", "args": [self.contacts[-1:], {"child_ids": lines}]}
        assert "preview" in client.api("call", call | {"preview": True}).value

    def batch(self, client: Client, count: int, atomic: bool = True) -> None:
        steps = [
            {"model": INDUSTRY, "method": "write", "args": [[each], {"active": True}]} for each in self.ids[:count]
        ]
        assert client.api("batch", {"operations": steps, "atomic": atomic}).value["results"] == [True] * count

    def step_by_step(self, client: Client, count: int) -> None:
        self.batch(client, count, atomic=False)


Call = Callable[[Calls, Client, int], None]
PROTOCOLS = ("JSON-2", "JSON-RPC", "XML-RPC", "own API", "web session")
# After decoding, all protocols take one path. So where Odoo is slow, only the two decoders take turns.
DECODERS = ("JSON-2", "XML-RPC")
CASES: list[tuple[str, int, tuple[str, ...], list[Call]]] = [
    ("Read {:,} records by id", RECORDS, (*PROTOCOLS, *ROLES), [Calls.by_id]),
    ("Read all fields of {:,} contacts", 100, DECODERS, [Calls.all_fields]),
    (
        "Read {:,} contacts in other shapes",
        CONTACTS,
        DECODERS,
        [Calls.nested, Calls.groups, Calls.labels, Calls.export],
    ),
    ("Read {:,} characters, not ASCII", CHARACTERS, PROTOCOLS, [Calls.plain_text]),
    ("Scrub {:,} characters", CHARACTERS, DECODERS, [Calls.clean_text, Calls.scrubbed_text]),
    ("Search with {:,} conditions", 2000, (*PROTOCOLS, *ROLES), [Calls.conditions]),
    ("Search {} levels deep", DEPTH, DECODERS, [Calls.deep]),
    ("Refuse {:,} conditions, or a name that long", RECORDS, PROTOCOLS, [Calls.refused, Calls.misspelt]),
    ("Write to {:,} records", RECORDS, (*DECODERS, "filtered"), [Calls.write]),
    ("Write {:,} characters, not ASCII", CHARACTERS, PROTOCOLS, [Calls.write_text]),
    ("Create {:,} records with a key, replay, delete", 2000, DECODERS, [Calls.create_and_delete]),
    ("{:,} steps in one request", 1000, ("own API",), [Calls.commands, Calls.batch]),
    ("{} steps in a batch that is not atomic", 100, ("own API",), [Calls.step_by_step]),
]


def measure(bench: Bench) -> Iterator[Row]:
    calls = Calls(bench)
    policy = POLICY + "".join(f"{POLICY.replace('default', name)}{rule}\n" for name, rule in ROLES.items())
    with bench.firewall() as firewall:
        firewall.run("install")
    with bench.firewall(policy, env={"FIREWALL_CLIENT_KEY": bench.odoo.users["admin"].api_key}) as firewall:
        clients, meter = all_clients(firewall), processes(firewall.pid)
        for what, size, ways, kinds in CASES:
            figures = {
                f"{kind.__name__.replace('_', ' ')}, {way}" if len(kinds) > 1 else way: growth(
                    bench, meter, partial(kind, calls, clients[way]), size
                )
                for kind in kinds
                for way in ways
            }
            yield steepest(what.format(size), figures)
        firewall.run("uninstall")


def all_clients(firewall: Firewall) -> dict[str, Client]:
    """One for each protocol, and one with a token for each role."""
    json2, jsonrpc, xmlrpc, api = (firewall.client(name, "admin") for name in ("json2", "jsonrpc", "xmlrpc", "api"))
    login = {"db": api.database, "login": "admin", "password": api.user.password}
    cookie = request(f"{api.url}/web/session/authenticate", {"params": login}).headers["Set-Cookie"].split(";")[0]
    session = WebSession(api.url, api.database, api.user, "jsonrpc", cookie=cookie)
    clients = dict(zip(PROTOCOLS, (json2, jsonrpc, xmlrpc, api, session), strict=True))
    for role in ROLES:
        token = firewall.run("token", "create", "admin", "--role", role).stdout.strip()
        clients[role] = replace(json2, user=replace(api.user, api_key=token))
    return clients
