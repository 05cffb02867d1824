//! Phrases and labelled lines that several reports share.

use super::page::{Fact, fact};
use crate::base::{Side, Sides, count};
use crate::compare::InputRead;
use crate::plan::Term;

/// Stands in place of a column's name for a case or a setting that is about no one column.
pub const WHOLE_ROWS: &str = "whole rows";

/// Names a column as `orders.amount`, or the whole table as `orders`.
pub fn subject(table: &str, column: Option<&str>) -> String {
    match column {
        Some(column) => format!("{table}.{column}"),
        None => table.to_owned(),
    }
}

/// Shows a term after its column, if it has one, such as `amount: scale = 2`.
pub fn term_text(term: &Term) -> String {
    match &term.column {
        Some(column) => format!("{column}: {}", term.text),
        None => term.text.clone(),
    }
}

/// One line for each term, all under the same label.
pub fn labelled_terms(label: &str, terms: &[Term]) -> Vec<Fact> {
    terms
        .iter()
        .map(|term| fact(label, term_text(term)))
        .collect()
}

/// One line for each side, which says what was read and how many rows it had.
pub fn read_facts(read: &Sides<InputRead>) -> Vec<Fact> {
    let mut facts = Vec::new();
    for side in Side::BOTH {
        let input = &read[side];
        let rows = count(input.rows, "row");
        let text = match &input.each {
            Some(array) => format!("{}, each of {array}, {rows}", input.object),
            None => format!("{}, {rows}", input.object),
        };
        facts.push(fact(side.name(), text));
    }
    facts
}
