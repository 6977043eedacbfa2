"""Random calls over every generic method and kind of argument, aimed at the fields in which the twins differ."""

import random

RELATIONS = ("many2one", "one2many", "many2many")
NUMBERS = ("integer", "float", "monetary")
DATES = ("date", "datetime")

# These follow the clock, a login or Odoo's random numbers, and so differ between any two databases.
UNSTEADY = ("login_date", "log_ids", "device_ids", "access_token", "kanban_dashboard_graph", "videocall_location")


class Generator:
    def __init__(self, seed, version, schema, values):
        self.dice = random.Random(seed)
        self.version = version
        self.values = values
        self.schema = {
            model: {name: field for name, field in sorted(fields.items()) if name not in UNSTEADY}
            for model, fields in sorted(schema.items())
            if values[0][model]
        }
        self.differing = {model: self._differences(model) for model in self.schema}

    def _differences(self, model):
        """{field: the ids of the records that differ in it}"""
        found = {}
        for key, record in self.values[0][model].items():
            for name, value in record.items():
                if name in self.schema[model] and value != self.values[1][model][key][name]:
                    found.setdefault(name, []).append(record["id"])
        return found

    def chance(self, share):
        return self.dice.random() < share

    def some(self, make, most=3):
        return [make() for _ in range(self.dice.randint(1, most))]

    def model(self):
        return self.dice.choices(list(self.schema), [1 + min(len(self.differing[it]), 4) for it in self.schema])[0]

    def field(self, model, suits=lambda _: True, aim=0.15):
        fields = self.schema[model]
        pool = self.differing[model] if self.chance(aim) else fields
        names = [name for name in pool if suits(fields[name])] or [name for name in fields if suits(fields[name])]
        return self.dice.choice(names or ["id"])

    def relation(self, model, kinds=RELATIONS):
        """A searchable relation to one of the models in play, and that model. Gives id if there is none."""
        name = self.field(model, lambda it: it["type"] in kinds and it.get("relation") in self.schema and it["store"])
        return name, self.schema[model][name].get("relation", model)

    def ids(self, model):
        differing = sorted({record for records in self.differing[model].values() for record in records})
        pool = differing if differing and self.chance(0.7) else [int(key) for key in self.values[0][model]]
        return self.dice.sample(pool, min(len(pool), self.dice.randint(1, 4)))

    def guess(self, model, name):
        """A value that one of the twins holds."""
        record = self.dice.choice(self.differing[model].get(name) or self.ids(model))
        value = self.dice.choice(self.values)[model][str(record)].get(name, False)
        return value[0] if isinstance(value, list) else value

    def text(self, model):
        text = str(self.guess(model, self.field(model, lambda it: it["type"] == "char", aim=0.6)))
        return text if self.chance(0.5) else text[: self.dice.randint(2, 6)]

    def condition(self, model, depth=0):
        roll = self.dice.random()
        if roll < 0.5 and depth < 2:
            name, target = self.relation(model)
            if name != "id" and roll < 0.2:
                return [name, self.dice.choice(["ilike", "ilike", "not ilike", "=", "=like"]), self.text(target)]
            if name != "id" and (roll < 0.4 or self.version < 17):
                path, *rest = self.condition(target, depth + 1)
                return [f"{name}.{path}", *rest]
            if self.version >= 17:
                return [name, self.dice.choice(["any", "not any"]), self.domain(target, depth + 1)]
        if roll < 0.6:
            return ["display_name", "ilike", self.text(model)]
        name = self.field(model, lambda it: it["searchable"] and it["type"] in ("char", "selection", *NUMBERS, *DATES))
        value = self.guess(model, name)
        if value is False or self.chance(0.15):
            return [name, self.dice.choice(["=", "!="]), False]
        if self.schema[model][name]["type"] == "char" and self.chance(0.6):
            return [name, self.dice.choice(["ilike", "not ilike", "like"]), value[:4]]
        return [name, "in", [value]] if self.chance(0.2) else [name, self.dice.choice(["=", "!=", ">", "<="]), value]

    def domain(self, model, depth=0):
        shape = self.dice.choice([[], [0], [0], [0], ["!", 0], ["|", 0, 0], [0, 0]])
        return [term or self.condition(model, depth) for term in shape]

    def column(self, model, kinds=("char", "selection", "boolean", "many2one", *NUMBERS, *DATES)):
        return self.field(model, lambda it: it["store"] and it["type"] in kinds)

    def order(self, model):
        return f"{self.column(model)} {self.dice.choice(['asc', 'desc'])}, id"

    def fields(self, model):
        return self.some(lambda: self.field(model, lambda it: it["type"] != "binary", aim=0.3), 6)

    def specification(self, model, depth=0):
        wanted = {name: {} for name in self.fields(model)}
        name, target = self.relation(model)
        if name != "id" and depth < 2 and self.chance(0.7):
            wanted[name] = {"fields": {"display_name": {}, **self.specification(target, depth + 1)}}
            if self.schema[model][name]["type"] != "many2one" and self.chance(0.3):
                wanted[name]["order"] = self.order(target)
        return wanted

    def grouping(self, model):
        name = self.column(model, ("many2one",)) if self.chance(0.4) else self.column(model)
        return f"{name}:month" if self.schema[model][name]["type"] in DATES else name

    def aggregate(self, model):
        name = self.column(model, ("char", *NUMBERS))
        return f"{name}:{self.dice.choice(['max', 'min', 'count_distinct'])}"

    def export_column(self, model):
        name, target = self.relation(model)
        steps = [name, self.column(target)] if name != "id" and self.chance(0.5) else [self.column(model)]
        # For "id", Odoo makes up a random external id.
        return "/".join(".id" if step == "id" else step for step in steps)

    def new_values(self, model):
        name = self.column(model, ("char", "many2one"))
        return {name: self.guess(model, name)}

    def context(self):
        return self.dice.choices([{}, {"active_test": False}, {"lang": "en_US"}, {"show_email": True}], [20, 4, 2, 1])[
            0
        ]
