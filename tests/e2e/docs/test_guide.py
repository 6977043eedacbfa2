"""Follows docs/guide.md, step by step."""

import os
import re
import subprocess

from harness import binary, request, wait_until
from harness.odoo import PROJECT

BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def test_the_guide_leads_from_nothing_to_an_enforced_policy(start_firewall, odoo):
    firewall = start_firewall("", serve=False)
    settings = {f"FIREWALL_{name.upper()}": str(value) for name, value in firewall.flags.items()}
    path = f"{binary('odoo-firewall').parent}:{os.environ['PATH']}"
    key = odoo.users["agent"].api_key
    environment = firewall.env | settings | {"PATH": path, "BOT_KEY": key, "no_proxy": "127.0.0.1"}

    def follow(step):
        command, _, shown = step.replace("\\\n", "").partition("\n")
        command = re.sub(r"\bbot\b", "agent", command.replace("http://127.0.0.1:8070", firewall.url))
        done = subprocess.run(
            ["bash", "-c", f"exec 2>&1; {command}"], env=environment, cwd=firewall.directory, capture_output=True
        )
        pattern = ".*".join(re.escape(part.strip()) for part in re.sub(r"\bbot\b", "agent", shown).split("..."))
        output = done.stdout.decode().strip()
        assert done.returncode == 0 and re.fullmatch(pattern, output, re.DOTALL), f"{command}\n{output}"

    followed = 0
    for language, text in BLOCK.findall((PROJECT / "docs/guide.md").read_text()):
        if language == "toml":
            firewall.policy_file.write_text(text.replace('"bot"', '"agent"'))
        elif text.startswith("odoo-firewall serve"):
            firewall.start()
        elif language == "console":
            for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                if step.startswith("odoo-firewall suggest"):
                    wait_until(lambda: "category" in firewall.run("suggest", check=False).stdout, "it is stored")
                follow(step)
                followed += 1
                if step.startswith("mv "):
                    wait_until(lambda: firewall.client().call("sale.order", "search", domain=[]).code, "it is enforced")
    assert followed >= 8
    assert 'name="password"' in request(f"{firewall.admin_url}/login").text
