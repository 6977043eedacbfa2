"""Throwaway Odoo users, for tests that revoke, rename or lock out."""

import uuid
from dataclasses import dataclass

import pytest

from harness import Odoo, User


@dataclass
class Accounts:
    odoo: Odoo

    def create(self, login=None):
        """An internal user who may manage contacts, with a password and an API key."""
        login, password = login or f"bot-{uuid.uuid4().hex[:10]}", f"pass {uuid.uuid4().hex[:10]}"
        groups = [[6, 0, [self.odoo.ref("base.group_user"), self.odoo.ref("base.group_partner_manager")]]]
        modern = self.odoo.version >= 19
        values = {"name": login, "login": login, "password": password, "group_ids" if modern else "groups_id": groups}
        uid = self.odoo.call("res.users", "create", values, login="admin", context={"no_reset_password": True})
        arguments = "None, 'test', None" if modern else "None, 'test'"
        return User(login, uid, password, self._run(f"{self._keys(uid)}._generate({arguments})"))

    def revoke_key(self, user):
        keys = f"{self._keys(user.uid)}.search([('user_id', '=', {user.uid})])"
        self._run(f"{keys}._remove()" if self.odoo.version >= 19 else f"{keys}.unlink() and model.clear_caches()")

    def _keys(self, uid):
        return f"env['res.users.apikeys'].with_user({uid}).sudo()"

    def _run(self, expression):
        """Odoo's API cannot make or remove keys, but a server action can."""
        code = f"action = {{'type': 'ir.actions.act_window_close', 'value': {expression}}}"
        values = {"name": "Test", "state": "code", "model_id": self.odoo.ref("base.model_res_users"), "code": code}
        action = self.odoo.call("ir.actions.server", "create", values, login="admin")
        try:
            return self.odoo.call("ir.actions.server", "run", [action], login="admin")["value"]
        finally:
            self.odoo.call("ir.actions.server", "unlink", [action], login="admin")


@pytest.fixture(scope="session")
def accounts(odoo):
    return Accounts(odoo)


@pytest.fixture
def name():
    return f"Customer {uuid.uuid4().hex}"
