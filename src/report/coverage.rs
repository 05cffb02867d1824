//! The account as reports show it: what was compared, and what each agreement excused.

use crate::base::count;
use crate::compare::{Coverage, TableResult};
use crate::plan::{State, Term};

/// How many lines of one label a terminal shows. JSON and HTML have them all.
pub const MAX_ON_A_TERMINAL: usize = 12;

pub type Fact = (String, String);

/// `3 tables, 1,200 rows, 9,600 cells`
pub fn compared(coverage: &Coverage) -> String {
    format!(
        "{}, {}, {}",
        count(coverage.tables, "table"),
        count(coverage.rows, "row"),
        count(coverage.cells, "cell")
    )
}

/// What the terms of one of the table's agreements let through: `1,234 cells`, or `trim: 3 cells, ignore_case: 1 cell`.
pub fn excused_by(table: &TableResult, agreement: &Term) -> String {
    let counts: Vec<_> = table
        .excused
        .iter()
        .filter(|each| each.column == agreement.column)
        .collect();
    match &counts[..] {
        // Vouching changes no comparison.
        [] if agreement.text == "lossless = true" => "nothing".to_owned(),
        [] => "not counted".to_owned(),
        [one] => count(one.count, one.unit()),
        several => {
            let named = several
                .iter()
                .map(|each| format!("{}: {}", each.term, count(each.count, each.unit())));
            named.collect::<Vec<_>>().join(", ")
        }
    }
}

/// `orders.amount`, or `orders` for a term of the whole table.
pub fn subject(table: &TableResult, term: &Term) -> String {
    term.column.as_ref().map_or(table.name.clone(), |column| {
        format!("{}.{column}", table.name)
    })
}

/// A line for each agreement, those that excuse the most first.
pub fn agreement_lines(tables: &[&TableResult]) -> Vec<String> {
    let mut all: Vec<_> = tables
        .iter()
        .flat_map(|table| table.agreements.iter().map(move |term| (*table, term)))
        .collect();
    all.sort_by_key(|(table, term)| {
        let own = table
            .excused
            .iter()
            .filter(|each| each.column == term.column);
        std::cmp::Reverse(own.map(|each| each.count).sum::<u64>())
    });
    let line = |(table, term): (&TableResult, &Term)| {
        format!(
            "{}: {} (excused: {})",
            subject(table, term),
            term.text,
            excused_by(table, term)
        )
    };
    all.into_iter().map(line).collect()
}

/// A line for each table that is not read as it is stored. Those with a file's layout come before those with only types.
pub fn reading_lines(tables: &[&TableResult]) -> Vec<String> {
    let mut tables: Vec<_> = tables
        .iter()
        .filter(|table| !table.readings.is_empty())
        .collect();
    tables.sort_by_key(|table| table.readings.iter().all(|term| term.column.is_some()));
    let line = |table: &&&TableResult| {
        let terms: Vec<String> = table.readings.iter().map(super::run::term_text).collect();
        format!(
            "{}: {}",
            table.name,
            at_most(terms, MAX_ON_A_TERMINAL).join("; ")
        )
    };
    tables.iter().map(line).collect()
}

/// The objects that were not compared, under the labels `unread`, `excused` and `exempt`, with a line for each reason.
pub fn object_facts(coverage: &Coverage, most: usize) -> Vec<Fact> {
    let mut by_reason: indexmap::IndexMap<(usize, &str, String), Vec<String>> = Default::default();
    for object in coverage
        .objects
        .iter()
        .flat_map(|account| account.objects())
    {
        let key = match &object.state {
            State::Compared => continue,
            State::Unread(_) => (0, "unread", String::new()),
            State::Excused(why) => (1, "excused", format!(" ({why})")),
            State::Exempt(what) => (2, "exempt", format!(" ({what})")),
        };
        by_reason.entry(key).or_default().push(object.name.clone());
    }
    by_reason.sort_keys();
    let fact = |((_, label, reason), names): ((usize, &str, String), Vec<String>)| {
        (
            label.to_owned(),
            format!("{}{reason}", at_most(names, most).join(", ")),
        )
    };
    by_reason.into_iter().map(fact).collect()
}

/// What opens a report on the terminal.
pub fn facts(coverage: &Coverage, tables: &[&TableResult]) -> Vec<Fact> {
    let mut facts = vec![("compared".to_owned(), compared(coverage))];
    facts.extend(
        object_facts(coverage, MAX_ON_A_TERMINAL)
            .into_iter()
            .filter(|(label, _)| label != "exempt"),
    );
    facts.extend(term_facts(tables));
    facts
}

/// The agreements with their counts, and the keys that say how data is read.
pub fn term_facts(tables: &[&TableResult]) -> Vec<Fact> {
    let labelled = |label: &'static str, lines| {
        at_most(lines, MAX_ON_A_TERMINAL)
            .into_iter()
            .map(move |line| (label.to_owned(), line))
    };
    labelled("agreed", agreement_lines(tables))
        .chain(labelled("read as", reading_lines(tables)))
        .collect()
}

fn at_most(mut items: Vec<String>, most: usize) -> Vec<String> {
    if items.len() > most {
        let more = items.split_off(most).len();
        items.push(format!("and {} more", crate::base::grouped(more as u64)));
    }
    items
}
