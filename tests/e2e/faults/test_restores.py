"""Nothing that ended after a backup comes back unasked, and logouts do not stay for ever."""

import json
import shutil
import sqlite3
import subprocess
import uuid
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlencode

import pytest

from harness import request, wait_until
from harness.client import decode
from harness.odoo import empty_postgres_database

POLICY = """
[roles.default]
read = ["res.partner.category"]
write = ["res.partner.category"]
delete = ["res.partner.category"]
approve = ["*.write"]

[console]
approvers = ["admin"]
"""
TAG = "res.partner.category"
DAY = 86_400_000


def web(firewall, path, cookie=None, **params):
    body = {"jsonrpc": "2.0", "id": 1, "params": params}
    return decode("jsonrpc", request(f"{firewall.url}/web/session/{path}", body, cookie))


def cookie_of(reply):
    return {"Cookie": reply.headers["Set-Cookie"].split(";")[0]}


def log_in(firewall):
    key = firewall.odoo.users["agent"].api_key
    return cookie_of(web(firewall, "authenticate", db=firewall.odoo.database, login="agent", password=key))


def is_logged_in(firewall, cookie):
    return web(firewall, "get_session_info", cookie).error is None


def sign_in_to_console(firewall):
    form = urlencode({"login": "admin", "password": firewall.odoo.users["admin"].api_key})
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    return cookie_of(request(f"{firewall.admin_url}/login", form, headers))


def opens_console(firewall, cookie):
    return request(f"{firewall.admin_url}/audit", headers=cookie).status == 200


def issue_token(firewall):
    """Its id, and a client that holds it."""
    user = firewall.odoo.users["agent"]
    firewall.env["FIREWALL_CLIENT_KEY"] = user.api_key
    token = firewall.run("token", "create", "agent").stdout.strip()
    newest = json.loads(firewall.run("token", "list", "--json").stdout.splitlines()[-1])
    return newest["id"], replace(firewall.client(), user=replace(user, api_key=token))


def move_to_postgres(firewall, file):
    firewall.flags["store"] = empty_postgres_database()
    firewall.run("store", "move", "--store", file, "--to", firewall.flags["store"])


def by_store_backup(firewall, folder):
    firewall.run("store", "backup", folder / "backup.db")
    return lambda: firewall.flags.update(store=folder / "backup.db")


def by_store_backup_into_postgres(firewall, folder):
    firewall.run("store", "backup", folder / "backup.db")
    return lambda: move_to_postgres(firewall, folder / "backup.db")


def by_copied_file(firewall, folder):
    firewall.stop()
    shutil.copytree(Path(firewall.store).parent, folder / "copy")
    firewall.start()

    def restore():
        firewall.flags["store"] = folder / "copy/firewall.db"
        firewall.run("store", "restored", "--operator", "ann")

    return restore


def by_pg_restore(firewall, folder):
    subprocess.run(["pg_dump", "--format=custom", "--file", folder / "dump", firewall.flags["store"]], check=True)

    def restore():
        firewall.flags["store"] = empty_postgres_database()
        subprocess.run(["pg_restore", "--dbname", firewall.flags["store"], folder / "dump"], check=True)
        firewall.run("store", "restored", "--operator", "ann")

    return restore


