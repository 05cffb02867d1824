//! Equality and agreements in Spark's SQL.
//!
//! Elsewhere, Rust does this for whatever SQL cannot. A cluster cannot call back, so only what its
//! SQL can do exactly is here, and the rest is refused.

use bigdecimal::BigDecimal;
use chrono_tz::Tz;

use crate::base::{Error, Result, Side, Sides};
use crate::compare::operand::Operand;
use crate::sql::{Condition, Expr, SqlType};
use crate::value::{Distance, Leeway, Rounding, Rule, Scale, TextRole, Type, moment, number};

/// A value for each side's cells. Two cells are the same if those are equal, or are `near`.
pub struct Forms {
    pub values: Sides<Expr>,
    pub near: Option<Near>,
}

/// How far the target's value may be from the source's.
pub enum Near {
    Amount(BigDecimal),
    Percent(BigDecimal),
    Micros(i128),
}

impl Near {
    pub fn holds(&self, values: Sides<Expr>) -> Condition {
        let decimal = |number: &BigDecimal| Expr::raw(format!("{}BD", number.to_plain_string()));
        let distance = |target: Expr| target.operate("-", values.source.clone()).apply("abs");
        match self {
            Near::Amount(most) => distance(values.target).compare("<=", decimal(most)),
            Near::Percent(most) => {
                let allowed = values
                    .source
                    .clone()
                    .apply("abs")
                    .operate("*", decimal(most));
                distance(values.target)
                    .operate("*", Expr::integer(100))
                    .compare("<=", allowed)
            }
            Near::Micros(most) => {
                distance(values.target.cast("DECIMAL(20)")).compare("<=", Expr::integer(*most))
            }
        }
    }
}

/// # Errors
/// If Spark's SQL cannot compare these types exactly under the rule.
pub fn forms(operands: Sides<&Operand>, rule: &Rule) -> Result<Forms> {
    exact_forms(operands, rule).ok_or_else(|| {
        let Sides { source, target } = operands.map(|operand| &operand.layout.value_type);
        let terms = if rule.leeway.is_none() {
            ""
        } else {
            " under this agreement or tolerance"
        };
        Error::new(format!(
            "Spark cannot compare {source} with {target} exactly{terms}"
        ))
        .help("compare this table with no `engine`, or agree a `convert` to one type")
    })
}

fn exact_forms(operands: Sides<&Operand>, rule: &Rule) -> Option<Forms> {
    let Leeway {
        scale,
        within,
        precision,
        null_is_empty,
        trim,
        ..
    } = rule.leeway.clone();
    let supported = Leeway {
        scale,
        within,
        precision,
        null_is_empty,
        trim,
        ..Leeway::default()
    };
    if rule.leeway != supported
        || operands
            .iter()
            .any(|operand| operand.stats.unrepresentable > 0)
    {
        return None;
    }
    let types = operands.map(|operand| operand.layout.sql);
    let digits = types.map(|sql| {
        if sql == SqlType::Boolean {
            Some((1, 0))
        } else {
            sql.digits()
        }
    });
    let in_utc = rule.day_zone == Tz::UTC && rule.sides.iter().all(|side| side.zone == Tz::UTC);
    if let Some(digits) = digits.both() {
        of_numbers(operands, digits, &rule.leeway)
    } else if in_utc
        && types
            .iter()
            .all(|sql| matches!(sql, SqlType::Date | SqlType::Timestamp))
    {
        of_moments(operands, &rule.leeway)
    } else {
        of_texts(operands, rule)
    }
}

/// `digits` are each side's whole and fraction digits.
fn of_numbers(
    operands: Sides<&Operand>,
    digits: Sides<(u8, u8)>,
    leeway: &Leeway,
) -> Option<Forms> {
    let scale = digits.source.1.max(digits.target.1);
    let precision = digits.source.0.max(digits.target.0) + scale;
    // Past 38 digits, Spark's arithmetic rounds without a word.
    let has_room = |more: i64| i64::from(precision) + more <= SqlType::MAX_DIGITS.into();
    let has_room_for = |amount: &BigDecimal| {
        has_room(6 + number::whole_digits(amount) + number::fraction_digits(amount))
    };
    let near = match &leeway.within {
        None => None,
        Some(Distance::Amount(most)) if has_room_for(most) => Some(Near::Amount(most.clone())),
        Some(Distance::Percent(most)) if has_room_for(most) => Some(Near::Percent(most.clone())),
        Some(_) => return None,
    };
    // Rounding up may add a digit.
    if !has_room(leeway.scale.is_some().into()) {
        return None;
    }
    let values = operands.map(|operand| {
        let number = operand
            .native
            .clone()
            .cast(&format!("DECIMAL({precision}, {scale})"));
        match leeway.scale {
            Some(agreed) => rounded(number, agreed),
            None => number,
        }
    });
    Some(Forms { values, near })
}

fn rounded(number: Expr, scale: Scale) -> Expr {
    let round =
        |function: &str| Expr::call(function, [number.clone(), Expr::integer(scale.digits)]);
    match scale.rounding {
        Rounding::HalfAway => round("round"),
        Rounding::HalfEven => round("bround"),
        Rounding::Down => Expr::case(
            number.clone().compare("<", Expr::integer(0)),
            round("ceil"),
            round("floor"),
        ),
    }
}

fn of_moments(operands: Sides<&Operand>, leeway: &Leeway) -> Option<Forms> {
    let unit = leeway
        .precision
        .map_or(1, |precision| precision.nanos() / moment::MICROSECOND);
    let near = match &leeway.within {
        Some(within) => Some(Near::Micros(within.nanos()? / moment::MICROSECOND)),
        None => None,
    };
    let values = operands.map(|operand| {
        let micros = operand
            .native
            .clone()
            .cast("TIMESTAMP")
            .apply("unix_micros");
        micros
            .clone()
            .operate("-", Expr::call("pmod", [micros, Expr::integer(unit)]))
    });
    Some(Forms { values, near })
}

fn of_texts(operands: Sides<&Operand>, rule: &Rule) -> Option<Forms> {
    let leeway = &rule.leeway;
    let has_csv_cells = operands
        .iter()
        .any(|operand| operand.layout.value_type == Type::Untyped);
    let has_one_type = operands.source.layout.sql == operands.target.layout.sql;
    // A CSV cell may spell a typed value in many ways.
    if leeway.within.is_some() || has_csv_cells && !has_one_type {
        return None;
    }
    let as_text = |side: Side| {
        let native = operands[side].native.clone();
        let meets_text_column = rule.sides[side.other()].text == TextRole::Column;
        match operands[side].layout.sql {
            SqlType::Text | SqlType::Uuid => Some(native),
            // An integer has one usual spelling, and a text column has to hold just that.
            SqlType::Integer if leeway.is_none() && meets_text_column => {
                Some(native.cast("STRING"))
            }
            _ => None,
        }
    };
    let values = Sides::new(as_text).both()?.map(|mut text| {
        if leeway.trim {
            let spaces: String = ('\0'..='\u{3000}').filter(|c| c.is_whitespace()).collect();
            text = Expr::call(
                "btrim",
                [text, Expr::bytes(spaces.as_bytes()).cast("STRING")],
            );
        }
        if leeway.null_is_empty {
            text = Expr::call("nullif", [text, Expr::raw("''")]);
        }
        text
    });
    Some(Forms { values, near: None })
}
