"""Makes a real Odoo 19 look like saas~19.x or 20.0, which no test can run.

It imitates what Odoo's source says has changed. It adds no new model, and no new business logic.
"""

import base64
import hashlib
import json
import re
import xmlrpc.client
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from harness.network import request
from harness.odoo import Odoo
from harness.relay import Fault, Relay, Seen

Version = tuple[int, int]
Answer = tuple[int, str, bytes]

# By the version that brought the change: the model or field in 19, and its new name, or None if it is gone.
MODELS: dict[Version, dict[str, str | None]] = {
    (19, 2): {"res.bank": None},
    (19, 4): {"ir.model.access": "ir.access", "ir.rule": None},
}
FIELDS: dict[Version, dict[str, str | None]] = {
    (19, 2): {
        "res.partner.bank.acc_number": "account_number",
        "res.partner.bank.sanitized_acc_number": "sanitized_account_number",
        "res.partner.bank.acc_holder_name": "holder_name",
        "res.partner.bank.acc_type": "account_type",
    },
    # `raw` now travels in base64, as `datas` did.
    (19, 3): {"ir.attachment.raw": None, "ir.attachment.datas": "raw"},
    (20, 0): {
        "purchase.order.line.product_uom_id": "uom_id",
        "res.partner.company_registry": None,
        "hr.bank.account.allocation.wizard.line.acc_number": "account_number",
        "hr.employee.contract_wage": None,
        "hr.employee.private_car_plate": None,
        "hr.employee.ssnid": None,
        "hr.employee.study_school": None,
        "hr.version.contract_wage": None,
        "hr.version.ssnid": None,
        # Two text fields that nothing here needs store the new one.
        "account.move.incoterm_location": "document_tax_mode",
        "purchase.order.origin": "document_tax_mode",
    },
}
GONE_IN_20 = {"check_access_rights", "check_access_rule", "check_field_access_rights", "toggle_active"}
READ_GROUP = ("domain", "groupby", "aggregates", "having", "offset", "limit", "order")
NO_PAGE: Answer = (404, "text/html", b"<html><body><h1>Not Found</h1></body></html>")


@dataclass(frozen=True)
class Call:
    model: str
    method: str
    args: list[Any]
    kwargs: dict[str, Any]


class Refused(Exception):
    """Ends a call with this answer."""

    def __init__(self, answer: Answer) -> None:
        self.answer = answer


class Missing(Exception):
    """The version has no such model or method."""


class Original:
    """The Odoo 19 behind the relays. Its schema must stay as it is, since they share its answers about that."""

    def __init__(self, odoo: Odoo) -> None:
        self.url = odoo.url
        rows = odoo.call("ir.model.fields", "search_read", [], ["model", "name", "ttype", "relation"], login="admin")
        self.relations = {f"{row['model']}.{row['name']}": row["relation"] for row in rows if row["relation"]}
        self.binaries = {f"{row['model']}.{row['name']}" for row in rows if row["ttype"] == "binary"}
        self._schema: dict[tuple[str, str, str], Answer] = {}

    def send(self, seen: Seen, path: str, body: Any) -> Answer:
        headers = {name.title(): value for name, value in seen.headers.items() if name.lower() != "content-length"}
        key = (path, json.dumps(body), headers.get("Authorization", ""))
        if key in self._schema:
            return self._schema[key]
        response = request(self.url + path, body, headers)
        answer = (response.status, response.headers.get("Content-Type", ""), response.body)
        if response.status == 200 and path.endswith(("/fields_get", "/ir.model.fields/search_read")):
            self._schema[key] = answer
        return answer


