//! Puts the encoding behind a server's digests on trial: values that differ as little as they can have
//! to get different digests.

use std::collections::HashMap;

use crate::base::{Error, Result};
use crate::connect::digests::{Digests, Encoded};
use crate::pair::{digest_of_values, parse_bucket};
use crate::rows::RowWriter;
use crate::testpack::hard_values;
use crate::value::{Rule, Spelling, Type, Value, moment, number, read};

/// Texts that an encoding could confuse with each other, with NULL, or with the end of a cell. Other
/// types take those that they can read.
const CLOSE_SPELLINGS: [&str; 22] = [
    "", " ", "a", "A", "a ", "aa", "N", "N:", "1:a", ";", "\u{e9}", "e\u{301}", "?", "0", "1",
    "-1", "10", "11", "100", "0.1", "[1]", "[\"1\"]",
];

/// This many values are also tried in every pair, to see where one cell ends and the next begins.
const MAX_PAIRED: usize = 6;

/// Hard values of a type, each with its nearest neighbour. NULL and the shortest come first.
pub fn close_values(value_type: &Type) -> Vec<Value> {
    let mut values = vec![Value::Null];
    if *value_type != Type::ServerText {
        let spelled = CLOSE_SPELLINGS.iter();
        values.extend(spelled.filter_map(|text| read(text, &value_type.opened(), Spelling::Cell)));
    }
    for value in hard_values(value_type) {
        values.extend(next_after(&value, value_type));
        values.push(value);
    }
    values
        .iter()
        .filter_map(|value| value_type.store(value))
        .collect()
}

fn next_after(value: &Value, value_type: &Type) -> Option<Value> {
    Some(match (value, value_type) {
        (Value::Number(exact), Type::Decimal(Some(digits))) => {
            Value::Number(exact + number::scaled(1, digits.scale))
        }
        (Value::Number(exact), _) => Value::Number(exact + 1),
        (Value::Real(real), _) => Value::Real(real.next_up()),
        (Value::Float(float), _) => Value::Float(float.next_up()),
        (Value::Local(nanos), Type::Timestamp { digits, .. }) => {
            Value::Local(nanos + moment::tick(*digits))
        }
        (Value::Instant(nanos), Type::Timestamp { digits, .. }) => {
            Value::Instant(nanos + moment::tick(*digits))
        }
        (Value::Binary(bytes), _) => Value::Binary([bytes, &[0][..]].concat()),
        (Value::Uuid(bits), _) => Value::Uuid(bits ^ 1),
        _ => return None,
    })
}

/// Finds two rows of different values that get one digest, and names their values.
///
/// `echoes` has each value that the server took, and what a scan reads it as. Digests that are made
/// here take part too, since another kind of server would give those.
pub fn collision(
    server: &dyn Digests,
    cell: Encoded,
    salt: &[u8],
    echoes: &[(Value, Value)],
) -> Result<Option<[String; 2]>> {
    let mut places = Vec::from_iter((0..echoes.len()).map(|place| [place, 0]));
    let paired = 0..echoes.len().min(MAX_PAIRED);
    for first in paired.clone() {
        places.extend(paired.clone().skip(1).map(|second| [first, second]));
    }
    let sent = Vec::from_iter(places.iter().map(|row| row.map(|place| &echoes[place].0)));
    let rows = Vec::from_iter(places.iter().map(|row| row.map(|place| &echoes[place].1)));

    let mut digests = Vec::new();
    let mut out = RowWriter::new(3, 0, |chunk| {
        for (_, row) in chunk.rows() {
            let (place, _, digest) = parse_bucket(row)?;
            digests.extend(rows.get(place).map(|row| (digest, *row)));
        }
        Ok(())
    });
    server.try_encoding(salt, cell, &sent, &mut out)?;
    out.finish()?;
    if digests.len() != rows.len() {
        return Err(Error::new("the server gave no digest for some test values"));
    }
    for row in &rows {
        digests.extend(digest_of_values(salt, row, cell.1).map(|digest| (digest, *row)));
    }
    Ok(first_collision(digests))
}

fn first_collision(digests: Vec<([u8; 32], [&Value; 2])>) -> Option<[String; 2]> {
    let rule = Rule::default();
    let mut seen = HashMap::new();
    for (digest, row) in digests {
        let first = *seen.entry(digest).or_insert(row);
        if !first
            .iter()
            .zip(row)
            .all(|(one, other)| rule.same(one, other))
        {
            return Some([first, row].map(|row| format!("{:?}", row.map(Value::spelled))));
        }
    }
    None
}
