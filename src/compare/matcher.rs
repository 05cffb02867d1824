//! Equality as SQL. This is the only place that builds it.
//!
//! Two cells are compared in the first of these ways that is exact for their column:
//!
//! 1. By SQL's own equality, where their native parts have one lossless type.
//! 2. By SQL that is written for a cluster, if the rows are in one. Nothing else can reach them.
//! 3. By a call back into Rust, made only for the pairs that the first way cannot settle.
//! 4. By text forms that Rust makes of every cell, and stages. A join needs these.

use std::sync::Arc;

use super::forms::{FormColumns, FormJob, stage_forms};
use super::native::{common_type, needs_stored_parts};
use super::operand::Operand;
use super::spark;
use crate::base::{Result, Side, Sides};
use crate::engine::{Callback, CellArrays, Engine, PairTest, Relation};
use crate::sql::{Alias, Condition, Expr, Join, Name, SqlType, Table};
use crate::stage::Layout;
use crate::stage::names::ROW_NO;
use crate::value::{Canon, Precision, Rule, Type, Use};

/// How one column's cells are compared.
#[derive(Clone)]
pub struct Match {
    /// The column, on each side, that equal cells share.
    pub form: Name,
    /// A condition on [`Matched::pairs`] that is never NULL.
    pub same: Condition,
    /// Whether a shared form is enough for `same`.
    pub form_decides: bool,
}

impl Match {
    fn by_form(form: Name) -> Match {
        Match {
            form,
            same: is_same_in_pair(form),
            form_decides: true,
        }
    }
}

fn is_same_in_pair(name: Name) -> Condition {
    name.on(Side::Source)
        .expr()
        .is_same_as(name.on(Side::Target).expr())
}

/// The join condition that the relations `one` and `other` have the same `names`.
pub fn same_in(names: &[Name], one: Alias, other: Alias) -> Condition {
    Condition::all(
        names
            .iter()
            .map(|name| name.of(one).is_same_as(name.of(other))),
    )
}

/// Gathers what two relations have to select for their cells to be compared.
pub struct Matcher {
    engine: Engine,
    selected: Vec<(Name, Sides<Expr>)>,
    jobs: Sides<Vec<FormJob>>,
    /// What is computed once for each pair, since it is costly.
    of_pairs: Vec<(Name, Expr)>,
    callbacks: Vec<Callback>,
    names: usize,
}

/// Two relations that have a row number, and all that a [`Matcher`] was asked for.
pub struct Matched {
    pub sides: Sides<Table>,
    columns: Sides<Vec<Name>>,
    of_pairs: Vec<(Name, Expr)>,
    _forms: Sides<Option<Relation>>,
    _callbacks: Vec<Callback>,
}

impl Matched {
    /// Adds a column that is computed from those that the sides have.
    pub fn add_column(&mut self, name: Name, values: Sides<Expr>) {
        for side in Side::BOTH {
            let rows = self.sides[side].select().star();
            self.sides[side] = rows.named(name, values[side].clone()).table();
            self.columns[side].push(name);
        }
    }

    /// A full join of `sides`, which are some rows of [`Matched::sides`], on the columns `on`. Each
    /// column is called as [`Name::on`] says.
    pub fn pairs(&self, sides: Sides<&Table>, on: &[Name]) -> Table {
        let (source, target) = (
            sides.source.called(Alias::SOURCE),
            sides.target.called(Alias::TARGET),
        );
        let mut pairs = source
            .join(
                Join::Full,
                target,
                same_in(on, Alias::SOURCE, Alias::TARGET),
            )
            .select();
        for side in Side::BOTH {
            for name in &self.columns[side] {
                pairs = pairs.named(name.on(side), name.of(Alias::of(side)));
            }
        }
        if self.of_pairs.is_empty() {
            return pairs.table();
        }
        pairs
            .table()
            .select()
            .star()
            .all_named(self.of_pairs.clone())
            .table()
    }
}

impl Matcher {
    pub fn new(engine: &Engine) -> Matcher {
        Matcher {
            engine: engine.clone(),
            selected: Vec::new(),
            jobs: Sides::default(),
            of_pairs: Vec::new(),
            callbacks: Vec::new(),
            names: 0,
        }
    }

    fn new_name(&mut self) -> Name {
        self.names += 1;
        Name::numbered("f", self.names)
    }

    /// Selects a value under one name on both sides. It may use the names selected before it.
    pub fn select(&mut self, values: Sides<impl Into<Expr>>) -> Name {
        let name = self.new_name();
        self.selected.push((name, values.map(Into::into)));
        name
    }

