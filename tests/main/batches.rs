//! Cases run in batches, over their own keys. That has to equal running each alone on the whole
//! table.

use proofload::internals::base::{Side, Sides};
use proofload::internals::compare::{Finding, Mode, Purpose};
use proofload::internals::connect::Column;
use proofload::internals::run::judge;
use proofload::internals::testpack::{Action, Case, CellText, check_generated};
use proofload::internals::value::{Type, Value};

use crate::memory::{Memory, engine, load};

const NAMES: [&str; 3] = ["id", "n", "s"];
const CONFIG: &str = "[tables.t]\nkey = ['id']\nwhere = 'n is distinct from 9'
    columns.id.transform = 'lower(id)'\ncolumns.n = { type = 'decimal', transform = 'round(n, 1)' }";

fn table(rows: &Sides<Vec<Vec<Value>>>) -> proofload::internals::compare::StagedTable {
    let columns = NAMES.map(|name| Column::new(name, Type::Untyped)).to_vec();
    let sides = Sides::new(|side| Memory::new(columns.clone(), rows[side].clone()));
    load(&engine(None), sides, CONFIG, Purpose::Compare).unwrap()
}

fn value(text: &CellText) -> Value {
    text.spelled().map_or(Value::Null, Value::Text)
}

/// The whole table with the case's edits really made.
fn edited(mut rows: Sides<Vec<Vec<Value>>>, case: &Case) -> Sides<Vec<Vec<Value>>> {
    for edit in &case.edits {
        let rows = &mut rows[edit.side];
        let place = edit
            .key
            .first()
            .and_then(|(_, id)| rows.iter().position(|row| row[0] == value(id)));
        let (place, cells) = match &edit.action {
            Action::Set(cells) => (place.unwrap(), &cells[..]),
            Action::Insert(cells) => (rows.len(), &cells[..]),
            Action::Delete => {
                rows.remove(place.unwrap());
                continue;
            }
            Action::Duplicate => {
                rows.push(rows[place.unwrap()].clone());
                continue;
            }
            Action::Document { .. } => panic!("there are no documents"),
        };
        rows.extend(
            matches!(edit.action, Action::Insert(_)).then(|| vec![Value::Null; NAMES.len()]),
        );
        cells.iter().for_each(|(name, text)| {
            rows[place][NAMES.iter().position(|each| *each == name.value).unwrap()] = value(text)
        });
    }
    rows
}

#[test]
fn a_batch_gives_what_each_case_gives_alone() {
    let row = |cells: [&str; 3]| cells.map(Value::text).to_vec();
    let shared = vec![
        row(["a", "1.5", "x"]),
        row(["Ab", "2", "y"]),
        row(["c", "9", "z"]),
        row(["twice", "1", "p"]),
        row(["TWICE", "1", "p"]),
    ];
    let rows = Sides::new(|side| {
        [
            shared.clone(),
            vec![row(["differs", "1", side.name()])],
            vec![row([side.name(), "1", ""])],
        ]
        .concat()
    });
    let whole = table(&rows);
    // A case has no need of what explains a finding.
    let bare = |finding: Finding| Finding {
        cause: None,
        expected: None,
        cells: Default::default(),
        ..finding
    };
    let findings_of = |table| {
        judge(&table, Mode::Settings, None)
            .unwrap()
            .findings
            .into_iter()
            .map(bare)
            .collect::<Vec<_>>()
    };
    let before = findings_of(whole.clone());
    let (result, cases) = check_generated(
        &whole.engine,
        &[proofload::internals::plan::Entry::Paired(Box::new(
            whole.plan.clone(),
        ))],
        3,
    )
    .unwrap();
    assert!(
        cases.len() > 150
            && before.len() == 3
            && Side::BOTH.iter().all(|side| cases
                .iter()
                .any(|case| case.edits.iter().any(|edit| edit.side == *side)))
    );
    for (case, batched) in cases
        .iter()
        .zip(&result.cases)
        .filter(|(case, _)| case.column.is_none())
        .chain(cases.iter().zip(&result.cases).step_by(4))
    {
        let mut alone = findings_of(table(&edited(rows.clone(), case)));
        alone.retain(|finding| !before.contains(finding));
        assert_eq!(alone, batched.observed, "{}", case.name);
    }
}
