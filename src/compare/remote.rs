//! What has to be said in Spark's SQL for rows that stay in the cluster: agreements, and the findings file.
//!
//! Elsewhere, forms made in Rust do the first. Only what SQL can do exactly is here, and the rest is refused.

use bigdecimal::BigDecimal;
use chrono_tz::Tz;

use super::join::NO_FINDING;
use super::matching::Operand;
use super::sides::Mark;
use super::{Diff, FindingKind};
use crate::base::{REDACTED, Side, Sides};
use crate::connect::spark::literal;
use crate::stage::SqlType;
use crate::value::{Distance, Leeway, Rounding, Rule, TextRole, moment, number};

/// Each side's SQL, and what `{s}` and `{t}` may differ by.
pub struct Forms {
    pub sql: Sides<String>,
    pub near: Option<String>,
}

pub fn forms(operands: Sides<&Operand>, rule: &Rule) -> Option<Forms> {
    let Leeway {
        scale,
        within,
        precision,
        null_is_empty,
        trim,
        ..
    } = rule.leeway.clone();
    let known = Leeway {
        scale,
        within: within.clone(),
        precision,
        null_is_empty,
        trim,
        ..Leeway::default()
    };
    let in_utc = rule.day_zone == Tz::UTC && rule.sides.iter().all(|side| side.zone == Tz::UTC);
    if rule.leeway != known
        || operands
            .iter()
            .any(|operand| operand.stats.unrepresentable > 0)
    {
        return None;
    }
    let (types, natives) = (
        operands.map(|operand| operand.layout.sql),
        operands.map(|operand| operand.native.as_str()),
    );
    let digits = types
        .map(|sql| {
            if sql == SqlType::Boolean {
                Some((1, 0))
            } else {
                sql.digits()
            }
        })
        .both();
    let as_text = |side: Side| match types[side] {
        SqlType::Text | SqlType::Uuid => Some(natives[side].to_owned()),
        // An integer has one usual spelling, and a text column has to hold just that.
        SqlType::Integer
            if rule.leeway.is_none() && rule.sides[side.other()].text == TextRole::Column =>
        {
            Some(format!("CAST({} AS STRING)", natives[side]))
        }
        _ => None,
    };
    if let Some(digits) = digits {
        let (whole, own_scale) = (
            digits.source.0.max(digits.target.0),
            digits.source.1.max(digits.target.1),
        );
        let cast = |native: &str| {
            format!(
                "CAST({native} AS DECIMAL({}, {own_scale}))",
                whole + own_scale
            )
        };
        let round = |sql: String| match scale.map(|scale| (scale.digits, scale.rounding)) {
            None => sql,
            Some((places, Rounding::HalfAway)) => format!("round({sql}, {places})"),
            Some((places, Rounding::HalfEven)) => format!("bround({sql}, {places})"),
            Some((places, Rounding::Down)) => {
                format!("if({sql} < 0, ceil({sql}, {places}), floor({sql}, {places}))")
            }
        };
        // Past 38 digits, Spark's arithmetic rounds without a word.
        let fits = |more: i64| i64::from(whole + own_scale) + more <= SqlType::MAX_DIGITS.into();
        let room = |amount: &BigDecimal| {
            6 + number::whole_digits(amount) + number::fraction_digits(amount)
        };
        let near = match within {
            None => None,
            Some(Distance::Amount(most)) if fits(room(&most)) => Some(format!(
                "abs({{t}} - {{s}}) <= {}BD",
                most.to_plain_string()
            )),
            Some(Distance::Percent(most)) if fits(room(&most)) => Some(format!(
                "abs({{t}} - {{s}}) * 100 <= abs({{s}}) * {}BD",
                most.to_plain_string()
            )),
            Some(_) => return None,
        };
        return fits(scale.is_some().into()).then(|| Forms {
            sql: natives.map(cast).map(round),
            near,
        });
    } else if types
        .iter()
        .all(|sql| matches!(sql, SqlType::Date | SqlType::Timestamp))
        && in_utc
    {
        let unit = precision.map_or(1, |precision| precision.nanos() / moment::MICROSECOND);
        let micros = natives.map(|native| format!("unix_micros(CAST({native} AS TIMESTAMP))"));
        let most = within.map_or(Some(None), |within| within.nanos().map(Some))?;
        let near = most.map(|nanos| {
            format!(
                "abs(CAST({{t}} AS DECIMAL(20)) - {{s}}) <= {}",
                nanos / moment::MICROSECOND
            )
        });
        return Some(Forms {
            sql: micros.map(|micros| format!("({micros} - pmod({micros}, {unit}))")),
            near,
        });
    }
    let spaces: String = ('\0'..='\u{3000}').filter(|c| c.is_whitespace()).collect();
    let text = |sql: String| {
        let sql = if trim {
            format!("btrim({sql}, CAST(X'{}' AS STRING))", hex::encode(&spaces))
        } else {
            sql
        };
        if null_is_empty {
            format!("nullif({sql}, '')")
        } else {
            sql
        }
    };
    let is_plain = operands.iter().all(|operand| {
        operand.layout.value_type != crate::value::Type::Untyped || types.source == types.target
    });
    Sides::new(as_text)
        .both()
        .filter(|_| is_plain && within.is_none())
        .map(|sql| Forms {
            sql: sql.map(text),
            near: None,
        })
}