    /// Builds the SQL that tests a source's cell and a target's for equality.
    ///
    /// # Errors
    /// If the rows are in a cluster, and its SQL cannot compare these types exactly.
    pub fn cells(&mut self, operands: Sides<&Operand>, rule: &Rule, used_as: Use) -> Result<Match> {
        let common =
            common_type(operands, rule).and_then(|sql| self.engine.dialect().type_name(sql));
        let natives =
            common.map(|common| operands.map(|operand| operand.native.clone().cast(&common)));
        if rule.leeway.is_none()
            && !needs_stored_parts(operands, rule)
            && let Some(natives) = natives
        {
            return Ok(Match::by_form(self.select(natives)));
        }
        if operands.iter().any(|operand| operand.is_remote) {
            return self.by_cluster(operands, rule, used_as);
        }
        let can_pass_cells =
            self.engine.can_call_back() && operands.iter().all(|operand| operand.has_layout_type);
        if used_as == Use::Cell && can_pass_cells {
            return self.by_callback(operands, natives, rule);
        }
        self.by_staged_forms(operands, rule, used_as)
    }

    fn by_cluster(
        &mut self,
        operands: Sides<&Operand>,
        rule: &Rule,
        used_as: Use,
    ) -> Result<Match> {
        let forms = spark::forms::forms(operands, rule)?;
        let mut cells = Match::by_form(self.select(forms.values));
        if let Some(near) = forms.near
            && used_as == Use::Cell
        {
            let is_near = near.holds(Sides::new(|side| cells.form.on(side).expr()));
            cells.same = cells.same.or(is_near.or_if_null(Condition::Never));
        }
        Ok(cells)
    }

    /// `natives` are the native parts in their common type, if they have one.
    fn by_callback(
        &mut self,
        operands: Sides<&Operand>,
        natives: Option<Sides<Expr>>,
        rule: &Rule,
    ) -> Result<Match> {
        let stats = operands.map(|operand| &operand.stats);
        let canons = Arc::new(Sides::new(|side| Canon::new(rule, side, stats, Use::Cell)));
        let form_decides = Canon::can_decide(rule, stats);
        let test: PairTest = if form_decides {
            let canons = canons.clone();
            Box::new(move |cells| {
                canons
                    .source
                    .form(cells.source)
                    .matches(&canons.target.form(cells.target))
            })
        } else {
            test_by_rule(rule)
        };
        let parts = operands.map(parts_of);
        let by_call = self.call(test, parts.clone())?;
        let same = self.unless_settled_natively(operands, natives, rule, by_call);

        // Only the rows of a repeated key are sorted by this, so it is seldom computed.
        let forms = Sides::try_new(|side| {
            let canons = canons.clone();
            let form = Box::new(move |cell: &_| canons[side].form(cell).main);
            let (form, callback) = self.engine.call_text_form(form, parts[side].clone())?;
            self.callbacks.push(callback);
            Result::Ok(form)
        })?;
        Ok(Match {
            form: self.select(forms),
            same: self.once_for_each_pair(same),
            form_decides,
        })
    }

    /// `by_call` for the pairs that SQL's own equality cannot settle. So one NaN in a column costs
    /// one call, and an agreement costs a call only where cells differ.
    fn unless_settled_natively(
        &mut self,
        operands: Sides<&Operand>,
        natives: Option<Sides<Expr>>,
        rule: &Rule,
        by_call: Condition,
    ) -> Condition {
        // Under a `map`, equal cells may be wrong. So may a date and its midnight, if days are
        // counted in another zone.
        let leeway = &rule.leeway;
        if !leeway.map.is_empty() || leeway.precision == Some(Precision::Day) {
            return by_call;
        }
        let is_native = self.select(operands.map(|operand| match &operand.stored {
            Some(stored) => operand.native.is_not_null().or(stored.is_null()),
            None => Condition::Always,
        }));
        let is_null = self.select(operands.map(|operand| operand.native.is_null()));
        let in_both = |flag: Name| {
            flag.on(Side::Source)
                .is_set()
                .and(flag.on(Side::Target).is_set())
        };
        let Some(natives) = natives else {
            return in_both(is_native)
                .and(in_both(is_null))
                .choose(Condition::Always, by_call);
        };
        let are_equal = is_same_in_pair(self.select(natives));
        if leeway.is_none() {
            in_both(is_native).choose(are_equal, by_call)
        } else {
            in_both(is_native)
                .and(are_equal)
                .choose(Condition::Always, by_call)
        }
    }

