"""The README's first command shows what it promises, and what it tells the user to try works."""

import json
import os
import re
import signal
import subprocess
import sys

import pytest

from harness import free_port, request
from harness.odoo import PROJECT


@pytest.mark.controls_odoo
def test_the_demo_gives_its_tour_and_stays_up_until_interrupted(odoo):
    console = f"127.0.0.1:{free_port()}"
    command = [sys.executable, "-m", "demo", "--listen", f"127.0.0.1:{free_port()}", "--admin-listen", console]
    environment = os.environ | {"ODOO_PORT": str(odoo.port), "no_proxy": "127.0.0.1"}
    with subprocess.Popen(command, cwd=PROJECT / "tests", env=environment, stdout=subprocess.PIPE, text=True) as demo:
        try:
            shown = ""
            while "Ctrl-C" not in shown:
                line = demo.stdout.readline()
                assert line, f"the demo ended early:\n{shown}"
                shown += line
            _, hidden, guess, retry, audit = re.split(r"\n\d\. ", shown)
            assert ["@" in side for side in hidden.split("     firewall")] == [True, False]
            assert "[field_hidden]" in guess
            assert re.findall(r"contacts made: (\d)", retry) == ["2", "1"]
            assert re.search(r"agent.*res\.partner.*create", audit)

            curl = re.search(r"curl .*\\\n.*", shown)[0]
            rows = json.loads(subprocess.check_output(curl, shell=True, env=environment))
            assert [sorted(row) for row in rows] == [["id", "name"]] * 3

            form = {"Content-Type": "application/x-www-form-urlencoded"}
            signed_in = request(f"http://{console}/login", b"login=admin&password=admin", form)
            cookie = {"Cookie": signed_in.headers["Set-Cookie"].split(";")[0]}
            assert b"res.partner" in request(f"http://{console}/audit", headers=cookie).body
        finally:
            demo.send_signal(signal.SIGTERM)
    assert demo.returncode == 0
    with pytest.raises(ConnectionRefusedError):
        request(f"http://{console}/healthz")
