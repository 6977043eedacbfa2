"""What tests, benchmarks and the demo share: a real Odoo, the built binaries, clients and a faulty network."""

from harness.client import PROTOCOLS, Client, Reply, User
from harness.firewall import Firewall, binary
from harness.network import free_port, request, wait_until
from harness.odoo import Odoo
from harness.relay import Fault, Relay, calling

__all__ = [
    "PROTOCOLS",
    "Client",
    "Fault",
    "Firewall",
    "Odoo",
    "Relay",
    "Reply",
    "User",
    "binary",
    "calling",
    "free_port",
    "request",
    "wait_until",
]