@pytest.mark.parametrize("back_up", [by_store_backup, by_store_backup_into_postgres, by_copied_file, by_pg_restore])
def test_nothing_that_ended_after_a_backup_comes_back_with_it(start_firewall, odoo, tmp_path, back_up):
    firewall = start_firewall(POLICY, serve=False)
    if back_up is by_pg_restore:
        move_to_postgres(firewall, firewall.store)
    firewall.start()
    (kept_id, kept), (revoked_id, revoked) = issue_token(firewall), issue_token(firewall)
    session, ended, console = log_in(firewall), log_in(firewall), sign_in_to_console(firewall)
    tag = odoo.call(TAG, "create", {"name": uuid.uuid4().hex, "color": 1})

    def recolour():
        return firewall.client().call(TAG, "write", [tag], vals={"color": 2})

    assert recolour().code == "approval_required"
    approval = firewall.audit("--outcome", "held")[0]["approval"]
    firewall.run("approvals", "approve", approval)
    restore = back_up(firewall, tmp_path)

    assert revoked.api("me").value and is_logged_in(firewall, ended) and opens_console(firewall, console)
    assert recolour().value
    odoo.call(TAG, "write", [tag], {"color": 1})
    firewall.run("token", "revoke", revoked_id)
    younger = log_in(firewall)
    for cookie in (ended, younger):
        assert web(firewall, "destroy", cookie).error is None
    firewall.stop()
    restore()
    firewall.start()

    assert recolour().code == "approval_required"
    assert "it is lapsed" in firewall.run("approvals", "approve", approval, check=False).stderr
    for token_id, client in [(kept_id, kept), (revoked_id, revoked)]:
        refusal = client.api("me")
        assert refusal.code == "unauthenticated"
        assert "restored" in refusal.error and f"odoo-firewall store confirm {token_id}" in refusal.error
    assert not any(is_logged_in(firewall, cookie) for cookie in (session, ended, younger))
    assert not opens_console(firewall, console)
    assert is_logged_in(firewall, log_in(firewall)) and opens_console(firewall, sign_in_to_console(firewall))

    still_suspended = firewall.run("store", "confirm", kept_id, "--sessions", "--operator", "bob").stdout
    assert revoked_id in still_suspended and kept_id not in still_suspended
    assert kept.api("me").value and is_logged_in(firewall, session)
    assert revoked.api("me").code == "unauthenticated"
    assert len([entry for entry in firewall.audit() if entry["method"] == "restore"]) == 1
    confirmations = [entry["message"] for entry in firewall.audit("--login", "bob")]
    assert confirmations == [
        f"confirmed token {kept_id} after a restore",
        "confirmed the sessions from before a restore",
    ]
    firewall.run("audit", "verify")


def test_a_running_server_drops_suspended_tokens_and_takes_up_all_that_are_confirmed(start_firewall):
    firewall = start_firewall(POLICY)
    (_, kept), (revoked_id, revoked) = issue_token(firewall), issue_token(firewall)
    assert kept.api("me").value
    assert "Tokens suspended: 2" in firewall.run("store", "restored").stdout
    assert "suspended" in kept.api("me").error
    firewall.run("token", "revoke", revoked_id)
    assert "Tokens confirmed: 1" in firewall.run("store", "confirm", "--all-tokens").stdout
    assert kept.api("me").value
    assert "revoked" in revoked.api("me").error


def test_with_the_server_action_a_key_that_a_restore_forgot_still_writes_once(start_firewall, odoo, tmp_path):
    firewall, name = start_firewall(POLICY, serve=False), uuid.uuid4().hex

    def create():
        return firewall.client().call(TAG, "create", vals_list={"name": name}, headers={"Idempotency-Key": name}).value

    firewall.run("install")
    try:
        restore = by_store_backup(firewall.start(), tmp_path)
        first = create()
        firewall.stop()
        restore()
        firewall.start()
        assert create() == first
        assert odoo.call(TAG, "search_count", [["name", "=", name]]) == 1
    finally:
        firewall.run("uninstall")


def test_the_rows_of_twenty_logouts_expire_with_their_cookies(start_firewall):
    firewall = start_firewall(POLICY)

    def sql(statement):
        with closing(sqlite3.connect(firewall.store)) as store, store:
            return store.execute(statement).fetchall()

    for number in range(20):
        assert web(firewall, "destroy", log_in(firewall)).error is None
        web(firewall, "destroy", {"Cookie": f"session_id=made-up-{number}"})
    firewall.stop()
    assert sql("SELECT name FROM settings WHERE name LIKE 'session-%'") == []
    assert sql("SELECT COUNT(*) FROM ended_sessions") == [(20,)]
    sql(f"UPDATE ended_sessions SET expires_at = expires_at - {8 * DAY}")
    firewall.start()
    wait_until(lambda: sql("SELECT id FROM ended_sessions") == [], "the rows are gone")
