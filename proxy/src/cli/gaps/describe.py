# Runs in Odoo's sandbox as a server action. It reads attributes of the models' classes, and no record.
# ruff: noqa: F821
SEARCH_METHODS = (
    lambda model: model.name_search,
    lambda model: model._name_search,
    lambda model: model._search_display_name,
)


def has_own_search(model):
    for method_of in SEARCH_METHODS:
        # The sandbox has no getattr, and a method's text is all that tells which class defines it.
        try:
            if str(method_of(model)).split(" of ")[0] != str(method_of(env["base"])).split(" of ")[0]:
                return True
        except Exception:
            continue
    return False


def searched(model):
    try:
        paths = model._rec_names_search
    except Exception:
        paths = None
    return list(paths or [model._rec_name or "id"])


models = {}
for name in env["ir.model"].search([]).mapped("model"):
    if name in env:
        found = env[name]
        models[name] = {
            "is_view": not found._auto,
            "searched": searched(found),
            "has_own_search": has_own_search(found),
        }
action = {"type": "ir.actions.act_window_close", "infos": models}
