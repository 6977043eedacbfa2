"""Starts Odoo and the firewall, gives the tour, and stays up."""

import argparse
import os
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from demo.tour import give_tour
from harness import Firewall, Odoo, binary


def invitation(firewall: Firewall) -> str:
    odoo, key = firewall.odoo, firewall.odoo.users["agent"].api_key
    return f"""
Try it yourself. The same request to {odoo.url} goes straight to Odoo.

  curl {firewall.url}/json/2/res.partner/search_read -H 'Authorization: Bearer {key}' \\
    --json '{{"fields": ["name", "email"], "limit": 3}}'

  Firewall   {firewall.url}   database {odoo.database}, login agent, password agent
  Console    {firewall.admin_url}   login admin, password admin
  Odoo       {odoo.url}   login admin, password admin
  Policy     {firewall.policy_file}
  Audit      {binary("odoo-firewall")} audit list --store {firewall.store}
  MCP        ODOO_URL={firewall.url} ODOO_DB={odoo.database} ODOO_USERNAME=agent ODOO_PASSWORD=agent \\
               {binary("odoo-firewall-mcp")}

Press Ctrl-C to stop."""


def interrupt(*_: object) -> None:
    """Ctrl-C is followed by the script's own SIGTERM, which must not cut the clean-up short."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise KeyboardInterrupt


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/demo", description=__doc__)
    parser.add_argument("--listen", default="127.0.0.1:8070", help="the firewall's address")
    parser.add_argument("--admin-listen", default="127.0.0.1:8071", help="the console's address")
    addresses = vars(parser.parse_args())
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, interrupt)

    print("==> starting Odoo 19", flush=True)
    odoo = Odoo.from_fixture(19, int(os.environ["ODOO_PORT"]))
    policy = Path(__file__).with_name("policy.toml").read_text()
    with tempfile.TemporaryDirectory(prefix="odoo-firewall-demo-") as directory:
        firewall = Firewall(odoo, Path(directory), policy, **addresses)
        try:
            print(
                f"==> starting the firewall, which reads Odoo's schema and applies this policy:\n\n{policy}", flush=True
            )
            give_tour(firewall.start())
            print(invitation(firewall), flush=True)
            firewall.wait()
            sys.exit(f"the firewall exited:\n{firewall.log}")
        finally:
            firewall.kill()


with suppress(KeyboardInterrupt):
    main()
