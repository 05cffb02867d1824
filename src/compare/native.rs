//! When SQL's own equality of two native parts is that of the rule.
//!
//! Engines call a bigint equal to a nearby double, and a month equal to 30 days. So native parts
//! are compared only once both have one lossless type.

use chrono_tz::Tz;

use super::operand::Operand;
use crate::base::Sides;
use crate::sql::SqlType;
use crate::value::{Kind, Kinds, Rule, Type};

/// The type in which two cells that both have a native part are equal exactly when `rule`, with no
/// leeway, calls them the same.
pub fn common_type(operands: Sides<&Operand>, rule: &Rule) -> Option<SqlType> {
    let Sides { source, target } = operands.map(|operand| &operand.layout);
    let kinds = kinds_of_both(operands);
    let in_utc = rule.sides.iter().all(|side| side.zone == Tz::UTC);
    let is_untyped = [source, target]
        .iter()
        .any(|layout| layout.value_type == Type::Untyped);
    match (source.sql, target.sql) {
        // An interval's text is not its length, and JSON's text is not its structure.
        (SqlType::Interval | SqlType::Json, _) => None,
        // Between documents, text is never an ObjectId.
        (SqlType::Text, _)
            if rule.documents && source.value_type.kind() != target.value_type.kind() =>
        {
            None
        }
        // A CSV cell may spell an ObjectId in capitals.
        (SqlType::Text, _) if kinds.has(Kind::ObjectId) && is_untyped => None,
        (SqlType::Date, SqlType::Date) if kinds.only(Kinds::of(&[Kind::Date])) => {
            Some(SqlType::Date)
        }
        // When clocks go back, one local time is the same as two instants.
        _ if !in_utc && kinds.any_of(Kinds::of(&[Kind::Local, Kind::Date])) => None,
        // Documents keep a date as its midnight.
        (SqlType::Date, SqlType::Timestamp) | (SqlType::Timestamp, SqlType::Date) if in_utc => {
            Some(SqlType::Timestamp)
        }
        (one, other) if one == other => Some(one),
        (one, other) => common_decimal(one, other),
    }
}

/// Whether a column has cells that are told apart only by their stored parts.
pub fn needs_stored_parts(operands: Sides<&Operand>, rule: &Rule) -> bool {
    let kinds = kinds_of_both(operands);
    let mixes_null_and_absent = rule.documents && kinds.has(Kind::Null) && kinds.has(Kind::Absent);
    mixes_null_and_absent
        || operands
            .iter()
            .any(|operand| operand.stats.unrepresentable > 0)
}

fn kinds_of_both(operands: Sides<&Operand>) -> Kinds {
    operands
        .source
        .stats
        .kinds
        .union(operands.target.stats.kinds)
}

/// The narrowest decimal that holds every value of two exact number types, if the engine has one.
fn common_decimal(one: SqlType, other: SqlType) -> Option<SqlType> {
    let (one_whole, one_scale) = one.digits()?;
    let (other_whole, other_scale) = other.digits()?;
    let scale = one_scale.max(other_scale);
    let precision = one_whole.max(other_whole) + scale;
    (precision <= SqlType::MAX_DIGITS).then_some(SqlType::Decimal { precision, scale })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_numbers_meet_only_in_a_type_that_loses_no_digit() {
        let decimal = |precision, scale| SqlType::Decimal { precision, scale };
        assert_eq!(
            common_decimal(SqlType::Integer, decimal(12, 2)),
            Some(decimal(21, 2))
        );
        assert_eq!(common_decimal(decimal(38, 0), decimal(2, 1)), None);
        assert_eq!(common_decimal(SqlType::Integer, SqlType::Double), None);
    }
}
