//! Queries, and what stands after their FROM.

use std::fmt;

use super::condition::Condition;
use super::expr::{Alias, Expr, Name, listed};

/// What stands after FROM: a relation's name, a query in brackets, or a join of those.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table(String);

#[derive(Clone, Copy)]
pub enum Join {
    Inner,
    Left,
    Full,
    /// The left rows that have a partner, each once.
    Semi,
    /// The left rows that have none.
    Anti,
}

impl Table {
    /// SQL that is written for one engine alone.
    pub fn raw(sql: impl Into<String>) -> Table {
        Table(sql.into())
    }

    pub fn called(&self, alias: Alias) -> Table {
        Table(format!("{self} {}", alias.0))
    }

    pub fn join(&self, join: Join, other: Table, on: Condition) -> Table {
        let keywords = match join {
            Join::Inner => "JOIN",
            Join::Left => "LEFT JOIN",
            Join::Full => "FULL JOIN",
            Join::Semi => "SEMI JOIN",
            Join::Anti => "ANTI JOIN",
        };
        Table(format!("{self} {keywords} {other} ON {on}"))
    }

    /// An inner join on a column that both have, and that the result has once.
    pub fn join_using(&self, other: &Table, column: Name) -> Table {
        Table(format!("{self} JOIN {other} USING ({column})"))
    }

    /// Starts a query of this. With no column added, it selects all.
    pub fn select(&self) -> Select {
        Select {
            columns: Vec::new(),
            from: self.clone(),
            filter: Condition::Always,
            group_by: Vec::new(),
            having: Condition::Always,
            order_by: Vec::new(),
            limit: None,
        }
    }

    /// The rows for which `condition` is true.
    pub fn filtered(&self, condition: Condition) -> Table {
        match condition {
            Condition::Always => self.clone(),
            condition => self.select().filter(condition).table(),
        }
    }
}

/// A query that is being built.
#[derive(Clone, Debug)]
#[must_use]
pub struct Select {
    columns: Vec<String>,
    from: Table,
    filter: Condition,
    group_by: Vec<Expr>,
    having: Condition,
    order_by: Vec<Expr>,
    limit: Option<u64>,
}

impl Select {
    pub fn column(mut self, value: impl Into<Expr>) -> Select {
        self.columns.push(value.into().to_string());
        self
    }

    pub fn columns<E: Into<Expr>>(self, values: impl IntoIterator<Item = E>) -> Select {
        values.into_iter().fold(self, Select::column)
    }

    pub fn named(mut self, name: Name, value: impl Into<Expr>) -> Select {
        let value = value.into().to_string();
        // Spark fails on a union of a checkpoint in whose query a column was given its own name.
        if value == name.to_string() {
            self.columns.push(value);
        } else {
            self.columns.push(format!("{value} AS {name}"));
        }
        self
    }

    pub fn all_named(self, values: impl IntoIterator<Item = (Name, Expr)>) -> Select {
        values
            .into_iter()
            .fold(self, |select, (name, value)| select.named(name, value))
    }

    /// How many columns have been added.
    pub fn width(&self) -> usize {
        self.columns.len()
    }

    /// Adds every column of what it selects from.
    pub fn star(self) -> Select {
        self.column(Expr::raw("*"))
    }

    /// Adds every column of the relation called `alias`.
    pub fn star_of(self, alias: Alias) -> Select {
        self.column(Expr::raw(format!("{}.*", alias.0)))
    }

    /// Keeps only the rows for which `condition` is true as well.
    pub fn filter(mut self, condition: Condition) -> Select {
        self.filter = self.filter.and(condition);
        self
    }

    pub fn group_by<E: Into<Expr>>(mut self, keys: impl IntoIterator<Item = E>) -> Select {
        self.group_by.extend(keys.into_iter().map(Into::into));
        self
    }

    pub fn having(mut self, condition: Condition) -> Select {
        self.having = self.having.and(condition);
        self
    }

    /// Keeps only the groups of more than one row.
    pub fn having_repeats(self) -> Select {
        self.having(Expr::count_rows().compare(">", Expr::integer(1)))
    }

    /// Sorts ascending, with NULL last in either engine.
    pub fn order_by<E: Into<Expr>>(mut self, keys: impl IntoIterator<Item = E>) -> Select {
        self.order_by.extend(keys.into_iter().map(Into::into));
        self
    }

    pub fn limit(mut self, rows: usize) -> Select {
        self.limit = Some(rows as u64);
        self
    }

    pub fn query(self) -> Query {
        let columns = if self.columns.is_empty() {
            "*".to_owned()
        } else {
            self.columns.join(", ")
        };
        let mut sql = format!("SELECT {columns} FROM {}", self.from);
        if self.filter != Condition::Always {
            sql += &format!(" WHERE {}", self.filter);
        }
        if !self.group_by.is_empty() {
            sql += &format!(" GROUP BY {}", listed(self.group_by));
        }
        if self.having != Condition::Always {
            sql += &format!(" HAVING {}", self.having);
        }
        if !self.order_by.is_empty() {
            let keys = self.order_by.iter().map(|key| format!("{key} NULLS LAST"));
            sql += &format!(" ORDER BY {}", listed(keys));
        }
        if let Some(limit) = self.limit {
            sql += &format!(" LIMIT {limit}");
        }
        Query(sql)
    }

    pub fn table(self) -> Table {
        self.query().table()
    }
}

/// A whole query.
#[derive(Clone, Debug)]
pub struct Query(String);

impl Query {
    /// SQL that is written for one engine alone.
    pub fn raw(sql: impl Into<String>) -> Query {
        Query(sql.into())
    }

    /// The rows of each of `parts` in turn. They select the same columns, in the same order.
    pub fn union_all(parts: impl IntoIterator<Item = Select>) -> Query {
        Query::joined(parts, " UNION ALL ")
    }

    /// The distinct rows of two or more `parts`.
    pub fn union(parts: impl IntoIterator<Item = Select>) -> Query {
        Query::joined(parts, " UNION ")
    }

    fn joined(parts: impl IntoIterator<Item = Select>, operator: &str) -> Query {
        let parts: Vec<String> = parts.into_iter().map(|part| part.query().0).collect();
        Query(parts.join(operator))
    }

    pub fn table(self) -> Table {
        Table(format!("({self})"))
    }

    /// The value of a query that gives one row of one column.
    pub fn scalar(self) -> Expr {
        Expr::raw(format!("({self})"))
    }

    /// The condition that `value` is in the one column of this query.
    pub fn contains(self, value: impl Into<Expr>) -> Condition {
        Condition::Sql(format!("({} IN ({self}))", value.into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<Select> for Query {
    fn from(select: Select) -> Query {
        select.query()
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clauses_come_in_the_order_of_sql_however_they_were_added() {
        let key = Name::numbered("f", 1);
        let query = Table::raw("rows")
            .select()
            .limit(5)
            .order_by([key])
            .having_repeats()
            .filter(key.expr().is_not_null())
            .group_by([key])
            .named(Name::new("n"), Expr::count_rows())
            .query();
        assert_eq!(
            query.as_str(),
            "SELECT count(*) AS n FROM rows WHERE (f1 IS NOT NULL) GROUP BY f1 \
             HAVING (count(*) > 1) ORDER BY f1 NULLS LAST LIMIT 5"
        );
    }
}
