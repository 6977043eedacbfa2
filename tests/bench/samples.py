"""Large inputs on the real Odoo. Industries are its cheapest records: a name, a full name, and nothing computed."""

from typing import Any

from bench.bench import Bench

INDUSTRY = "res.partner.industry"
RECORDS = 10_000
CHARACTERS = 1_000_000
PROSE = 'Žluťoučký kůň <úpěl> & "ďábelské" ódy,\n請求書は来週届きます 😀 Счёт № 12 '
CONTACT_DETAILS = "Écrivez à zoe@example.com, ou au +32 81 55 01 99. "
POLICY = f"""
[roles.default]
packs = ["hr-private", "bank-accounts"]
hide = ["res.partner.email", "res.partner.phone"]
scrub = [{{ fields = ["{INDUSTRY}.full_name"], patterns = ["email", "phone", "iban", "account"] }}]
read = ["*"]
write = ["res.partner*", "{INDUSTRY}", "account.move*"]
delete = ["{INDUSTRY}"]
call = ["account.move.action_post", "*.message_post"]
limits = {{ max_rows = {RECORDS} }}
"""


def text(characters: int, sample: str = PROSE) -> str:
    return sample * (characters // len(sample))


def any_of(count: int, ids: list[int]) -> list[Any]:
    return ["|"] * (count - 1) + [["id", "=", record] for record in ids[:count]]


def industries(bench: Bench, count: int) -> list[int]:
    return create(bench, [{"name": f"Métier {number}"} for number in range(count)])


def create(bench: Bench, values: list[dict[str, str]]) -> list[int]:
    return list(bench.odoo.call(INDUSTRY, "create", values, login="admin"))


class Samples:
    def __init__(self, bench: Bench) -> None:
        self.odoo = bench.odoo
        self.ids = industries(bench, RECORDS)
        self.texts = {
            size: create(
                bench, [{"name": text(size)}, {"full_name": text(size)}, {"full_name": text(size, CONTACT_DETAILS)}]
            )
            for size in (CHARACTERS, CHARACTERS // 10)
        }
        """For each size, the records with a plain text, a scrubbed one with no match, and one full of matches."""