class Names:
    """Translates between 19's names and a later version's. Each `model` argument is a name of 19."""

    def __init__(self, original: Original, version: Version) -> None:
        self.relations = original.relations
        self.models = {old: new for since in MODELS if since <= version for old, new in MODELS[since].items()}
        self.fields = {old: new for since in FIELDS if since <= version for old, new in FIELDS[since].items()}
        self._old_fields = {f"{old.rpartition('.')[0]}.{new}": old for old, new in self.fields.items() if new}

    def new_model(self, model: str) -> str | None:
        return self.models.get(model, model)

    def old_model(self, model: str) -> str:
        if model in self.models:
            raise Missing(f"the model {model!r} does not exist")
        return next((old for old, new in self.models.items() if new == model), model)

    def target(self, model: str, field: str) -> str:
        return str(self.relations.get(f"{model}.{field}", ""))

    def new_field(self, model: str, field: str) -> str | None:
        if self.new_model(model) is None or self.new_model(self.target(model, field)) is None:
            return None
        return self.fields.get(f"{model}.{field}", field)

    def old_field(self, model: str, field: str) -> str:
        """A name that the version has lost becomes one that 19 lacks too."""
        if old := self._old_fields.get(f"{model}.{field}"):
            return old.rpartition(".")[2]
        return field if self.new_field(model, field) == field else f"{field}_is_gone"

    def new_path(self, model: str, path: str) -> str | None:
        names = []
        for name in path.split("."):
            if (new := self.new_field(model, name)) is None:
                return None
            names.append(new)
            model = self.target(model, name)
        return ".".join(names)

    def old_paths(self, model: str, text: str) -> str:
        """Each path in a field's name, an order, an aggregate or a column."""

        def old_path(path: re.Match[str]) -> str:
            holder, parts = model, re.split(r"([./])", path[0])
            for index in range(0, len(parts), 2):
                parts[index] = self.old_field(holder, parts[index])
                holder = self.target(holder, parts[index])
            return "".join(parts)

        return re.sub(r"[\w./]+", old_path, text)


