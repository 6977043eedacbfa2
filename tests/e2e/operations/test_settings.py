"""Variables and key files as people type and save them."""

import pytest

POLICY = '[roles.default]\nread = ["*"]\nhide = ["res.partner.function"]\n'
HIDDEN = "res.partner.function is hidden"
FORMS = {"quotes": '"{}"', "single quotes": "'{}'", "spaces": " {} ", "carriage return": "{}\r", "all": ' "{}" \r'}


def explain(firewall, **variables):
    firewall.env |= variables
    return firewall.run("explain", "res.partner.function", check=False)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_variables_with_quotes_or_white_space_work_like_clean_ones(start_firewall, form):
    firewall = start_firewall(POLICY, serve=False)
    values = {f"FIREWALL_{name.upper()}": firewall.flags[name] for name in ("database", "login", "policy", "store")}
    values |= {"FIREWALL_UPSTREAM": f"{firewall.odoo.url}/", "FIREWALL_UPSTREAM_TIMEOUT": 100}
    values |= {"FIREWALL_ODOO_KEY": firewall.env["FIREWALL_ODOO_KEY"]}
    finished = explain(firewall, **{name: form.format(value) for name, value in values.items()})
    assert HIDDEN in finished.stdout, finished.stderr


@pytest.mark.parametrize("form", ["\ufeff{}\r\n", "\n{} \n\n", '"{}"\n'])
def test_a_key_file_works_as_editors_save_it(start_firewall, form):
    firewall = start_firewall(POLICY, serve=False)
    (firewall.directory / "key").write_bytes(form.format(firewall.env.pop("FIREWALL_ODOO_KEY")).encode())
    assert HIDDEN in explain(firewall, FIREWALL_ODOO_KEY_FILE="key").stdout


@pytest.mark.parametrize(
    "name", ["FIREWALL_POLCY", "FIREWALL_POLICY_FILE", "firewall_policy", "\ufeffFIREWALL_POLICY", "FIREWALL_POLICY "]
)
def test_a_misspelt_variable_never_leaves_the_built_in_policy_in_force(start_firewall, name):
    finished = explain(start_firewall(serve=False), **{name: "policy.toml"})
    assert (finished.returncode, "Did you mean FIREWALL_POLICY?" in finished.stderr) == (1, True)


def test_the_variables_of_other_programs_are_left_alone(start_firewall):
    assert HIDDEN in explain(start_firewall(POLICY, serve=False), FIREWALL_PORT="8070", FIREWALL_HOST="x").stdout
