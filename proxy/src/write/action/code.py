# Odoo Firewall runs several calls in one transaction through this action, with the caller's own rights.
# Do not edit it: `odoo-firewall install` replaces it, and `odoo-firewall uninstall` removes it.
#
# Odoo's sandbox has no imports, getattr, closures or `with`, and on newer Pythons a handler must end in `return`.
# ruff: noqa: F821

MODULE = "$MODULE"
RECEIPT_LIFE = "$RECEIPT_DAYS days"
METHODS = {
    # $METHODS
}

order = env.context["odoo_firewall"]
steps = order["steps"]
old_orm = order["version"] < 16
results = []
briefs = []


def rows(query, *values):
    env.cr.execute(query, values)
    return env.cr.fetchall()


def forget_expired(pattern):
    rows(
        """WITH expired AS (
               DELETE FROM ir_model_data
               WHERE module = %s AND model = 'ir.logging' AND name LIKE %s
                 AND create_date < now() AT TIME ZONE 'UTC' - %s::interval
               RETURNING res_id)
           DELETE FROM ir_logging WHERE name = %s AND id IN (SELECT res_id FROM expired) RETURNING id""",
        MODULE,
        pattern,
        RECEIPT_LIFE,
        MODULE,
    )


def find_receipt(name):
    return rows(
        """SELECT log.message, data.create_date < now() AT TIME ZONE 'UTC' - %s::interval
           FROM ir_model_data data JOIN ir_logging log ON log.id = data.res_id AND log.name = data.module
           WHERE data.module = %s AND data.name = %s""",
        RECEIPT_LIFE,
        MODULE,
        name,
    )


def open_receipt(name):
    # The unique index makes a racing call wait here. If the other one commits, Odoo runs this one again.
    return rows(
        """WITH log AS (
               INSERT INTO ir_logging (create_date, name, type, message, path, func, line)
               VALUES (now() AT TIME ZONE 'UTC', %s, 'server', '', 'receipt', 'receipt', '0') RETURNING id)
           INSERT INTO ir_model_data (create_date, module, name, model, res_id, noupdate)
           SELECT now() AT TIME ZONE 'UTC', %s, %s, 'ir.logging', id, true FROM log
           ON CONFLICT DO NOTHING RETURNING res_id""",
        MODULE,
        MODULE,
        name,
    )[0][0]


def receipt_name(name):
    return str(env.uid) + "-" + name[:64]


def fill_receipt(receipt, text):
    env.cr.execute("UPDATE ir_logging SET message = %s WHERE id = %s", (text, receipt))


def holds_ids(key, value):
    items = value if isinstance(value, list) else [value]
    others = [item for item in items if isinstance(item, bool) or not isinstance(item, int)]
    return not others and str(key).isidentifier() and key.split("_")[-1] in ("id", "ids")


def brief(step, result):
    """The ids or the boolean in a result: all that a receipt may hold."""
    if step["reads"]:
        return None
    if step["method"] == "load":
        return result["ids"]
    if isinstance(result, (list, tuple)):
        items = [item.get("id") if isinstance(item, dict) else item for item in result]
        return [item for item in items if isinstance(item, int)]
    if isinstance(result, dict):
        return {key: value for key, value in result.items() if holds_ids(key, value)} or bool(result)
    return result if result is None or isinstance(result, int) else bool(result)


def records_of(step):
    for path, source in step["references"]:
        holder = step
        for part in path[:-1]:
            holder = holder[part]
        made = briefs[source]
        holder[path[-1]] = made[0] if isinstance(made, list) else made
    return env[step["model"]].with_context(step["context"]).browse(step["ids"])


def flush(target):
    """Ends a step as the end of a call would, short of the commit."""
    if old_orm:
        target.flush()
        env.cr.precommit.run()
        target.flush()
    else:
        env.cr.flush()
    env.clear()


def keep(step, result):
    results.append(result)
    briefs.append(brief(step, result))


def declared_conversion(method):
    try:
        return method._returns[1]
    except Exception:
        return None


def run_one(step):
    target = records_of(step)
    method = METHODS[step["method"]](target)
    result = method(*step["args"], **step["kwargs"])
    if step["method"] in ("copy", "message_post") and declared_conversion(method):
        result = declared_conversion(method)(result)
    elif is_records(result):
        result = result.ids
    flush(target)
    keep(step, result)


def is_records(result):
    try:
        return result._name in env
    except Exception:
        return False


def create_together(group):
    targets = [records_of(step) for step in group]
    ids = targets[0].create([dict(values) for step in group for values in step["args"][0]]).ids
    flush(targets[0])
    start = 0
    for step in group:
        keep(step, ids[start : start + len(step["args"][0])])
        start += len(step["args"][0])


def error_of(function, *arguments):
    try:
        function(*arguments)
        return None
    except Exception as error:
        return error


def run_group(group):
    if len(group) == 1:
        return error_of(run_one, group[0])
    env.cr.execute("SAVEPOINT odoo_firewall")
    error = error_of(create_together, group)
    if error is not None:
        # The batch has failed. Creating one by one only finds the step to blame.
        env.clear()
        env.cr.precommit.clear()
        env.cr.execute("ROLLBACK TO SAVEPOINT odoo_firewall")
        for step in group:
            own = error_of(run_one, step)
            if own is not None:
                return own
    return error


def breaks_constraint(error):
    try:
        return error.pgcode.startswith("23")
    except Exception:
        return False


def fail(error, transaction):
    """Rolls back, and has Odoo meet the error outside the sandbox, which would wrap it in a ValueError."""
    env.cr.rollback()
    committed = rows("SELECT txid_status(%s) IS DISTINCT FROM 'aborted'", transaction)[0][0]
    mark = "odoo-firewall: committed midway" if committed else "odoo-firewall: step " + str(len(results))

    def reraise(error=error, cause=Exception(mark)):  # noqa: B008
        if old_orm:
            env.cr.close()
        raise error from cause

    if old_orm and order.get("note") and breaks_constraint(error) and not committed:
        # Odoo will replace this error with one that has no mark, so the firewall asks for the step afterwards.
        fill_receipt(open_receipt(receipt_name(order["note"])), str(len(results)))
        env.cr.commit()
    env.cr.precommit.add(reraise)


def main():
    if order["sweep"]:
        forget_expired("%")
    receipt = None
    if order["receipt"]:
        name = receipt_name(order["receipt"])
        for text, expired in find_receipt(name):
            if not expired:
                return {"receipt": text}
            forget_expired(name)
        receipt = open_receipt(name)
    if not steps:
        env.cr.rollback()
        return "no_receipt"

    # PostgreSQL tells whether a step commits. Odoo's own hook for that is not on the list of 20's sandbox.
    transaction = rows("SELECT txid_current()")[0][0]
    groups = []
    for step in steps:
        if step["joins"]:
            groups[-1].append(step)
        else:
            groups.append([step])
    for group in groups:
        error = run_group(group)
        if error is not None:
            return fail(error, transaction)
        if group[0]["method"] == "load" and briefs[-1] is False:
            env.cr.rollback()
            return {"not_loaded": {"step": len(results) - 1, "result": results[-1]}}
    if receipt:
        fill_receipt(receipt, repr(briefs).lower().replace("none", "null").replace("'", '"'))
    return {"results": results}


action = main()