impl Diff<'_> {
    /// A query for all findings, with the columns of a findings file.
    pub(super) fn as_rows(&self) -> String {
        let plan = &self.table.plan;
        let spelled = |column: usize, side: Side| {
            let Some(field) = &plan.columns[column].fields[side] else {
                return "NULL".to_owned();
            };
            let cell = format!("{}.v{}", &side.name()[..1], field.index);
            match field.layout.sql {
                _ if plan.columns[column].redact => literal(REDACTED),
                SqlType::Binary => format!("'\\\\x' || lower(hex({cell}))"),
                SqlType::Timestamp => {
                    let zone = if field.layout.value_type.kind() == crate::value::Kind::Instant {
                        "Z"
                    } else {
                        ""
                    };
                    format!("replace(CAST({cell} AS STRING), ' ', 'T') || '{zone}'")
                }
                _ => format!("CAST({cell} AS STRING)"),
            }
        };
        let key = self.key.iter().map(|&column| {
            let [source, target] = Side::BOTH.map(|side| spelled(column, side));
            format!(
                "{}, if(s_row IS NULL, {target}, {source})",
                literal(&plan.columns[column].name)
            )
        });
        let by_mark = |of: &dyn Fn(usize) -> String| {
            let differing = (0..plan.columns.len()).filter(|&column| self.differing(column) > 0);
            let whens: String = differing
                .map(|column| format!("WHEN {} THEN {} ", Mark::Differs.on(column), of(column)))
                .collect();
            format!("CASE mark WHEN -1 THEN CAST(NULL AS STRING) {whens}END")
        };
        format!(
            "SELECT {} AS `table`, array({})[kind] AS kind, to_json(map({})) AS key, {} AS `column`, {} AS source, {} AS target,
                    CAST(NULL AS STRING) AS detail
             FROM (SELECT kind, s_row, t_row, explode_outer(if(kind = {}, filter(marks, mark -> mark % {} = 0), NULL)) AS mark
                   FROM {} WHERE kind <> {NO_FINDING})
             LEFT JOIN {} s ON s.row_no = s_row LEFT JOIN {} t ON t.row_no = t_row",
            literal(&plan.name),
            FindingKind::ALL.map(|kind| literal(kind.name())).join(", "),
            key.collect::<Vec<_>>().join(", "),
            by_mark(&|column| literal(&plan.columns[column].name)),
            by_mark(&|column| spelled(column, Side::Source)),
            by_mark(&|column| spelled(column, Side::Target)),
            FindingKind::Value as u8,
            Mark::COUNT,
            self.relation.name,
            self.rows.source.from,
            self.rows.target.from,
        )
    }
}
