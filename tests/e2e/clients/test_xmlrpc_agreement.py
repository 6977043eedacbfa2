"""Python's XML-RPC reader is the one that Odoo uses. On generated values, the firewall reads and writes as it does."""

import json
import os
import random
import re
import xmlrpc.client

from harness import request

CASES = int(os.environ.get("XMLRPC_CASES", "300"))
POLICY = """
[roles.default]
read = ["res.partner"]
context = ["probe"]
"""
PIECES = [
    "a",
    "Z9",
    " ",
    "\n",
    "\t",
    "\r\n",
    "\r",
    "<",
    ">",
    "&",
    "&amp;",
    '"',
    "'",
    "\\",
    "]]>",
    "é",
    "漢",
    "😀",
    "\x85",
]
NUMBERS = [0, -1, 7, 2**31 - 1, -(2**31), 0.0, -1.5, 0.1, 1e-7, 1e22, 123456789.123456789, 5e-324]

# Other libraries' spellings of the same call.
RESPELLINGS = [
    (r"<(/?)int>", r"<\1i4>"),
    (r"<(/?)int>", r"<\1i8>"),
    (r"<value><string>([^<]*)</string></value>", r"<value>\1</value>"),
    (r"<string></string>", "<string/>"),
    (r"<data>\n</data>", "<data/>"),
    (r"<string>([^<&]*)</string>", r"<string><![CDATA[\1]]></string>"),
    (r"<string>a", "<string>&#97;<!-- a comment -->&#x62;"),
    (r"<value><(array|struct|double)>", r"<value>\n  <\1>"),
    (r"<nil/>", "<ex:nil/>"),
]


def text(rng):
    return "".join(rng.choices(PIECES, k=rng.randrange(5)))


def value(rng, depth=0):
    return rng.choice(
        [
            lambda: text(rng),
            lambda: rng.choice([*NUMBERS, rng.uniform(-1e6, 1e6)]),
            lambda: rng.choice([True, False, None]),
            lambda: [value(rng, depth + 1) for _ in range(rng.randrange(4))],
            lambda: {text(rng).replace("\r", ""): value(rng, depth + 1) for _ in range(rng.randrange(4))},
        ][0 if depth else 3 : 3 if depth > 3 else 5]
    )()


def as_odoo_would_send(result):
    """Odoo has `false` for no value, and XML reads every line end as a line feed."""
    if isinstance(result, list):
        return [as_odoo_would_send(item) for item in result]
    if isinstance(result, dict):
        return {key: as_odoo_would_send(item) for key, item in result.items()}
    return re.sub("\r\n?", "\n", result) if isinstance(result, str) else False if result is None else result


def test_the_firewall_and_python_read_the_same_values_from_the_same_xml(start_firewall, relay, odoo):
    firewall, agent, rng = start_firewall(POLICY, upstream=relay.url), odoo.users["agent"], random.Random(7)
    for _ in range(CASES):
        probe = value(rng)
        call = (odoo.database, agent.uid, agent.api_key, "res.partner", "default_get", [["name"]])
        encoding = rng.choice(["utf-8", "iso-8859-1"])
        xml = xmlrpc.client.dumps((*call, {"context": {"probe": probe}}), "execute_kw", None, encoding, True)
        start = xml.index("<name>probe")
        for pattern, spelling in rng.sample(RESPELLINGS, 3):
            xml = xml[:start] + re.sub(pattern, spelling, xml[start:])
        body = xml.encode(encoding, "xmlcharrefreplace")
        relay.answer_result(json.dumps({"name": probe}), "default_get")

        (answer,), _ = xmlrpc.client.loads(request(f"{firewall.url}/xmlrpc/2/object", body).body)

        sent = next(seen for seen in reversed(relay.requests) if "default_get" in seen).call
        # Compared as JSON, since Python takes 1, 1.0 and True for equal.
        assert json.dumps(sent.context) == json.dumps(xmlrpc.client.loads(body)[0][6]["context"]), body
        assert json.dumps(answer) == json.dumps({"name": as_odoo_would_send(probe)})
