//! `load`: rows of text that create records, or change those that an id column names.

use serde_json::{Map, Value};

use super::arguments::names_in;
use super::export::{Ending, column};
use super::{Checked, Inspection, MAX_DEPTH, malformed, too_deep};
use crate::condition::is_falsy;
use crate::method::Access;
use crate::permit::Action;
use crate::refusal::Refusal;
use crate::schema::{Field, Kind, Model};

/// The columns that fill one model: the call's own, or the lines of a one2many.
struct Table<'a> {
    model: &'a Model,
    /// The one2many fields that lead here.
    route: Vec<&'a Field>,
    columns: Vec<Column<'a>>,
    /// A column would open a private record of this table, or give it lines that copy its fields.
    exposes: bool,
}

struct Column<'a> {
    position: usize,
    /// Within its table's model.
    spelling: String,
    /// None for a column that names the table's own record.
    field: Option<&'a Field>,
    ending: Ending,
    /// The private fields with which Odoo compares a name in this column.
    compared: Vec<&'a Field>,
}

impl<'a> Inspection<'a> {
    pub(super) fn import(&mut self, columns: &Value, rows: &Value) -> Checked {
        let mut tables = vec![Table { model: self.model, route: Vec::new(), columns: Vec::new(), exposes: false }];
        for (position, name) in names_in(columns, "`fields`")?.into_iter().enumerate() {
            self.import_column(position, name, &mut tables)?;
        }
        tables.sort_by_key(|table| table.route.len());
        let wrong = || malformed("`data`", "a list of rows, each a list of texts");
        let mut latest: Vec<Option<usize>> = vec![None; tables.len()];
        for row in rows.as_array().ok_or_else(wrong)? {
            let cells = row.as_array().filter(|it| !it.iter().any(|it| it.is_array() || it.is_object()));
            for (index, table) in tables.iter().enumerate() {
                let parent = table.route.split_last().and_then(|(field, above)| {
                    let holder = tables.iter().position(|other| same_route(&other.route, above));
                    Some((latest.get(holder?).copied()??, *field))
                });
                let is_first = latest.get(index).is_some_and(Option::is_none) && table.route.is_empty();
                let write = self.import_row(table, cells.ok_or_else(wrong)?, parent, is_first || tables.len() == 1)?;
                if let Some(slot) = latest.get_mut(index) {
                    *slot = write.or(*slot);
                }
            }
        }
        Ok(())
    }

    fn import_column(&mut self, position: usize, name: &str, tables: &mut Vec<Table<'a>>) -> Checked {
        self.count_parts(tables.len())?;
        let (path, ending) = column(name)?;
        let (mut model, mut route, mut field) = (self.model, Vec::<&Field>::new(), None);
        self.unfiltered(model, "import")?;
        for step in path.split('.').filter(|_| !path.is_empty()) {
            if field.is_some() {
                return Err(Refusal::bad_request(
                    "An import can fill the lines of a one2many, and no other relation's.",
                ));
            }
            let next = self.field(model, step)?;
            self.writable(next, None, false)?;
            if let Some(holder) = tables.iter_mut().find(|table| same_route(&table.route, &route)) {
                holder.exposes |= self.exposes_holder(next);
            }
            if next.kind == Kind::One2many {
                model = self.target(next)?;
                self.may(Access::Write, model)?;
                self.unfiltered(model, "import")?;
                route.push(next);
                if route.len() > MAX_DEPTH {
                    return Err(too_deep());
                }
            } else {
                field = Some(next);
            }
            if !tables.iter().any(|table| same_route(&table.route, &route)) {
                tables.push(Table { model, route: route.clone(), columns: Vec::new(), exposes: false });
            }
        }
        let referred = field.map_or(Some(model).filter(|_| !route.is_empty()), |field| self.schema.target(field));
        let mut compared = Vec::new();
        match referred {
            Some(target) if ending == Ending::Field => compared = self.lookup_by_name(target)?,
            Some(target) => self.unfiltered(target, "import links to them")?,
            None => {}
        }
        let parts = [
            field.map(|field| field.name.as_str()),
            match ending {
                Ending::Field => field.is_none().then_some("display_name"),
                Ending::DatabaseId => Some(".id"),
                Ending::ExternalId => Some("id"),
            },
        ];
        let spelling = parts.into_iter().flatten().collect::<Vec<_>>().join("/");
        if let Some(table) = tables.iter_mut().find(|table| same_route(&table.route, &route)) {
            table.columns.push(Column { position, spelling, field, ending, compared });
        }
        Ok(())
    }

    /// A row that is blank for a table only continues the lines of the row above, unless it must start a record.
    fn import_row(
        &mut self,
        table: &Table,
        cells: &[Value],
        parent: Option<(usize, &Field)>,
        starts_record: bool,
    ) -> Checked<Option<usize>> {
        self.count_parts(table.columns.len().max(1))?;
        let mut values = Map::new();
        for column in &table.columns {
            let cell = cells.get(column.position).unwrap_or(&Value::Null);
            if let Some(field) = column.field {
                self.not_scrubbed_text(field, cell)?;
            }
            self.cell_names_no_private(table, column, cell);
            values.insert(column.spelling.clone(), cell.clone());
        }
        if values.values().all(is_falsy) && !(starts_record && table.route.is_empty()) {
            return Ok(None);
        }
        let id = values.get(".id").and_then(id_in);
        let is_filled = |key: &str| values.get(key).is_some_and(|cell| !is_falsy(cell));
        // Python reads more spellings of a number, and would change a record that the audit does not name.
        if id.is_none() && is_filled(".id") {
            return Err(malformed("Each cell of a `.id` column", "a whole number in digits, or empty"));
        }
        // An external id names a record if it exists, and makes one if not. Only a line can be named by its label.
        let may_exist = id.is_some() || is_filled("id") || !table.route.is_empty() && is_filled("display_name");
        if id.is_none() {
            self.hold_method(table.model, Action::Create.as_str());
            values.extend(self.defaults_for(table.model, &values)?);
        }
        let action = if may_exist { Action::Write } else { Action::Create };
        let write = self.note_write(table.model, action, id.into_iter().collect(), parent)?;
        self.set_values(write, values);
        Ok(write)
    }

    fn cell_names_no_private(&mut self, table: &Table, column: &Column, cell: &Value) {
        if is_falsy(cell) {
            return;
        }
        self.looks_up_no_private(&column.compared, cell.as_str().is_some_and(|name| !name.contains('@')));
        let exposed = match column.field {
            Some(link) => self.schema.target(link).filter(|_| self.is_copying_link(link)),
            None => table.exposes.then_some(table.model),
        };
        let Some(model) = exposed else { return };
        match (column.ending, id_in(cell), cell.as_str()) {
            // To Odoo, "0" is an empty link.
            (Ending::DatabaseId, Some(0), _) => {}
            (Ending::DatabaseId, Some(id), _) => self.none_private(model, &[id]),
            (Ending::ExternalId, _, Some(external_id)) => self.external_id_not_private(model, external_id),
            _ => self.none_private_by_name(model),
        }
    }
}

fn id_in(cell: &Value) -> Option<i64> {
    cell.as_i64().or_else(|| cell.as_str()?.trim().parse().ok())
}

fn same_route(one: &[&Field], other: &[&Field]) -> bool {
    one.iter().map(|field| field.id).eq(other.iter().map(|field| field.id))
}
