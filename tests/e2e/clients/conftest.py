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
        values = {"name": login, "login": login, "password": password, self.odoo.groups_field: groups}
        uid = self.odoo.call("res.users", "create", values, login="admin", context={"no_reset_password": True})
        arguments = "None, 'test', None" if self.odoo.version >= 18 else "None, 'test'"
        return User(login, uid, password, self.odoo.evaluate(f"{self._keys(uid)}._generate({arguments})"))

    def revoke_key(self, user):
        keys = f"{self._keys(user.uid)}.search([('user_id', '=', {user.uid})])"
        self.odoo.evaluate(
            f"{keys}._remove()" if self.odoo.version >= 17 else f"{keys}.unlink() and model.clear_caches()"
        )

    def _keys(self, uid):
        return f"env['res.users.apikeys'].with_user({uid}).sudo()"


@pytest.fixture(scope="session")
def accounts(odoo):
    return Accounts(odoo)


@pytest.fixture
def name():
    return f"Customer {uuid.uuid4().hex}"
