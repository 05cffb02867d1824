//! The queries that join two sides and keep what differs. Nothing is run here.
//!
//! A *relation of findings* has one row for each pair that is marked or lacks a side. Its columns
//! are [`KIND`], [`row_of`] and [`rows_of`] each side, [`WEIGHT`], [`MARKS`], and the identity.

use super::finding::FindingKind;
use super::mark::Mark;
use super::matcher::same_in;
use super::selection::Selection;
use crate::base::{Side, Sides};
use crate::plan::TablePlan;
use crate::sql::{Alias, Condition, Expr, Join, Name, Query, Select, Table};
use crate::stage::names::ROW_NO;

/// A [`FindingKind`] by its position, or [`NO_FINDING`].
pub const KIND: Name = Name::new("kind");
/// How many differing rows the finding stands for.
pub const WEIGHT: Name = Name::new("weight");
/// A list of numbers from [`Mark::on`].
pub const MARKS: Name = Name::new("marks");

const IN_SCOPE: Name = Name::new("in_scope");
/// The marks as text, such as `0,15`. It is empty for a row with no partner.
const LISTED: Name = Name::new("listed");
/// A row's position among those of its repeated key.
const PLACE: Name = Name::new("place");

/// The kind of a pair that has marks but no finding.
const NO_FINDING: u8 = 9;

const OWN: Alias = Alias("b");
const OTHER: Alias = Alias("r");

/// The number of the side's row, or of the first of a repeated key. It is NULL if there is none.
pub const fn row_of(side: Side) -> Name {
    ROW_NO.on(side)
}

/// How many rows the side has, for a duplicate.
pub const fn rows_of(side: Side) -> Name {
    Name::new("rows").on(side)
}

pub fn kind_number(kind: FindingKind) -> Expr {
    Expr::integer(kind as u8)
}

pub fn is_kind(kind: FindingKind) -> Condition {
    KIND.expr().equals(kind_number(kind))
}

pub fn no_finding() -> Expr {
    Expr::integer(NO_FINDING)
}

pub fn has_finding() -> Condition {
    KIND.expr().compare("<>", no_finding())
}

/// The list of the marks that a column has as text, such as `0,15`. Only DuckDB runs this.
pub fn parsed_marks(listed: Name) -> Expr {
    Expr::raw(format!("('[' || {listed} || ']')")).cast("INTEGER[]")
}

/// Whether a mark's number is that of [`Mark::Differs`], on any column.
pub fn is_value_finding(mark: Expr) -> Condition {
    mark.operate("%", Expr::integer(Mark::COUNT))
        .equals(Expr::integer(Mark::Differs.on(0)))
}

pub fn has_mark(column: usize, mark: Mark) -> Condition {
    Expr::call(
        "array_contains",
        [MARKS.expr(), Expr::integer(mark.on(column))],
    )
    .as_condition()
}

fn lacks_a_side() -> Condition {
    Condition::any(Side::BOTH.map(|side| row_of(side).expr().is_null()))
}

fn is_marked(selection: &Selection) -> Condition {
    Condition::any(
        selection
            .markings
            .iter()
            .map(|marking| marking.applies.clone()),
    )
}

/// Each mark's number where it applies, and NULL elsewhere. There is always at least one.
fn mark_numbers(selection: &Selection) -> impl Iterator<Item = Expr> {
    let numbers = selection.markings.iter().map(|marking| {
        Expr::integer(marking.mark.on(marking.column)).only_if(marking.applies.clone())
    });
    std::iter::once(Expr::null().cast("INTEGER")).chain(numbers)
}

/// Starts a query of `pairs` with both row numbers, [`IN_SCOPE`], and either row's identity.
fn of_pairs(selection: &Selection, pairs: &Table) -> Select {
    let identity = selection.identity.iter().map(|name| {
        let lacks_source = row_of(Side::Source).expr().is_null();
        (
            *name,
            Expr::case(
                lacks_source,
                name.on(Side::Target).expr(),
                name.on(Side::Source).expr(),
            ),
        )
    });
    pairs
        .select()
        .columns(Side::BOTH.map(row_of))
        .named(IN_SCOPE, selection.in_scope.clone())
        .all_named(identity)
}

/// Adds [`MARKS`] and [`KIND`] to a query that [`of_pairs`] started.
fn with_marks(selection: &Selection, pairs: Select) -> Table {
    let dialect = selection.dialect;
    let marks = dialect.filtered(dialect.list(mark_numbers(selection)), |mark| {
        mark.is_not_null().and(!lacks_a_side())
    });
    with_kind(selection, &pairs.named(MARKS, marks).table())
}

