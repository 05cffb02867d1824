//! Inferring from the source's rows what no catalog declares: a column's type, and a table's key.

use std::collections::HashSet;
use std::ops::ControlFlow;

use crate::base::{Result, Side};
use crate::compare::SideRows;
use crate::engine::Engine;
use crate::plan::{ColumnPlan, TablePlan};
use crate::sql::Expr;
use crate::stage::names;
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

/// What the source's rows suggest for one table.
pub struct Inferred {
    /// Each untyped column whose cells all read as one type, and the name of that type.
    pub types: Vec<(String, &'static str)>,
    /// `None` if no key was looked for. It is empty if none was found.
    pub key: Option<Vec<String>>,
}

/// Whether both sides have the column, and neither gives it a type.
pub fn is_untyped(column: &ColumnPlan) -> bool {
    column.fields.iter().all(|field| {
        field
            .as_ref()
            .is_some_and(|field| field.layout.value_type == Type::Untyped)
    })
}

pub fn examine(engine: &Engine, plan: &TablePlan, needs_key: bool) -> Result<Inferred> {
    engine.progress().step("reading", &plan.name);
    let rows = SideRows::read(engine, plan, Side::Source)?;
    let key = if needs_key {
        Some(find_key(engine, plan, &rows)?)
    } else {
        None
    };
    Ok(Inferred {
        types: common_types(engine, plan, &rows)?,
        key,
    })
}

/// The types that a column's cells have all read as so far.
struct TypeGuess {
    candidates: Vec<(&'static str, Type)>,
    fractions: Fractions,
}

impl TypeGuess {
    fn new() -> TypeGuess {
        let candidates = CANDIDATE_TYPES
            .into_iter()
            .filter_map(|name| Some((name, Type::named(name)?)));
        TypeGuess {
            candidates: candidates.collect(),
            fractions: Fractions::default(),
        }
    }

    /// It breaks once no type is left.
    fn observe(&mut self, cell: &Value) -> ControlFlow<()> {
        if let Some(text) = cell.spelled() {
            self.candidates
                .retain(|(_, as_type)| reads_as(&text, as_type, &mut self.fractions));
        }
        if self.candidates.is_empty() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }

    fn best(&self) -> Option<&'static str> {
        match self.candidates.first()?.0 {
            "decimal" if self.fractions.zeros_may_be_data() => None,
            name => Some(name),
        }
    }
}

fn common_types(
    engine: &Engine,
    plan: &TablePlan,
    rows: &SideRows,
) -> Result<Vec<(String, &'static str)>> {
    let mut columns = Vec::new();
    let mut guesses = Vec::new();
    for column in plan.columns.iter().filter(|column| is_untyped(column)) {
        if let Some(field) = &column.fields.source
            && rows.totals.filled[field.index] > 0
        {
            columns.push(field.index);
            guesses.push((&column.name, TypeGuess::new()));
        }
    }
    if !columns.is_empty() {
        rows.for_each_cell(engine, &columns, |place, cell| {
            guesses[place].1.observe(cell)
        })?;
    }
    Ok(guesses
        .into_iter()
        .filter_map(|(name, guess)| Some((name.clone(), guess.best()?)))
        .collect())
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
fn find_key(engine: &Engine, plan: &TablePlan, source: &SideRows) -> Result<Vec<String>> {
    let row_count = source.totals.rows;
    if row_count == 0 {
        return Ok(Vec::new());
    }
    let mut columns = Vec::new();
    for column in &plan.columns {
        if column.is_paired()
            && column.ignored.is_none()
            && let Some(field) = &column.fields.source
            && source.totals.filled[field.index] == row_count
        {
            columns.push(KeyColumn {
                name: &column.name,
                index: field.index,
            });
        }
    }
    for key in candidate_keys(&columns) {
        let indexes: Vec<usize> = key.iter().map(|column| column.index).collect();
        let rows = source.every_row(engine, &indexes)?;
        let parts = indexes
            .iter()
            .flat_map(|&index| [names::native(index).expr(), rows.stored(index)]);
        let distinct = rows
            .table
            .select()
            .column(Expr::count_rows())
            .group_by(parts);
        if engine.count(&distinct.table())? == row_count {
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
