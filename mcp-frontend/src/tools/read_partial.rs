//! Reads what can be read of a page that Odoo refused as a whole, by halving until the culprits stand alone.

use std::collections::HashMap;

use serde_json::{Map, Value};

use crate::failure::Outcome;
use crate::firewall::{Caller, Fields, Operation};

pub type Record = Map<String, Value>;

#[derive(Default)]
pub struct Salvaged {
    pub records: HashMap<i64, Record>,
    pub refused_fields: Vec<String>,
}

/// `wanted` starts with `id`.
pub async fn read_partial(
    caller: &Caller,
    model: &str,
    ids: &[i64],
    wanted: &[String],
    fields: &Fields,
) -> Outcome<Salvaged> {
    // Reading only `id` checks no right, so a record is tried with a plain column.
    let plain = |name: &&str| fields.fields.get(*name).is_some_and(|field| field.store && field.relation.is_none());
    let others = wanted.get(1..).unwrap_or_default();
    let column = ["write_date"].into_iter().chain(others.iter().map(String::as_str)).find(plain).unwrap_or("id");
    let (readable, _) =
        halve(ids, |ids| Operation::new(model, "read", [ids.into(), [column].as_slice().into()]), caller).await?;
    let ids: Vec<_> = readable.iter().filter_map(id_of).collect();

    let read = |names: &[String]| Operation::new(model, "read", [ids.as_slice().into(), names.into()]);
    let (parts, refused_fields) = halve(others, read, caller).await?;
    let only_id = |id: &i64| (*id, Record::from_iter([("id".to_owned(), Value::from(*id))]));
    let mut records: HashMap<_, _> = ids.iter().map(only_id).collect();
    for part in parts {
        if let Some(record) = id_of(&part).and_then(|id| records.get_mut(&id)) {
            record.extend(part);
        }
    }
    Ok(Salvaged { records, refused_fields })
}

fn id_of(record: &Record) -> Option<i64> {
    record.get("id")?.as_i64()
}

/// Gives the rows of every group of items that Odoo accepts, and the single items that it refuses.
async fn halve<T: Clone>(
    items: &[T],
    read: impl Fn(&[T]) -> Operation,
    caller: &Caller,
) -> Outcome<(Vec<Record>, Vec<T>)> {
    let (mut rows, mut refused, mut groups) = (Vec::new(), Vec::new(), vec![items]);
    while let Some(group) = groups.pop().filter(|group| !group.is_empty()) {
        match caller.read::<Vec<Record>>(&read(group)).await {
            Ok(answer) => rows.extend(answer.body),
            Err(failure) if !failure.is_from_odoo() => return Err(failure),
            Err(_) if group.len() == 1 => refused.extend_from_slice(group),
            Err(_) => {
                let (first, second) = group.split_at(group.len() / 2);
                groups.extend([second, first]);
            }
        }
    }
    Ok((rows, refused))
}
