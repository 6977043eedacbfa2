"""What every section measures with: a real Odoo holding 1,000 contacts, and firewalls in front of it."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from harness import Firewall, Odoo
from harness.firewall import store_with_schema

POLICY = Path(__file__).with_name("policy.toml").read_text()
HIDDEN_FIELDS = ["email", "phone"]
FIELDS = ["name", "street", "city", "zip", "country_id", "is_company", "write_date", *HIDDEN_FIELDS]
CONTACTS = 1000


def contact(number: int) -> dict[str, Any]:
    return {
        "name": f"Customer {number:04}",
        "street": f"{number} Rue Léon",
        "city": "Namur",
        "zip": str(5000 + number),
        "email": f"c{number}@example.com",
        "phone": f"+32 81 55 {number:04}",
    }


@dataclass
class Bench:
    odoo: Odoo
    directory: Path
    quick: bool

    def count(self, full: int) -> int:
        """How often to repeat something, or for how many seconds: a quick run only shows that it works."""
        return max(1, full // 50) if self.quick else full

    def scratch(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.directory))

    @cached_property
    def contacts(self) -> list[int]:
        country = {"country_id": self.odoo.ref("base.be")}
        values = [contact(number) | country for number in range(CONTACTS)]
        return list(self.odoo.call("res.partner", "create", values, context={"tracking_disable": True}))

    def search(self, rows: int) -> dict[str, Any]:
        """The arguments of the search_read that is measured."""
        return {"domain": [["id", ">=", self.contacts[0]]], "fields": FIELDS, "limit": rows, "order": "id"}

    def visible_search(self, rows: int) -> dict[str, Any]:
        return self.search(rows) | {"fields": [name for name in FIELDS if name not in HIDDEN_FIELDS]}

    @contextmanager
    def firewall(self, policy: str = POLICY, **flags: Any) -> Iterator[Firewall]:
        directory = self.scratch()
        shutil.copytree(self._store_with_schema, directory / "store")
        firewall = Firewall(self.odoo, directory, policy, **flags)
        try:
            yield firewall.start()
        finally:
            firewall.kill()

    @cached_property
    def _store_with_schema(self) -> Path:
        return store_with_schema(self.odoo, self.scratch())
