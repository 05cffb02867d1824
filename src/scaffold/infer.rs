//! Inferring from the source's rows what no catalog declares: a column's type, and a table's key.

use std::collections::HashSet;

use crate::base::Result;
use crate::compare::StagedTable;
use crate::plan::Field;
use crate::value::{Kind, Spelling, Type, Value, number, read};

/// The types that may be proposed. Where several fit a column, the first of them wins.
const CANDIDATE_TYPES: [&str; 8] = [
    "integer",
    "decimal",
    "boolean",
    "date",
    "timestamp",
    "time",
    "uuid",
    "json",
];

/// A column whose name ends with one of these may be a key.
const KEY_ENDINGS: [&str; 5] = ["id", "key", "code", "no", "number"];

/// The most columns that a proposed key may have.
const MAX_KEY_COLUMNS: usize = 3;

/// How the numbers of one column write their fractions.
#[derive(Default)]
struct Fractions {
    /// Each count of digits after the point that was seen.
    scales: HashSet<i64>,
    has_trailing_zero: bool,
}

impl Fractions {
    /// Where 1.10 stands beside 1.2, the zero may be data, as it is in a version number.
    fn zeros_may_be_data(&self) -> bool {
        self.has_trailing_zero && self.scales.len() > 1
    }
}

/// The name of a type that every cell of the source's `field` reads as, if there is one.
pub fn common_type(table: &StagedTable, field: &Field) -> Result<Option<&'static str>> {
    let mut candidates: Vec<(&'static str, Type)> = CANDIDATE_TYPES
        .into_iter()
        .filter_map(|name| Some((name, Type::named(name)?)))
        .collect();
    let mut fractions = Fractions::default();
    let rows = &table.rows.source;
    rows.each(&table.engine, &[field.index], "", |_, cells| {
        for text in cells.iter().filter_map(Value::spelled) {
            candidates.retain(|(_, as_type)| reads_as(&text, as_type, &mut fractions));
        }
        Ok(!candidates.is_empty())
    })?;
    let Some(&(name, _)) = candidates.first() else {
        return Ok(None);
    };
    let is_all_null = rows.columns[field.index].stats.filled == 0;
    if is_all_null || (name == "decimal" && fractions.zeros_may_be_data()) {
        return Ok(None);
    }
    Ok(Some(name))
}

/// Whether `text` is plainly a value of `as_type`. A number is also recorded in `fractions`.
///
/// This is stricter than reading: `1.0` is no integer here, and only an array or an object is JSON.
fn reads_as(text: &str, as_type: &Type, fractions: &mut Fractions) -> bool {
    let Some(value) = read(text, as_type, Spelling::Cell) else {
        return false;
    };
    match value {
        Value::Number(exact) => {
            let scale = exact.fractional_digit_count();
            fractions.scales.insert(scale);
            fractions.has_trailing_zero |= scale > number::fraction_digits(&exact);
            number::is_plain(text) && (*as_type != Type::WHOLE || !text.contains('.'))
        }
        value if *as_type == Type::Date => value.kind() == Kind::Date,
        Value::Json(inner) => matches!(*inner, Value::Array(_) | Value::Object(_)),
        _ => true,
    }
}

/// A column that could be part of a key: it is compared, and the source has no NULL in it.
#[derive(Clone, Copy)]
struct KeyColumn<'a> {
    name: &'a str,
    /// Its position among the source's staged columns.
    index: usize,
}

/// Finds columns that are filled and unique in the source. The result is empty if none are found.
pub fn find_key(table: &StagedTable) -> Result<Vec<String>> {
    let rows = &table.rows.source;
    if rows.rows == 0 {
        return Ok(Vec::new());
    }
    let mut columns = Vec::new();
    for column in &table.plan.columns {
        if column.is_paired()
            && column.ignored.is_none()
            && let Some(field) = &column.fields.source
            && rows.columns[field.index].stats.filled == rows.rows
        {
            columns.push(KeyColumn {
                name: &column.name,
                index: field.index,
            });
        }
    }
    for key in candidate_keys(&columns) {
        let parts: Vec<String> = key
            .iter()
            .map(|column| rows.select("b", column.index))
            .collect();
        let distinct = format!(
            "(SELECT DISTINCT {} FROM {} b)",
            parts.join(", "),
            rows.from
        );
        if table.engine.count(&distinct)? == rows.rows {
            return Ok(key.iter().map(|column| column.name.to_owned()).collect());
        }
    }
    Ok(Vec::new())
}

/// The keys to try, in order: a column called `id`, the first column that is named like a key, and
/// then the first one, two and three columns, as long as that is not all of `columns`.
fn candidate_keys<'a>(columns: &[KeyColumn<'a>]) -> Vec<Vec<KeyColumn<'a>>> {
    let mut keys = Vec::new();
    for column in columns {
        if column.name.eq_ignore_ascii_case("id") {
            keys.push(vec![*column]);
        }
    }
    if let Some(column) = columns
        .iter()
        .find(|column| is_named_like_a_key(column.name))
    {
        keys.push(vec![*column]);
    }
    let longest = columns.len().saturating_sub(1).min(MAX_KEY_COLUMNS);
    for length in 1..=longest {
        keys.push(columns[..length].to_vec());
    }
    keys
}

fn is_named_like_a_key(name: &str) -> bool {
    let name = name.to_lowercase();
    KEY_ENDINGS.into_iter().any(|ending| name.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn named_keys_are_tried_before_leading_columns() {
        let columns = [(0, "day"), (1, "shop_code"), (2, "ID")]
            .map(|(index, name)| KeyColumn { name, index });
        let tried: Vec<Vec<usize>> = candidate_keys(&columns)
            .iter()
            .map(|key| key.iter().map(|column| column.index).collect())
            .collect();
        assert_eq!(tried, [vec![2], vec![1], vec![0], vec![0, 1]]);
    }
}
