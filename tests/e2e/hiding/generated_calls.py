"""The arguments of each generic method, drawn from a `Generator`."""

from .generator import Generator


def page(draw, model):
    return {"domain": draw.domain(model), "order": draw.order(model), "limit": draw.dice.randint(1, 12)}


def grouped(draw, model):
    return {"domain": draw.domain(model), "groupby": [draw.grouping(model)], "limit": 15}


def summed(draw, model):
    aggregate = draw.aggregate(model)
    extra = draw.dice.choice(
        [{}, {}, {"having": [[aggregate, "!=", False]]}, {"order": f"{draw.aggregate(model)} desc"}]
    )
    return {**grouped(draw, model), "aggregates": ["__count", aggregate], **extra}


def unfolded(draw, model):
    specification = draw.specification(model)
    return {**grouped(draw, model), "limit": 3, "auto_unfold": True, "unfold_read_specification": specification}


def progress_bar(draw, model):
    name = draw.column(model, ("char", "selection"))
    bar = {"field": name, "colors": {str(draw.guess(model, name)): "success"}}
    return {"domain": draw.domain(model), "group_by": draw.grouping(model), "progress_bar": bar}


def panel(draw, model):
    name, target = draw.relation(model, ("many2one",))
    domains = {"search_domain": draw.domain(model), "comodel_domain": draw.domain(target)}
    return {"field_name": name, "enable_counters": True, **domains}


def range_panel(draw, model):
    arguments = panel(draw, model)
    # Odoo follows parents without end where they form a circle, as employees' managers can.
    return {**arguments, "hierarchize": draw.schema[model][arguments["field_name"]].get("relation") == "res.partner"}


def grouped_panel(draw, model):
    arguments = panel(draw, model)
    return {**arguments, "group_by": draw.column(draw.schema[model][arguments["field_name"]].get("relation", model))}


def onchange(draw, model):
    name, target = draw.relation(model, ("many2one",))
    values = {name: draw.ids(target)[0]}
    if draw.version >= 17:
        return {
            "ids": [],
            "values": values,
            "field_names": [name],
            "fields_spec": {name: {}, **draw.specification(model)},
        }
    others = dict.fromkeys(draw.fields(model), False)
    watched = dict.fromkeys(others | values, "1")
    return {"ids": [], "values": others | values, "field_name": name, "field_onchange": watched}


def defaults(draw, model):
    name, target = draw.relation(model, ("many2one",))
    steady = [it for it in draw.fields(model) if draw.schema[model][it]["type"] != "datetime" and it != "message_id"]
    return {"fields": [name, *steady], "context": {f"default_{name}": draw.ids(target)[0]}}


def loaded(draw, model):
    name, target = draw.relation(model, ("many2one",))
    return {"fields": [".id", name], "data": [[str(draw.ids(model)[0]), draw.text(target)]]}


def one(draw, model):
    return draw.ids(model)[:1]


# method: (weight, arguments)
# fmt: off
READS = {
    "search": (8, page),
    "search_count": (10, lambda draw, model: {"domain": draw.domain(model)}),
    "search_read": (8, lambda draw, model: {**page(draw, model), "fields": draw.fields(model)}),
    "read": (8, lambda draw, model: {"ids": draw.ids(model), "fields": draw.fields(model)}),
    "name_search": (5, lambda draw, model: {"name": draw.text(model), "limit": 8,
                                            "operator": draw.dice.choice(["ilike", "ilike", "=", "not ilike"])}),
    "read_group": (5, lambda draw, model: {**grouped(draw, model),
        "fields": [f"x:max({draw.column(model, ('char',))})"]}),
    "read_progress_bar": (2, progress_bar),
    "search_panel_select_range": (2, range_panel),
    "search_panel_select_multi_range": (2, grouped_panel),
    "export_data": (4, lambda draw, model: {"ids": draw.ids(model),
                                            "fields_to_export": draw.some(lambda: draw.export_column(model))}),
    "copy_data": (1, lambda draw, model: {"ids": one(draw, model)}),
    "onchange": (2, onchange),
    "default_get": (1, defaults),
    "fields_get": (1, lambda draw, model: {"allfields": draw.fields(model), "attributes": ["type", "depends"]}),
    "get_metadata": (1, lambda draw, model: {"ids": draw.ids(model)}),
}
# (first version, last version): the reads that only those have
VERSIONED_READS = {
    (14, 16): {
        "web_search_read": (3, lambda draw, model: {**page(draw, model), "fields": draw.fields(model)}),
        "web_read_group": (3, lambda draw, model: {**grouped(draw, model), "fields": [draw.column(model)],
                                                   "expand": True, "expand_limit": 3,
                                                   "expand_orderby": draw.order(model)}),
    },
    (14, 17): {"name_get": (3, lambda draw, model: {"ids": draw.ids(model)})},
    (14, 18): {"exists": (1, lambda draw, model: {"ids": draw.ids(model)})},
    (16, 99): {
        "get_field_translations": (1, lambda draw, model: {"ids": one(draw, model), "field_name": draw.column(model)}),
    },
    (17, 18): {"web_read_group": (3, lambda draw, model: {**grouped(draw, model), "fields": [draw.aggregate(model)]})},
    (17, 99): {
        "web_read": (5, lambda draw, model: {"ids": draw.ids(model), "specification": draw.specification(model)}),
        "web_search_read": (4, lambda draw, model: {**page(draw, model), "specification": draw.specification(model)}),
    },
    (19, 99): {
        "web_name_search": (2, lambda draw, model: {"name": draw.text(model), "domain": draw.domain(model), "limit": 5,
                                                    "specification": draw.specification(model)}),
        "formatted_read_group": (5, summed),
        "formatted_read_grouping_sets": (2, lambda draw, model: {"domain": draw.domain(model),
            "grouping_sets": [[draw.grouping(model)], []], "aggregates": [draw.aggregate(model)]}),
        "web_read_group": (2, unfolded),
        "hierarchy_read": (1, lambda draw, model: {"domain": [["id", "in", draw.ids(model)]],
            "parent_field": "parent_id", "specification": draw.specification(model)}),
    },
}
WRITES = {
    "write": (2, lambda draw, model: {"ids": one(draw, model), "vals": draw.new_values(model)}),
    "create": (1, lambda draw, model: {"vals_list": {"name": "Generated", **draw.new_values(model)}}),
    "copy": (1, lambda draw, model: {"ids": one(draw, model), "default": draw.new_values(model)}),
    "name_create": (1, lambda draw, model: {"name": draw.text(model)}),
    "load": (1, loaded),
}
# fmt: on


def reads_of(version):
    further = (reads for (first, last), reads in VERSIONED_READS.items() if first <= version <= last)
    return READS | {method: entry for reads in further for method, entry in reads.items()}


def generate(draw: Generator, methods, count, models=None):
    """Yields (model, method, arguments). Each method comes up at least once."""
    names = list(methods)
    drawn = draw.dice.choices(names, [weight for weight, _ in methods.values()], k=max(0, count - len(names)))
    for method in names + drawn:
        model = draw.dice.choice(models) if models else draw.model()
        yield model, method, {"context": draw.context(), **methods[method][1](draw, model)}