class Odoo20(Relay):
    """Give `upstream=relay.url` to a firewall. Without `json_rpc`, it lacks /jsonrpc and /xmlrpc, as 22 will."""

    def __init__(self, original: Original, version: Version = (20, 0), json_rpc: bool = True) -> None:
        super().__init__(original.url)
        self.original, self.version, self.json_rpc = original, version, json_rpc
        self.names = Names(original, version)
        self.taxes_by_document: set[int] = set()
        """Taxes that 19 includes in the price, to be shown as leaving that to `document_tax_mode`."""

    def fault_for(self, seen: Seen) -> Fault:
        fault = super().fault_for(seen)
        if not fault.forward:
            return fault
        try:
            answer = self._answer(seen)
        except Refused as refused:
            answer = refused.answer
        fault.answered.set()
        return replace(fault, forward=False, answer=fault.answer or answer)

    def _answer(self, seen: Seen) -> Answer:
        if seen.path.startswith("/json/2/"):
            return self._json2(seen)
        if seen.path == "/jsonrpc":
            return self._json_rpc(seen) if self.json_rpc else NO_PAGE
        if seen.path.startswith("/xmlrpc/"):
            # The firewall sends Odoo no XML, so only the version is imitated.
            if not self.json_rpc or xmlrpc.client.loads(seen.body)[1] != "version":
                return NO_PAGE
            return 200, "text/xml", xmlrpc.client.dumps((self._release(),), methodresponse=True).encode()
        if seen.path == "/web/webclient/version_info":
            return _result(self._release())
        if seen.path in ("/web/version", "/json/version"):
            release = self._release()
            return _json(200, {"version_info": release["server_version_info"], "version": release["server_version"]})
        return self.original.send(seen, seen.path, json.loads(seen.body) if seen.body else None)

    def _release(self) -> dict[str, Any]:
        major, minor = self.version
        series, edition = (f"saas~{major}", "e") if minor else (major, "")
        return {
            "server_version": f"{series}.{minor}" + (edition and f"+{edition}"),
            "server_version_info": [series, minor, 0, "final", 0, edition],
            "server_serie": f"{series}.{minor}",
            "protocol_version": 1,
        }

    def _json2(self, seen: Seen) -> Answer:
        def send(call: Call) -> Any:
            answer = self.original.send(seen, f"/json/2/{call.model}/{call.method}", call.kwargs)
            if answer[0] != 200:
                raise Refused(answer)
            return json.loads(answer[2])

        model, method = seen.path.split("/")[3:]
        try:
            return _json(200, self._call(Call(model, method, [], json.loads(seen.body)), send))
        except Missing as missing:
            return _json(404, _exception("werkzeug.exceptions.NotFound", str(missing)))

    def _json_rpc(self, seen: Seen) -> Answer:
        body = json.loads(seen.body)
        service, method, arguments = (body["params"][part] for part in ("service", "method", "args"))
        if service == "db":
            return _error("builtins.ValueError", "Invalid service name: db")
        if (service, method) == ("common", "version"):
            return _result(self._release())
        if method != "execute_kw":
            return self.original.send(seen, seen.path, body)

        def send(call: Call) -> Any:
            params = body["params"] | {"args": [*arguments[:3], call.model, call.method, call.args, call.kwargs]}
            answer = self.original.send(seen, seen.path, body | {"params": params})
            if answer[0] != 200 or "error" in json.loads(answer[2]):
                raise Refused(answer)
            return json.loads(answer[2]).get("result")

        call_parts: list[Any] = [*arguments[3:], {}]
        model, method, args, kwargs = call_parts[:4]
        try:
            return _result(self._call(Call(model, method, args, kwargs), send))
        except Missing as missing:
            return _error("builtins.AttributeError", str(missing))

    def _call(self, asked: Call, send: Callable[[Call], Any]) -> Any:
        call = self._old_call(asked)
        if call.method == "read_group":
            return _group_tuples(call, send)
        result = send(call)
        if call.method == "fields_get":
            return self._described(call.model, result)
        if call.method == "search_read" and call.model in ("ir.model", "ir.model.fields"):
            return [row for row in (self._listed(call.model, row) for row in result) if row]
        if call.method == "get_available_models":
            return [row for row in (self._listed("ir.model", row) for row in result) if row]
        sizes_only = call.method.startswith("web_") or call.kwargs.get("load") == "web"
        return self._new_values(call.model, result, sizes_only)

    def _old_call(self, call: Call) -> Call:
        model, method = self.names.old_model(call.model), call.method
        if (
            (method == "read_group" and self.version < (19, 5))
            or (method in GONE_IN_20 and self.version >= (20, 0))
            or (method == "web_unlink" and self.version < (20, 0))
        ):
            raise Missing(f"The method '{call.model}.{method}' does not exist")
        kwargs = {name: self._old_argument(model, value) for name, value in call.kwargs.items() if name != "context"}
        if call.kwargs.get("context"):
            kwargs["context"] = self._old_context(call.kwargs["context"])
        return Call(model, "unlink" if method == "web_unlink" else method, self._old_argument(model, call.args), kwargs)

    def _old_context(self, context: dict[str, Any]) -> dict[str, Any]:
        context = {key: value for key, value in context.items() if key != "bin_size" or self.version < (19, 5)}
        # The steps of the firewall's server action are calls too.
        for step in context.get("odoo_firewall", {}).get("steps", []):
            step |= vars(self._old_call(Call(step["model"], step["method"], step["args"], step["kwargs"])))
        return context

    def _old_argument(self, model: str, value: Any) -> Any:
        match value:
            case str():
                return self.names.old_paths(model, value)
            case [str(path), "any" | "not any" as operator, domain]:
                path = self.names.old_paths(model, path)
                for name in path.split("."):
                    model = self.names.target(model, name) or model
                return [path, operator, self._old_argument(model, domain)]
            case [str(path), "=" | "!=" | "like" | "ilike" | "=ilike" | "in" | "not in" as operator, operand]:
                return [self.names.old_paths(model, path), operator, operand]
            case list():
                return [self._old_argument(model, item) for item in value]
            case dict():
                return dict(self._old_member(model, name, member) for name, member in value.items())
        return value

    def _old_member(self, model: str, name: str, value: Any) -> tuple[str, Any]:
        """One of a record's values, or a part of a specification."""
        name = self.names.old_field(model, name)
        if f"{model}.{name}" in self.original.binaries:
            return name, value.get("content", value) if isinstance(value, dict) and self.version >= (19, 5) else value
        if isinstance(value, list | dict):
            return name, self._old_argument(self.names.target(model, name) or model, value)
        return name, value

    def _new_values(self, model: str, value: Any, sizes_only: bool) -> Any:
        if isinstance(value, list):
            return [self._new_values(model, item, sizes_only) for item in value]
        if not isinstance(value, dict):
            return value
        if model == "account.tax" and value.get("id") in self.taxes_by_document:
            value = {name: False if name.startswith("price_include") else member for name, member in value.items()}
        record = {}
        for name, member in value.items():
            if f"{model}.{name}" in self.original.binaries and isinstance(member, str) and self.version >= (19, 5):
                member = _binary(member, sizes_only)
            else:
                member = self._new_values(self.names.target(model, name) or model, member, sizes_only)
            if new := self.names.new_field(model, name):
                record[new] = member
        return record

    def _described(self, model: str, fields: dict[str, dict[str, Any]]) -> dict[str, Any]:
        renamed = ((self.names.new_field(model, name), facts) for name, facts in fields.items())
        return {name: self._new_facts(model, facts) for name, facts in renamed if name}

    def _listed(self, catalogue: str, row: dict[str, Any]) -> dict[str, Any] | None:
        if "model" not in row:
            return row
        model = row["model"]
        new = {"model": self.names.new_model(model)}
        if catalogue == "ir.model.fields" and "name" in row:
            new["name"] = self.names.new_field(model, row["name"])
        return self._new_facts(model, row) | new if all(new.values()) else None

    def _new_facts(self, model: str, facts: dict[str, Any]) -> dict[str, Any]:
        """What a field points to and is computed from."""
        new = dict(facts)
        if facts.get("relation"):
            new["relation"] = self.names.new_model(facts["relation"])
        if facts.get("related"):
            new["related"] = self.names.new_path(model, facts["related"]) or False
        if depends := facts.get("depends"):
            paths = depends.split(",") if isinstance(depends, str) else depends
            kept = [path for path in (self.names.new_path(model, path.strip()) for path in paths) if path]
            new["depends"] = ",".join(kept) if isinstance(depends, str) else kept
        return new