fn with_kind(selection: &Selection, marked: &Table) -> Table {
    let dialect = selection.dialect;
    let differs = dialect.has_items(dialect.filtered(MARKS.expr(), is_value_finding));
    let mut kind = Expr::case(differs, kind_number(FindingKind::Value), no_finding());
    for (lacking, finding) in [
        (Side::Source, FindingKind::Extra),
        (Side::Target, FindingKind::Missing),
    ] {
        kind = Expr::case(row_of(lacking).expr().is_null(), kind_number(finding), kind);
    }
    marked.select().named(KIND, kind).star().table()
}

/// The values of one row of a relation of findings, apart from its identity.
pub struct FindingColumns {
    pub kind: Expr,
    pub rows: Sides<Expr>,
    pub row_counts: Sides<Expr>,
    pub weight: Expr,
    pub marks: Expr,
}

impl FindingColumns {
    /// Those of a pair that has a kind and marks already.
    fn of_one_pair() -> FindingColumns {
        FindingColumns {
            kind: KIND.expr(),
            rows: Sides::new(|side| row_of(side).expr()),
            row_counts: Sides::new(|_| Expr::integer(1).bigint()),
            weight: Expr::from(has_finding()).bigint(),
            marks: MARKS.expr(),
        }
    }

    /// A relation of findings, with a row for each of `from`.
    pub fn select(self, from: &Table, identity: &[Name]) -> Select {
        from.select()
            .named(KIND, self.kind)
            .all_named(Side::BOTH.map(|side| (row_of(side), self.rows[side].clone())))
            .all_named(Side::BOTH.map(|side| (rows_of(side), self.row_counts[side].clone())))
            .named(WEIGHT, self.weight)
            .named(MARKS, self.marks)
            .columns(identity.iter().copied())
    }
}

/// The pairs that are marked or lack a side, and one row that stands for all others. Each has the
/// number of rows of each side that went into it. No more than `max_pairs` are made, however often
/// an identity repeats. Only DuckDB runs this.
pub fn counted(selection: &Selection, max_pairs: usize) -> Query {
    let matched = &selection.matched;
    // The marks are text here, since a list for every pair would double the time.
    let marks = Expr::call(
        "concat_ws",
        std::iter::once(Expr::raw("','")).chain(mark_numbers(selection)),
    );
    let marks = marks.only_if(selection.in_scope.clone().and(is_marked(selection)));
    let pairs = of_pairs(
        selection,
        &matched.pairs(matched.sides.each_ref(), &selection.identity),
    )
    .named(LISTED, Expr::case(lacks_a_side(), Expr::raw("''"), marks))
    .limit(max_pairs);

    let names = Side::BOTH
        .map(row_of)
        .into_iter()
        .chain([IN_SCOPE])
        .chain(selection.identity.clone());
    let is_listed = LISTED.expr().is_not_null();
    pairs
        .table()
        .called(OWN)
        .select()
        .all_named(names.map(|name| (name, name.of(OWN).only_if(is_listed.clone()))))
        .column(LISTED)
        .all_named(Side::BOTH.map(|side| (rows_of(side), row_of(side).of(OWN).apply("count"))))
        .group_by([Expr::raw("ALL")])
        .query()
}

/// A row goes into one [`counted`] pair for each partner. So no identity repeats exactly if the
/// first two numbers are those of each side's rows, and the third is 0. That one counts the repeats
/// among rows with no partner.
pub fn uniqueness(selection: &Selection, counted: &Table) -> Query {
    let alone = counted
        .select()
        .column(Expr::integer(1))
        .filter(LISTED.expr().equals(Expr::raw("''")));
    let repeats = alone
        .group_by(selection.identity.clone())
        .having_repeats()
        .table();
    let repeats = repeats.select().column(Expr::count_rows()).query();
    counted
        .select()
        .columns(Side::BOTH.map(|side| rows_of(side).expr().apply("sum")))
        .column(repeats.scalar())
        .query()
}

/// The findings among [`counted`] pairs.
pub fn findings_of_counted(selection: &Selection, counted: &Table) -> Query {
    let marks = parsed_marks(LISTED);
    let marked = counted
        .select()
        .star()
        .named(MARKS, marks)
        .filter(IN_SCOPE.is_set());
    FindingColumns::of_one_pair()
        .select(&with_kind(selection, &marked.table()), &selection.identity)
        .query()
}

