//! Names and scalar expressions.

use std::fmt;

use super::condition::Condition;
use crate::base::Side;

/// A column name that Proofload made up, such as `v3`. It never needs quotes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Name {
    prefix: &'static str,
    stem: &'static str,
    number: Option<usize>,
}

/// What a query calls one of its relations.
#[derive(Clone, Copy, Debug)]
pub struct Alias(pub &'static str);

impl Alias {
    pub const SOURCE: Alias = Alias("s");
    pub const TARGET: Alias = Alias("t");

    pub const fn of(side: Side) -> Alias {
        match side {
            Side::Source => Alias::SOURCE,
            Side::Target => Alias::TARGET,
        }
    }
}

impl Name {
    pub const fn new(stem: &'static str) -> Name {
        Name {
            prefix: "",
            stem,
            number: None,
        }
    }

    pub const fn numbered(stem: &'static str, number: usize) -> Name {
        Name {
            prefix: "",
            stem,
            number: Some(number),
        }
    }

    /// What the column is called in a relation that has it for both sides: `s_v3` or `t_v3`.
    pub const fn on(self, side: Side) -> Name {
        let prefix = match side {
            Side::Source => "s_",
            Side::Target => "t_",
        };
        Name { prefix, ..self }
    }

    /// The column in the relation called `alias`: `s.v3`.
    pub fn of(self, alias: Alias) -> Expr {
        Expr(format!("{}.{self}", alias.0))
    }

    pub fn expr(self) -> Expr {
        Expr(self.to_string())
    }

    /// A column of booleans as a condition.
    pub fn is_set(self) -> Condition {
        self.expr().as_condition()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.prefix, self.stem)?;
        match self.number {
            Some(number) => write!(f, "{number}"),
            None => Ok(()),
        }
    }
}

/// SQL for one value of each row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Expr(String);

impl Expr {
    /// SQL that an engine has parsed as one expression, or that is written for one engine alone.
    /// It has to bracket itself.
    pub fn raw(sql: impl Into<String>) -> Expr {
        Expr(sql.into())
    }

    /// A NULL of no type.
    pub fn null() -> Expr {
        Expr::raw("NULL")
    }

    pub fn integer(integer: impl TryInto<i64> + fmt::Display) -> Expr {
        Expr(integer.to_string())
    }

    pub fn bytes(bytes: &[u8]) -> Expr {
        Expr(format!("unhex('{}')", hex::encode(bytes)))
    }

    /// A call of a function that both engines know by this name.
    pub fn call(function: &str, arguments: impl IntoIterator<Item = Expr>) -> Expr {
        Expr(format!("{function}({})", listed(arguments)))
    }

    pub fn count_rows() -> Expr {
        Expr::raw("count(*)")
    }

    /// A function of this value alone, such as `min`.
    pub fn apply(self, function: &str) -> Expr {
        Expr::call(function, [self])
    }

    /// This call of an aggregate function, over the rows that share `partition`.
    pub fn over(self, partition: impl IntoIterator<Item = Expr>) -> Expr {
        Expr(format!("{self} OVER (PARTITION BY {})", listed(partition)))
    }

    /// `row_number()` among the rows that share `partition`.
    pub fn row_number(partition: Vec<Expr>, order: Vec<Expr>) -> Expr {
        Expr(format!(
            "row_number() OVER (PARTITION BY {} ORDER BY {})",
            listed(partition),
            listed(order)
        ))
    }

    /// `type_name` is one that both engines know, or one from a [`super::Dialect`].
    pub fn cast(self, type_name: &str) -> Expr {
        Expr(format!("CAST({self} AS {type_name})"))
    }

    pub fn bigint(self) -> Expr {
        self.cast("BIGINT")
    }

    /// `then` where `condition` is true, and `otherwise` where it is false or NULL.
    pub fn case(condition: Condition, then: Expr, otherwise: Expr) -> Expr {
        Expr(format!(
            "CASE WHEN {condition} THEN {then} ELSE {otherwise} END"
        ))
    }

    /// This value where `condition` is true, and NULL of its type elsewhere.
    pub fn only_if(self, condition: Condition) -> Expr {
        Expr(format!("CASE WHEN {condition} THEN {self} END"))
    }

    /// An arithmetic `operator`, such as `+`.
    pub fn operate(self, operator: &str, other: Expr) -> Expr {
        Expr(format!("({self} {operator} {other})"))
    }

    /// A comparing `operator`, such as `>=`. The result is NULL if either value is.
    pub fn compare(self, operator: &str, other: Expr) -> Condition {
        Condition::Sql(format!("({self} {operator} {other})"))
    }

    pub fn equals(self, other: Expr) -> Condition {
        self.compare("=", other)
    }

    /// Equality under which NULL is a value like any other.
    pub fn is_same_as(self, other: Expr) -> Condition {
        self.compare("IS NOT DISTINCT FROM", other)
    }

    pub fn is_null(&self) -> Condition {
        Condition::Sql(format!("({self} IS NULL)"))
    }

    pub fn is_not_null(&self) -> Condition {
        Condition::Sql(format!("({self} IS NOT NULL)"))
    }

    pub fn is_between(self, low: Expr, high: Expr) -> Condition {
        Condition::Sql(format!("({self} BETWEEN {low} AND {high})"))
    }

    /// A boolean value as a condition.
    pub fn as_condition(&self) -> Condition {
        Condition::Sql(self.0.clone())
    }
}

impl From<Name> for Expr {
    fn from(name: Name) -> Expr {
        name.expr()
    }
}

impl From<Condition> for Expr {
    fn from(condition: Condition) -> Expr {
        Expr(condition.to_string())
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The items, separated by commas.
pub(super) fn listed<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(", ")
}