    fn by_staged_forms(
        &mut self,
        operands: Sides<&Operand>,
        rule: &Rule,
        used_as: Use,
    ) -> Result<Match> {
        let stats = operands.map(|operand| &operand.stats);
        let needs_rule =
            used_as != Use::Key && !Canon::can_decide(rule, stats) && self.engine.can_call_back();
        // A form that errs toward a match is safe only if the rule then judges the pair.
        let used_as = if used_as == Use::Candidate && !needs_rule {
            Use::Key
        } else {
            used_as
        };
        let canons = Sides::new(|side| Canon::new(rule, side, stats, used_as));
        let columns = FormColumns {
            main: self.new_name(),
            word: canons.source.has_words().then(|| self.new_name()),
            near: canons
                .source
                .has_near()
                .then(|| (self.new_name(), self.new_name())),
            exact: needs_rule.then(|| self.new_name()),
        };
        for side in Side::BOTH {
            let near = columns.near.filter(|_| side == Side::Source);
            self.jobs[side].push(FormJob {
                columns: FormColumns { near, ..columns },
                operand: operands[side].clone(),
                canon: canons[side].clone(),
            });
        }
        let Some(exact) = columns.exact else {
            return Ok(Match {
                form: columns.main,
                same: forms_match(columns),
                form_decides: true,
            });
        };
        let cells = CellArrays {
            native: Expr::null().cast(&SqlType::Text.to_string()),
            stored: exact.expr(),
            layout: Layout::of(Type::TEXT),
        };
        let by_rule = self.call(test_by_rule(rule), Sides::new(|_| cells.clone()))?;
        Ok(Match {
            form: columns.main,
            same: self.once_for_each_pair(by_rule),
            form_decides: false,
        })
    }

    /// The condition that `test` holds for a pair's cells, whose `parts` each side selects.
    fn call(&mut self, test: PairTest, parts: Sides<CellArrays<Expr>>) -> Result<Condition> {
        let native = self.select(parts.each_ref().map(|parts| parts.native.clone()));
        let stored = self.select(parts.each_ref().map(|parts| parts.stored.clone()));
        let in_pair = Sides::new(|side| CellArrays {
            native: native.on(side).expr(),
            stored: stored.on(side).expr(),
            layout: parts[side].layout.clone(),
        });
        let (holds, callback) = self.engine.call_pair_test(test, in_pair)?;
        self.callbacks.push(callback);
        Ok(holds)
    }

    /// `condition`, computed only once however often it is used. It is false for a row that has no
    /// partner.
    fn once_for_each_pair(&mut self, condition: Condition) -> Condition {
        let name = self.new_name();
        let is_paired = Condition::all(Side::BOTH.map(|side| ROW_NO.on(side).expr().is_not_null()));
        self.of_pairs
            .push((name, is_paired.choose(condition, Condition::Never).into()));
        name.is_set()
    }

    /// `rows` are the relations that the operands speak of. Each has a row number.
    pub fn finish(self, rows: Sides<&Table>) -> Result<Matched> {
        let stage = |side: Side| match &self.jobs[side][..] {
            [] => Ok(None),
            jobs => stage_forms(&self.engine, rows[side], jobs).map(Some),
        };
        let has_jobs = !self.jobs.source.is_empty();
        let forms = if has_jobs {
            Sides::concurrently(stage).transpose()?
        } else {
            Sides::default()
        };
        let mut columns = Sides::new(|_| vec![ROW_NO]);
        let sides = Sides::new(|side| {
            let form_names = self.jobs[side].iter().flat_map(|job| job.columns.names());
            columns[side].extend(form_names.map(|(name, _)| name));
            let from = match &forms[side] {
                Some(forms) => rows[side].join_using(&forms.table, ROW_NO),
                None => rows[side].clone(),
            };
            let selected = self
                .selected
                .iter()
                .map(|(name, values)| (*name, values[side].clone()));
            let table = from
                .select()
                .columns(columns[side].clone())
                .all_named(selected)
                .table();
            columns[side].extend(self.selected.iter().map(|(name, _)| *name));
            table
        });
        Ok(Matched {
            sides,
            columns,
            of_pairs: self.of_pairs,
            _forms: forms,
            _callbacks: self.callbacks,
        })
    }
}

fn parts_of(operand: &Operand) -> CellArrays<Expr> {
    CellArrays {
        native: operand.native.clone(),
        stored: operand.stored_or_null(),
        layout: operand.layout.clone(),
    }
}

/// For a column in which a cell's form would have to depend on its partner.
fn test_by_rule(rule: &Rule) -> PairTest {
    let rule = rule.clone();
    Box::new(move |cells| rule.same(cells.source, cells.target))
}

/// [`crate::value::Form::matches`] as SQL.
fn forms_match(columns: FormColumns) -> Condition {
    let of_source = |name: Name| name.on(Side::Source).expr();
    let of_target = |name: Name| name.on(Side::Target).expr();
    let mut same = is_same_in_pair(columns.main);
    if let Some((low, high)) = columns.near {
        let is_near = of_target(columns.main).is_between(of_source(low), of_source(high));
        same = same.or(is_near.or_if_null(Condition::Never));
    }
    match columns.word {
        Some(word) => of_source(word).equals(of_target(word)).or_if_null(same),
        None => same,
    }
}
