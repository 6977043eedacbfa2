"""Audited writes and batches on the real Odoo, beside direct calls"""

import itertools
import time
import uuid
from collections.abc import Iterator
from statistics import median

from bench.bench import Bench
from bench.report import Row
from bench.timing import take_turns, time_to_last_byte
from harness import Client, Firewall

ORDER = 30
BATCH = 100
BILL_MODELS = ("account.move", "account.move.line")
numbers = itertools.count()


def measure(bench: Bench) -> Iterator[Row]:
    with bench.firewall() as firewall:
        yield audited_write(bench, firewall)
        built_in = firewall.run("init").stdout
    with bench.firewall(built_in) as firewall:
        yield vendor_bill(bench, firewall)
        firewall.run("install")
    with bench.firewall() as firewall:
        yield batch_of_creates(bench, firewall)
        firewall.run("uninstall")


def audited_write(bench: Bench, firewall: Firewall) -> Row:
    ours, direct, ids = firewall.client("json2"), bench.odoo.client("json2"), bench.contacts[-1:]

    def write(client: Client) -> float:
        call = client.encode("res.partner", "write", ids, vals={"function": f"Buyer {next(numbers)}"})
        return time_to_last_byte(client, call)

    def read_and_write() -> float:
        return time_to_last_byte(direct, direct.encode("res.partner", "read", ids, fields=["function"])) + write(direct)

    times = take_turns({"ours": lambda: write(ours), "direct": read_and_write}, bench.count(300))
    beside = "direct read + write"
    return Row("Real Odoo, an audited write, median", "ms", median(times["ours"]), beside, median(times["direct"]), 1.1)


def vendor_bill(bench: Bench, firewall: Firewall) -> Row:
    """A bill touches two models, and the built-in policy checks its business key."""
    ours, direct, vendor = firewall.client("json2"), bench.odoo.client("json2"), bench.contacts[-1]

    samples = {model: bench.odoo.call(model, "search", [], limit=1) for model in BILL_MODELS}
    reads = [direct.encode(model, "read", ids, fields=["name"]) for model, ids in samples.items()]

    def create(client: Client) -> float:
        lines = [[0, 0, {"name": "Work", "quantity": 1, "price_unit": 100}]]
        bill = {"move_type": "in_invoice", "partner_id": vendor, "ref": str(uuid.uuid4()), "invoice_line_ids": lines}
        return time_to_last_byte(client, client.encode("account.move", "create", vals_list=bill))

    def read_and_create() -> float:
        return sum(time_to_last_byte(direct, read) for read in reads) + create(direct)

    times = take_turns({"ours": lambda: create(ours), "direct": read_and_create}, bench.count(50))
    beside = "two direct reads + create"
    return Row("Real Odoo, a vendor bill, median", "ms", median(times["ours"]), beside, median(times["direct"]), 1.1)


def batch_of_creates(bench: Bench, firewall: Firewall) -> Row:
    direct = bench.odoo.client("json2")

    def new_contacts() -> list[dict[str, str]]:
        return [{"name": f"Batch {next(numbers)}"} for _ in range(BATCH)]

    def one_by_one() -> float:
        calls = [direct.encode("res.partner", "create", vals_list=values) for values in new_contacts()]
        return sum(time_to_last_byte(direct, call) for call in calls)

    def batched() -> float:
        steps = [{"model": "res.partner", "method": "create", "args": [values]} for values in new_contacts()]
        started = time.perf_counter()
        results = firewall.client().api("batch", {"operations": steps, "atomic": True}).value["results"]
        elapsed = time.perf_counter() - started
        assert len(set(results)) == BATCH
        return elapsed * 1000

    times = take_turns({"ours": batched, "direct": one_by_one}, bench.count(5))
    what, beside = f"Real Odoo, a batch of {BATCH} creates", f"{BATCH} direct calls"
    return Row(what, "ms", median(times["ours"]), beside, median(times["direct"]), 1 / 3, charted=True)
