//! Equality as SQL. This is the only place that builds it.
//!
//! `IS NOT DISTINCT FROM` is safe only once both sides have one lossless type. Where their native parts have
//! one, it is used on those. Everywhere else each cell is given a form, and it is used on the forms. Where no forms
//! can serve every pair of a column, the engine calls the rule itself.

use std::sync::Arc;

use arrow::array::{ArrayRef, LargeBinaryBuilder, LargeStringBuilder, RecordBatch};
use chrono_tz::Tz;

use super::remote::{self, Forms};
use crate::base::{Error, Result, Side, Sides};
use crate::engine::{Engine, Expression, Relation, Staged};
use crate::stage::{ABSENT, Layout, NOT_STORED, SqlType};
use crate::value::{Canon, ColumnStats, Form, Kind, Kinds, Rule, Type, Use};

/// One side of one comparison of cells.
#[derive(Clone)]
pub struct Operand {
    pub native: String,
    pub stored: Option<String>,
    pub layout: Layout,
    pub stats: ColumnStats,
    /// As [`Staged::is_remote`].
    pub is_remote: bool,
}

impl Operand {
    pub fn column(staged: &Staged, index: usize) -> Operand {
        let column = &staged.columns[index];
        Operand {
            native: format!("v{index}"),
            stored: column.has_stored.then(|| format!("r{index}")),
            layout: column.layout.clone(),
            stats: column.stats,
            is_remote: staged.is_remote,
        }
    }

    /// A result has not been seen, so it is taken to hold whatever its type can.
    pub fn result(expression: &Expression, sql: String, of: &Staged) -> Operand {
        let value_type = &expression.result.value_type;
        let nested = if let Type::Array(element) = value_type {
            Kinds::of(&[element.kind()])
        } else {
            Kinds::default()
        };
        let stats = ColumnStats {
            kinds: Kinds::of(&[Kind::Null, value_type.kind()]),
            nested,
            nested_moment_text: !nested.any_of(Kind::MOMENTS),
            filled: 1,
            unrepresentable: 0,
        };
        Operand {
            native: sql,
            stored: None,
            layout: expression.result.clone(),
            stats,
            is_remote: of.is_remote,
        }
    }

    /// SQL that is true where the cell has no native part for a setting to see.
    pub fn is_unrepresentable(&self) -> Option<String> {
        let stored = self
            .stored
            .as_ref()
            .filter(|_| self.stats.unrepresentable > 0)?;
        Some(format!(
            "({} IS NULL AND coalesce({stored} <> {ABSENT}, false))",
            self.native
        ))
    }

    pub fn is_null(&self) -> String {
        let unstored = self.stored.as_ref().map_or(String::new(), |stored| {
            format!(" AND coalesce({stored} = {ABSENT}, true)")
        });
        format!("({} IS NULL{unstored})", self.native)
    }
}

/// The type in which two native parts are equal exactly when the rule says that the cells are.
fn common_type(operands: Sides<&Operand>, rule: &Rule) -> Option<SqlType> {
    let Sides { source, target } = operands.map(|operand| &operand.layout);
    let kinds = operands
        .source
        .stats
        .kinds
        .union(operands.target.stats.kinds);
    let on_other_clocks = kinds.any_of(Kinds::of(&[Kind::Local, Kind::Date]))
        && rule.sides.iter().any(|side| side.zone != Tz::UTC);
    let null_or_absent = rule.documents && kinds.has(Kind::Null) && kinds.has(Kind::Absent);
    if !rule.leeway.is_none()
        || null_or_absent
        || operands
            .iter()
            .any(|operand| operand.stats.unrepresentable > 0)
    {
        return None;
    }
    match (source.sql, target.sql) {
        // The engine holds a month equal to 30 days, and JSON's text is not its structure.
        (SqlType::Interval | SqlType::Json, _) => None,
        (SqlType::Text, _)
            if rule.documents && source.value_type.kind() != target.value_type.kind() =>
        {
            None
        }
        // A CSV cell may spell an ObjectId in capitals.
        (SqlType::Text, _)
            if kinds.has(Kind::ObjectId)
                && operands
                    .iter()
                    .any(|operand| operand.layout.value_type == Type::Untyped) =>
        {
            None
        }
        (SqlType::Date, SqlType::Date) if kinds.only(Kinds::of(&[Kind::Date])) => {
            Some(SqlType::Date)
        }
        _ if on_other_clocks => None,
        // Documents keep a date as its midnight.
        (SqlType::Date, SqlType::Timestamp) | (SqlType::Timestamp, SqlType::Date)
            if rule.sides.iter().all(|side| side.zone == Tz::UTC) =>
        {
            Some(SqlType::Timestamp)
        }
        (one, other) if one == other => Some(one),
        (one, other) => {
            let ((whole, scale), (other_whole, other_scale)) = (one.digits()?, other.digits()?);
            let (whole, scale) = (whole.max(other_whole), scale.max(other_scale));
            (whole + scale <= SqlType::MAX_DIGITS).then_some(SqlType::Decimal {
                precision: whole + scale,
                scale,
            })
        }
    }
}

