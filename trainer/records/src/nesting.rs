//! Objects that hold many records: SQuAD's articles, a wrapper around a list, and columns side by side.

use serde_json::Value;

use crate::{FieldMap, Line, line::Fields, names::Role};

/// The field that says which part of a data set a record is from.
pub const SPLIT: &str = "split";
/// Each level is searched twice, so there must be few.
const LEVELS: usize = 6;

/// The records in `line`, which is most often itself.
pub fn unfold(line: Line, map: &FieldMap) -> Vec<Line> {
    let Some(records) = records_in(&line.fields, map, LEVELS) else { return vec![line] };
    let placed = |(number, fields)| Line { place: format!("{}, question {number}", line.place), fields };
    (1..).zip(records).map(placed).collect()
}

/// `None` where `fields` is one record, or holds none.
fn records_in(fields: &Fields, map: &FieldMap, levels: usize) -> Option<Vec<Fields>> {
    let below = levels.checked_sub(1)?;
    // Hugging Face's viewer puts each record under "row".
    if let Some(row) = fields.get("row").and_then(Value::as_object).filter(|_| fields.contains_key("row_idx"))
    {
        return Some(vec![row.clone()]);
    }
    let holds_questions = |value: &Value| {
        value
            .as_object()
            .is_some_and(|inner| map.has_question(inner) || records_in(inner, map, below).is_some())
    };
    if fields.len() > 1
        && fields.values().all(|value| value.as_object().is_some_and(|one| map.has_question(one)))
    {
        return Some(fields.iter().filter_map(|(id, value)| Some(with_id(id, value.as_object()?))).collect());
    }
    if let (Some(Value::Array(names)), Some(Value::Array(rows))) =
        (fields.get("columns"), fields.get("data").or(fields.get("rows")))
        && rows.iter().all(Value::is_array)
    {
        let row = |row: &Value| {
            names
                .iter()
                .zip(row.as_array()?)
                .map(|(name, cell)| Some((name.as_str()?.into(), cell.clone())))
                .collect()
        };
        return rows.iter().map(row).collect();
    }
    let has_own = fields.iter().any(|(key, value)| Role::Question.rank(key).is_some() && !value.is_array());
    let lists = fields.iter().filter_map(|(key, value)| Some((key, value.as_array()?)));
    let lists: Vec<_> = lists.filter(|(_, list)| !has_own && list.iter().any(holds_questions)).collect();
    let records = |list: &Vec<Value>| {
        list.iter().flat_map(|one| inheriting(one, fields, map, below)).collect::<Vec<_>>()
    };
    let of_its_part = |(name, list): (&String, _)| {
        let mut records = records(list);
        for record in &mut records {
            record.entry(SPLIT).or_insert(name.as_str().into());
        }
        records
    };
    match lists[..] {
        [(_, list)] => Some(records(list)),
        [_, _, ..] => Some(lists.into_iter().flat_map(of_its_part).collect()),
        _ if map.has_question(fields) => transposed(fields),
        _ => None,
    }
}

fn with_id(id: &str, fields: &Fields) -> Fields {
    [(Role::Id.key().to_owned(), id.into())].into_iter().chain(fields.clone()).collect()
}

/// A SQuAD question gets its paragraph's context, and its article's title.
fn inheriting(child: &Value, parent: &Fields, map: &FieldMap, levels: usize) -> Vec<Fields> {
    let child = child.as_object().cloned().unwrap_or_default();
    let is_childless =
        !map.has_question(&child) && child.values().any(|value| value.as_array().is_some_and(Vec::is_empty));
    let mut records = records_in(&child, map, levels)
        .unwrap_or_else(|| if is_childless { Vec::new() } else { vec![child] });
    for (key, value) in parent.iter().filter(|(key, value)| value.is_string() && Role::Id.rank(key).is_none())
    {
        for record in &mut records {
            record.entry(key).or_insert_with(|| value.clone());
        }
    }
    records
}

/// Columns of one length as rows. A column is a list, or pandas's object with a key for each row.
pub(super) fn transposed(columns: &Fields) -> Option<Vec<Fields>> {
    let cells = |column: &'_ Value| -> Option<Vec<Value>> {
        match column {
            Value::Array(cells) => Some(cells.clone()),
            Value::Object(cells) if cells.keys().all(|key| key.parse::<u64>().is_ok()) => {
                Some(cells.values().cloned().collect())
            }
            _ => None,
        }
    };
    if !columns.values().all(|column| column.is_array() || column.is_object()) {
        return None;
    }
    let all: Vec<Vec<Value>> = columns.values().map(cells).collect::<Option<_>>()?;
    let length = all.first()?.len();
    let row = |at: usize| columns.keys().cloned().zip(all.iter().map(|column| column[at].clone())).collect();
    all.iter().all(|column| column.len() == length).then(|| (0..length).map(row).collect())
}