/// The identities that repeat on a side. They are set apart first, since joining them would take
/// quadratic time.
pub fn repeated(selection: &Selection, side: Side) -> Query {
    let identity = || selection.identity.iter().copied();
    selection.matched.sides[side]
        .select()
        .columns(identity())
        .group_by(identity())
        .having_repeats()
        .query()
}

/// The `rows` whose identity is among `others`, or with [`Join::Anti`], is not.
pub fn by_identity(selection: &Selection, rows: &Table, join: Join, others: &Table) -> Table {
    let on = same_in(&selection.identity, OWN, OTHER);
    rows.called(OWN)
        .join(join, others.called(OTHER), on)
        .select()
        .star_of(OWN)
        .table()
}

/// The findings among the rows whose identity is not in `repeated`.
pub fn findings_of_singles(selection: &Selection, repeated: Option<&Table>) -> Query {
    let singles = selection
        .matched
        .sides
        .each_ref()
        .map(|rows| match repeated {
            Some(repeated) => by_identity(selection, rows, Join::Anti, repeated),
            None => rows.clone(),
        });
    let pairs = of_pairs(
        selection,
        &selection
            .matched
            .pairs(singles.each_ref(), &selection.identity),
    )
    .filter(selection.in_scope.clone())
    .filter(lacks_a_side().or(is_marked(selection)));
    FindingColumns::of_one_pair()
        .select(&with_marks(selection, pairs), &selection.identity)
        .query()
}

/// A side's rows of each repeated identity, with their place in an order that both sides share.
pub fn numbered(selection: &Selection, side: Side, repeated: &Table) -> Query {
    let partition = selection.identity.iter().map(|name| name.expr()).collect();
    let order = selection
        .order
        .iter()
        .chain([&ROW_NO])
        .map(|name| name.expr())
        .collect();
    let rows = by_identity(
        selection,
        &selection.matched.sides[side],
        Join::Semi,
        repeated,
    );
    rows.select()
        .star()
        .named(PLACE, Expr::row_number(partition, order))
        .query()
}

/// Pairs [`numbered`] rows one to one. Two sides that pair up hold the same rows.
pub fn lined_up(selection: &Selection, numbered: Sides<&Table>) -> Query {
    let on = [&selection.identity[..], &[PLACE]].concat();
    let pairs = of_pairs(selection, &selection.matched.pairs(numbered, &on));
    with_marks(selection, pairs).select().query()
}

/// The findings among [`lined_up`] pairs. With a key, each key gives one finding at most.
pub fn findings_of_repeats(selection: &Selection, lined_up: &Table, plan: &TablePlan) -> Query {
    let identity = &selection.identity;
    let of_each_side = |function: &str, name: fn(Side) -> Name| {
        Side::BOTH.map(|side| (name(side), row_of(side).of(OWN).apply(function)))
    };
    let keys_in_scope = lined_up
        .called(OWN)
        .select()
        .columns(identity.clone())
        .all_named(of_each_side("min", row_of))
        .all_named(of_each_side("count", rows_of))
        .named(WEIGHT, Expr::from(has_finding()).apply("count_if").bigint())
        .group_by(identity.clone())
        .having(IN_SCOPE.expr().apply("bool_or").as_condition())
        .table();
    let pairs_in_scope = by_identity(selection, lined_up, Join::Semi, &keys_in_scope);
    let pairs = FindingColumns::of_one_pair().select(&pairs_in_scope, identity);
    let has_marks = selection.dialect.has_items(MARKS.expr());
    if plan.key.is_empty() {
        return pairs.filter(has_finding().or(has_marks)).query();
    }
    let mut weight = WEIGHT.expr();
    if plan.needs_distinct_keys() {
        let collisions = rows_of(Side::Source).expr().operate("-", Expr::integer(1));
        weight = Expr::call("greatest", [weight, collisions]);
    }
    let duplicates = FindingColumns {
        kind: kind_number(FindingKind::Duplicate),
        row_counts: Sides::new(|side| rows_of(side).expr()),
        weight: weight.clone(),
        marks: selection.dialect.list([]),
        ..FindingColumns::of_one_pair()
    };
    let differs = weight.compare(">", Expr::integer(0));
    Query::union_all([
        // These have no finding, and are kept for what they excuse or hide.
        pairs.filter((!has_finding()).and(has_marks)),
        duplicates.select(&keys_in_scope, identity).filter(differs),
    ])
}