/// Two cells, as the relations `s` and `t` select them.
#[derive(Clone)]
pub struct Match {
    /// The column that equal cells share, on both sides.
    pub form: String,
    /// SQL over `s` and `t` that is never NULL.
    pub same: String,
    /// Whether a shared form is enough for `same`.
    pub form_decides: bool,
}

impl Match {
    pub fn by_form(form: String) -> Match {
        Match {
            same: format!("(s.{form} IS NOT DISTINCT FROM t.{form})"),
            form,
            form_decides: true,
        }
    }
}

struct FormJob {
    name: String,
    operand: Operand,
    canon: Canon,
    near: bool,
    /// It also gives each cell whole, for the rule to judge.
    whole: bool,
}

/// What two relations have to select for their cells to be compared.
pub struct Matcher {
    engine: Engine,
    selects: Sides<Vec<String>>,
    jobs: Sides<Vec<FormJob>>,
    names: usize,
}

/// Two relations that select all that a [`Matcher`] was asked for.
pub struct Matched {
    pub from: Sides<String>,
    _forms: Sides<Option<Relation>>,
}

impl Matcher {
    pub fn new(engine: &Engine) -> Matcher {
        Matcher {
            engine: engine.clone(),
            selects: Sides::default(),
            jobs: Sides::default(),
            names: 0,
        }
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("f{}", self.names)
    }

    /// Selects any SQL under one name on both sides.
    pub fn select(&mut self, sql: Sides<String>) -> String {
        let name = self.name();
        Side::BOTH
            .into_iter()
            .for_each(|side| self.selects[side].push(format!("{} AS {name}", sql[side])));
        name
    }

    /// It fails only for remote cells that SQL cannot compare exactly.
    pub fn cells(&mut self, operands: Sides<&Operand>, rule: &Rule, used_as: Use) -> Result<Match> {
        if let Some(common) =
            common_type(operands, rule).and_then(|common| self.engine.dialect().type_name(common))
        {
            return Ok(Match::by_form(self.select(
                operands.map(|operand| format!("CAST({} AS {common})", operand.native)),
            )));
        } else if operands.iter().any(|operand| operand.is_remote) {
            let Sides { source, target } = operands.map(|operand| &operand.layout.value_type);
            let terms = if rule.leeway.is_none() {
                ""
            } else {
                " under this agreement or tolerance"
            };
            let refusal = Error::new(format!(
                "Spark cannot compare {source} with {target} exactly{terms}"
            ))
            .help("compare this table with no `engine`, or agree a `convert` to one type");
            let Forms { sql, near } = remote::forms(operands, rule).ok_or(refusal)?;
            let form = self.select(sql);
            let near = near.filter(|_| used_as == Use::Cell).map(|near| {
                format!(
                    "coalesce({}, false)",
                    near.replace("{s}", &format!("s.{form}"))
                        .replace("{t}", &format!("t.{form}"))
                )
            });
            let plain = Match::by_form(form);
            return Ok(Match {
                same: any([plain.same.clone()].into_iter().chain(near)),
                ..plain
            });
        }
        let (form, stats) = (self.name(), operands.map(|operand| &operand.stats));
        let by_rule = match used_as == Use::Key || Canon::can_decide(rule, stats) {
            true => None,
            false => {
                self.engine
                    .same_by_rule(rule, &format!("s.{form}_cell"), &format!("t.{form}_cell"))
            }
        };
        // A form that errs toward a match is safe only if the rule then judges the pair.
        let used_as = if used_as == Use::Candidate && by_rule.is_none() {
            Use::Key
        } else {
            used_as
        };
        let canons = Sides::new(|side| Canon::new(rule, side, stats, used_as));
        for side in Side::BOTH {
            self.jobs[side].push(FormJob {
                name: form.clone(),
                operand: operands[side].clone(),
                canon: canons[side].clone(),
                near: side == Side::Source && canons.source.has_near(),
                whole: by_rule.is_some(),
            });
        }
        if let Some(same) = by_rule {
            return Ok(Match {
                form,
                same,
                form_decides: false,
            });
        }
        let mut plain = Match::by_form(form.clone());
        if canons.source.has_near() {
            plain.same = format!(
                "({} OR coalesce(t.{form} BETWEEN s.{form}_low AND s.{form}_high, false))",
                plain.same
            );
        }
        if canons.source.has_words() {
            plain.same = format!("coalesce(s.{form}_word = t.{form}_word, {})", plain.same);
        }
        Ok(plain)
    }