def _group_tuples(call: Call, send: Callable[[Call], Any]) -> list[list[Any]]:
    named = dict(zip(READ_GROUP, call.args, strict=False)) | call.kwargs
    groups = send(Call(call.model, "formatted_read_group", [], named))
    aggregates = [aggregate.replace(":recordset", ":array_agg") for aggregate in named.get("aggregates", [])]

    def unlabelled(key: Any) -> Any:
        return key[0] if isinstance(key, list) else key

    return [
        [*(unlabelled(group[key]) for key in named.get("groupby", [])), *(group[name] for name in aggregates)]
        for group in groups
    ]


def _binary(content: str, sizes_only: bool) -> dict[str, Any]:
    data = base64.b64decode(content)
    return {"size": len(data)} | ({"checksum": hashlib.sha1(data).hexdigest()} if sizes_only else {"content": content})


def _json(status: int, body: Any) -> Answer:
    return status, "application/json", json.dumps(body).encode()


def _result(result: Any) -> Answer:
    return _json(200, {"jsonrpc": "2.0", "id": 1, "result": result})


def _error(name: str, message: str) -> Answer:
    error = {"code": 0, "message": "Odoo Server Error", "data": _exception(name, message)}
    return _json(200, {"jsonrpc": "2.0", "id": 1, "error": error})


def _exception(name: str, message: str) -> dict[str, Any]:
    debug = f"Traceback (most recent call last):\n{name}: {message}\n"
    return {"name": name, "message": message, "arguments": [message], "context": {}, "debug": debug}
