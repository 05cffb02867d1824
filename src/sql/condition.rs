//! Conditions on rows.

use std::fmt;
use std::ops::Not;

/// SQL that is true, false or NULL for each row.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Condition {
    #[default]
    Never,
    Always,
    /// It brackets itself.
    Sql(String),
}

impl Condition {
    pub fn is_never(&self) -> bool {
        *self == Condition::Never
    }

    pub fn and(self, other: Condition) -> Condition {
        match (self, other) {
            (Condition::Never, _) | (_, Condition::Never) => Condition::Never,
            (Condition::Always, other) | (other, Condition::Always) => other,
            (one, other) => Condition::Sql(format!("({one} AND {other})")),
        }
    }

    pub fn or(self, other: Condition) -> Condition {
        match (self, other) {
            (Condition::Always, _) | (_, Condition::Always) => Condition::Always,
            (Condition::Never, other) | (other, Condition::Never) => other,
            (one, other) => Condition::Sql(format!("({one} OR {other})")),
        }
    }

    pub fn all(conditions: impl IntoIterator<Item = Condition>) -> Condition {
        balanced(conditions.into_iter().collect(), Condition::and).unwrap_or(Condition::Always)
    }

    pub fn any(conditions: impl IntoIterator<Item = Condition>) -> Condition {
        balanced(conditions.into_iter().collect(), Condition::or).unwrap_or(Condition::Never)
    }

    /// This condition, with `fallback` wherever it is NULL.
    pub fn or_if_null(self, fallback: Condition) -> Condition {
        match self {
            Condition::Sql(sql) => Condition::Sql(format!("coalesce({sql}, {fallback})")),
            constant => constant,
        }
    }

    /// `then` where this condition is true, and `otherwise` where it is false or NULL. Only the
    /// one that applies is computed for a row.
    pub fn choose(self, then: Condition, otherwise: Condition) -> Condition {
        match self {
            Condition::Always => then,
            Condition::Never => otherwise,
            Condition::Sql(sql) => {
                Condition::Sql(format!("CASE WHEN {sql} THEN {then} ELSE {otherwise} END"))
            }
        }
    }
}

/// Combines `conditions` as an even tree, since an engine limits how deep an expression may be.
fn balanced(
    mut conditions: Vec<Condition>,
    combine: fn(Condition, Condition) -> Condition,
) -> Option<Condition> {
    if conditions.len() < 2 {
        return conditions.pop();
    }
    let second_half = conditions.split_off(conditions.len() / 2);
    Some(combine(
        balanced(conditions, combine)?,
        balanced(second_half, combine)?,
    ))
}

impl Not for Condition {
    type Output = Condition;

    fn not(self) -> Condition {
        match self {
            Condition::Never => Condition::Always,
            Condition::Always => Condition::Never,
            Condition::Sql(sql) => Condition::Sql(format!("(NOT {sql})")),
        }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Condition::Never => "false",
            Condition::Always => "true",
            Condition::Sql(sql) => sql,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Condition::{self, Always, Never};

    fn flag(name: &str) -> Condition {
        Condition::Sql(name.to_owned())
    }

    #[test]
    fn constants_fold_as_they_do_beside_null() {
        assert_eq!(flag("a").and(Never), Never);
        assert_eq!(flag("a").or(Always), Always);
        assert_eq!(Condition::any([Never, flag("a"), !Always]), flag("a"));
        assert_eq!((Condition::all([]), Condition::any([])), (Always, Never));
    }

    #[test]
    fn many_conditions_nest_evenly() {
        let all = Condition::all(["a", "b", "c", "d"].map(flag));
        assert_eq!((!all).to_string(), "(NOT ((a AND b) AND (c AND d)))");
    }
}