    /// `bases` are the relations that the operands speak of. Each has a `row_no`.
    pub fn finish(self, engine: &Engine, bases: &Sides<String>) -> Result<Matched> {
        let forms = Sides::concurrently(|side| {
            (!self.jobs[side].is_empty())
                .then(|| stage_forms(engine, &bases[side], &self.jobs[side]))
                .transpose()
        })
        .transpose()?;
        let from = Sides::new(|side| {
            let mut selected = vec!["row_no".to_owned()];
            selected.extend(
                self.jobs[side]
                    .iter()
                    .flat_map(FormJob::columns)
                    .map(|(name, _)| name),
            );
            selected.extend(self.selects[side].iter().cloned());
            let joined = forms[side].as_ref().map_or(String::new(), |forms| {
                format!(" JOIN {} USING (row_no)", forms.name)
            });
            format!(
                "(SELECT {} FROM {}{joined})",
                selected.join(", "),
                bases[side]
            )
        });
        Ok(Matched {
            from,
            _forms: forms,
        })
    }
}

impl FormJob {
    fn text_columns(&self) -> Vec<String> {
        let parts = [
            ("", true),
            ("_word", self.canon.has_words()),
            ("_low", self.near),
            ("_high", self.near),
        ];
        parts
            .into_iter()
            .filter(|(_, wanted)| *wanted)
            .map(|(suffix, _)| format!("{}{suffix}", self.name))
            .collect()
    }

    fn columns(&self) -> Vec<(String, SqlType)> {
        let whole = self
            .whole
            .then(|| (format!("{}_cell", self.name), SqlType::Binary));
        self.text_columns()
            .into_iter()
            .map(|name| (name, SqlType::Text))
            .chain(whole)
            .collect()
    }

    fn run(&self, native: &ArrayRef, stored: &ArrayRef) -> Result<Vec<ArrayRef>> {
        let mut builders: Vec<_> = self
            .text_columns()
            .iter()
            .map(|_| LargeStringBuilder::new())
            .collect();
        let mut cells = LargeBinaryBuilder::new();
        for row in 0..native.len() {
            let cell = self.operand.layout.stored(native, Some(stored), row)?;
            let value = self.operand.layout.interpret(&cell);
            let Form { main, word, near } = self.canon.form(&value);
            let (low, high) = near.unzip();
            let parts = [main]
                .into_iter()
                .chain(self.canon.has_words().then_some(word))
                .chain([low, high]);
            builders
                .iter_mut()
                .zip(parts)
                .for_each(|(builder, part)| builder.append_option(part));
            if self.whole {
                let bytes = postcard::to_stdvec(&*value);
                cells.append_value(
                    bytes.map_err(|cause| Error::new(format!("staging failed: {cause}")))?,
                );
            }
        }
        let texts = builders
            .iter_mut()
            .map(|builder| Arc::new(builder.finish()) as ArrayRef);
        Ok(texts
            .chain(self.whole.then(|| Arc::new(cells.finish()) as ArrayRef))
            .collect())
    }
}

fn stage_forms(engine: &Engine, base: &str, jobs: &[FormJob]) -> Result<Relation> {
    let columns: Vec<_> = jobs.iter().flat_map(FormJob::columns).collect();
    let parts = |job: &FormJob| {
        format!(
            ", {}, {}",
            job.operand.native,
            job.operand.stored.as_deref().unwrap_or(NOT_STORED)
        )
    };
    let query = format!(
        "SELECT row_no{} FROM {base}",
        jobs.iter().map(parts).collect::<String>()
    );
    let (relation, ()) = engine.load(false, &columns, |append| {
        engine.stream(&query, |batch| {
            let mut arrays = vec![batch.column(0).clone()];
            for (index, job) in jobs.iter().enumerate() {
                arrays.extend(job.run(batch.column(1 + 2 * index), batch.column(2 + 2 * index))?);
            }
            let forms = RecordBatch::try_from_iter(
                ["row_no"]
                    .into_iter()
                    .chain(columns.iter().map(|(name, _)| name.as_str()))
                    .zip(arrays),
            );
            append(forms.map_err(|cause| Error::new(format!("staging failed: {cause}")))?)
                .map(|()| true)
        })
    })?;
    Ok(relation)
}

/// `terms` joined by `operator`, nested evenly because the engine limits an expression's depth.
pub fn joined(terms: &[String], operator: &str, if_none: &str) -> String {
    match terms {
        [] => if_none.to_owned(),
        [one] => one.clone(),
        _ => {
            let (left, right) = terms.split_at(terms.len() / 2);
            format!(
                "({} {operator} {})",
                joined(left, operator, if_none),
                joined(right, operator, if_none)
            )
        }
    }
}

pub fn any(terms: impl IntoIterator<Item = String>) -> String {
    joined(&terms.into_iter().collect::<Vec<_>>(), "OR", "false")
}

pub fn all(terms: impl IntoIterator<Item = String>) -> String {
    joined(&terms.into_iter().collect::<Vec<_>>(), "AND", "true")
}

/// The join condition that the columns `names` are the same in the relations `one` and `other`.
pub fn same_in(names: &[String], one: &str, other: &str) -> String {
    all(names
        .iter()
        .map(|name| format!("({one}.{name} IS NOT DISTINCT FROM {other}.{name})")))
}
