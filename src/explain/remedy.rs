//! What to do about a cause: what to look for in the loader, and what to write in the config if the
//! change was meant.

use super::cell::{Cell, Column, View};
use super::choice::{Explanation, some_of};
use super::extent::{Extent, sql_name};
use super::tally::Entry;
use crate::base::Side;
use crate::compare::{FindingKind, Group, Remedy};
use crate::config::section::{bare, quoted};
use crate::connect::TypeOrigin;
use crate::kinds::{FIRST_YEAR, Kind, Term};
use crate::plan::{ColumnPlan, Field, TablePlan};
use crate::sql::Dialect;
use crate::value::{Precision, Rounding, Rule, Scale, Type};

/// A term is tried on this many of a cause's cells.
const MAX_TRIED: usize = 400;

pub struct Advisor<'a> {
    pub plan: &'a TablePlan,
    pub dialect: Dialect,
}

fn look_for(kind: Option<&Kind>) -> String {
    match kind {
        Some(kind) => format!("Look for this: {}.", kind.arises),
        None => "Follow an example through the loader.".to_owned(),
    }
}

/// A remedy that ends by offering `lines`, in the case that `condition` describes.
fn offering(plan: &TablePlan, advice: &str, condition: &str, lines: Vec<String>) -> Remedy {
    // One section in a config that had none would leave every other table out.
    let first = if plan.has_section {
        ""
    } else {
        "run `reconcile init`, and "
    };
    Remedy {
        advice: format!("{advice} If {condition}, {first}set:"),
        lines,
    }
}

fn table_section(plan: &TablePlan) -> String {
    format!("[tables.{}]", bare(&plan.name))
}

fn column_section(plan: &TablePlan, column: &ColumnPlan) -> String {
    format!(
        "[tables.{}.columns.{}]",
        bare(&plan.name),
        bare(&column.name)
    )
}

/// The column's agreement, with `terms` added to those that it has. `None` if it has one of them.
fn agreement(column: &ColumnPlan, terms: &str) -> Option<String> {
    let Some(agreed) = &column.agreement else {
        return Some(format!("agree = {{ {terms}, why = \"…\" }}"));
    };
    let key = terms.split(' ').next()?;
    if agreed.written.contains(&format!("{key} = ")) {
        return None;
    }
    Some(format!(
        "agree = {{ {}, {terms}, why = \"…\" }}",
        agreed.written.value
    ))
}

/// The remedy for a column that only `side` has.
pub fn for_unpaired(plan: &TablePlan, column: &ColumnPlan, side: Side) -> Remedy {
    let advice = format!(
        "If it has another name in the {0}, give that as `{0}` in its section.",
        side.other()
    );
    match agreement(column, "unchecked = true").filter(|_| column.hidden_name.is_none()) {
        Some(line) => offering(
            plan,
            &advice,
            "it is not promised",
            vec![column_section(plan, column), line],
        ),
        None => Remedy {
            advice,
            lines: Vec::new(),
        },
    }
}

impl Advisor<'_> {
    /// The remedy for a cause of whole rows, or for cells that nothing explains.
    pub fn for_rows(&self, entry: &Entry, extent: &Extent) -> Remedy {
        let (plan, advice) = (self.plan, look_for(entry.kind));
        let can_agree = entry.group == Group::Rows(FindingKind::Missing)
            && extent.is_filter
            && plan.agreement.is_none()
            && plan.filter_terms().is_empty();
        match &extent.condition {
            Some(condition) if can_agree => {
                // With `others`, a row that did arrive cannot drop out of the comparison unseen.
                let line = format!(
                    "agree = {{ where = {}, others = \"absent\", why = \"…\" }}",
                    quoted(&format!("NOT ({condition})"))
                );
                offering(
                    plan,
                    &advice,
                    "they were left out on purpose",
                    vec![table_section(plan), line],
                )
            }
            _ => Remedy {
                advice,
                lines: Vec::new(),
            },
        }
    }

    /// The remedy for rows that would find their partners, were a `column` of the key read by `term`.
    pub fn for_key(&self, column: &ColumnPlan, term: &Term) -> Remedy {
        let advice = format!(
            "The sides seem to write the key {} in different ways.",
            column.name
        );
        let lines = self
            .lines(term, column, View::default())
            .unwrap_or_default();
        offering(self.plan, &advice, "it is really written so", lines)
    }

    /// The remedy for the `cells` that `explanation` explains.
    pub fn for_cells(
        &self,
        column: &Column,
        explanation: &Explanation,
        cells: &[Cell],
        extent: &Extent,
    ) -> Remedy {
        let advice = look_for(Some(explanation.kind));
        // An agreement does not apply beside a setting, and a column has only one `convert`.
        if !column.is_reshaped() && column.own().hidden_name.is_none() {
            for term in &explanation.hypothesis.terms {
                if suits(term, column.own(), explanation, extent)
                    && clears(term, column, explanation, cells)
                    && let Some(lines) = self.lines(term, column.own(), explanation.view)
                {
                    let condition = match term {
                        Term::ReadAs(..) | Term::NullMark(..) => "it is really written so",
                        Term::Zone(..) => "the zone is right",
                        _ => "meant",
                    };
                    return offering(self.plan, &advice, condition, lines);
                }
            }
        }
        Remedy {
            advice,
            lines: Vec::new(),
        }
    }

    /// The term as a config has it. `None` if it cannot be written for this column.
    fn lines(&self, term: &Term, column: &ColumnPlan, view: View) -> Option<Vec<String>> {
        let mut lines = vec![column_section(self.plan, column)];
        if let Some(type_name) = view.read_as {
            lines.push(format!("type = \"{type_name}\""));
        }
        let terms = match term {
            Term::NullMark(side, mark) => {
                let readings = &self.plan.inputs[*side].table.readings;
                let has_key = |key: &str| readings.iter().any(|reading| reading.starts_with(key));
                // The marks are the whole file's, so its empty cells have to stay what they are.
                let empty = if has_key("escape") { "" } else { "\"\", " };
                let line = format!("{side}_null = [{empty}{}]", quoted(mark));
                return (!has_key("null")).then(|| vec![table_section(self.plan), line]);
            }
            Term::Zone(side, zone) => {
                lines.push(format!("{side}_zone = \"{zone}\""));
                return Some(lines);
            }
            Term::ReadAs(type_name, format) => {
                lines.truncate(1);
                lines.push(format!("type = \"{type_name}\""));
                if let Some((side, format)) = format {
                    lines.push(format!("{side}_format = {}", quoted(format)));
                    lines.extend(
                        format
                            .contains("%y")
                            .then(|| format!("first_year = {FIRST_YEAR}")),
                    );
                }
                return Some(lines);
            }
            Term::Convert(_) if self.dialect != Dialect::DuckDb => return None,
            Term::Convert(sql) => format!(
                "convert = {}",
                quoted(&sql.replace("{}", &sql_name(&column.name, self.dialect)))
            ),
            Term::Trim => "trim = true".to_owned(),
            Term::IgnoreCase => "ignore_case = true".to_owned(),
            Term::NullIsEmpty => "null_is_empty = true".to_owned(),
            Term::Unordered => "unordered = true".to_owned(),
            Term::NullIs(value) => format!("null_is = {}", quoted(&value.to_string())),
            Term::Scale(scale) => scale_terms(*scale),
            Term::Precision(precision) => format!("precision = \"{}\"", precision_name(*precision)),
        };
        lines.push(agreement(column, &terms)?);
        Some(lines)
    }
}

fn scale_terms(Scale { digits, rounding }: Scale) -> String {
    match rounding {
        Rounding::HalfAway => format!("scale = {digits}"),
        Rounding::HalfEven => format!("scale = {digits}, rounding = \"half_even\""),
        Rounding::Down => format!("scale = {digits}, rounding = \"down\""),
    }
}

fn precision_name(precision: Precision) -> &'static str {
    match precision {
        Precision::Day => "day",
        Precision::Second => "second",
        Precision::Millisecond => "millisecond",
        Precision::Microsecond => "microsecond",
    }
}

/// Whether the term would let a code of the source lose its leading zeros. Those in the name of a
/// folder are seldom data.
pub fn would_drop_zeros(term: &Term, column: &ColumnPlan) -> bool {
    let is_folder = |field: &Field| field.column.type_origin == TypeOrigin::FolderName;
    matches!(term, Term::ReadAs(_, Some((Side::Source, format))) if format == "padded")
        && !column.fields.source.as_ref().is_some_and(is_folder)
}

/// Whether the term can be offered at all: it applies to the column, shows no redacted value, and is
/// not contradicted by the rows that are right today.
fn suits(term: &Term, column: &ColumnPlan, explanation: &Explanation, extent: &Extent) -> bool {
    let is_whole = !explanation.view.is_inside;
    let is_in_utc = column
        .rule
        .sides
        .iter()
        .all(|side| side.zone == chrono_tz::Tz::UTC);
    match term {
        // SQL on a float is not exact in decimals, as the kinds are.
        Term::Convert(_) => {
            let has_floats = column
                .fields
                .iter()
                .flatten()
                .any(|field| matches!(field.layout.value_type, Type::Real | Type::Float));
            is_whole
                && extent.strikes_all
                && !column.redact
                && !has_floats
                && is_in_utc
                && column.rule.leeway.map.is_empty()
        }
        Term::Zone(..) => is_whole && extent.strikes_all && !column.redact,
        Term::NullIs(_) => is_whole && extent.is_widespread && !column.redact,
        Term::NullMark(side, _) => {
            let field = column.fields[*side].as_ref();
            is_whole
                && !column.redact
                && field.is_some_and(|field| field.column.value_type == Type::Untyped)
        }
        Term::ReadAs(..) => is_whole && !would_drop_zeros(term, column),
        Term::NullIsEmpty => is_whole && extent.is_widespread,
        Term::Trim | Term::IgnoreCase | Term::Unordered | Term::Scale(_) | Term::Precision(_) => {
            extent.is_widespread
        }
    }
}

/// Whether the cells are the same under the term. A term that changes how they are read is taken at
/// its word, since that is just what its hypothesis tested.
fn clears(term: &Term, column: &Column, explanation: &Explanation, cells: &[Cell]) -> bool {
    let mut rule: Rule = column.rule.clone();
    match term {
        Term::Convert(_) | Term::NullMark(..) | Term::ReadAs(..) => return true,
        Term::Trim => rule.leeway.trim = true,
        Term::IgnoreCase => rule.leeway.ignore_case = true,
        Term::NullIsEmpty => rule.leeway.null_is_empty = true,
        Term::Unordered => rule.leeway.unordered = true,
        Term::Scale(scale) => rule.leeway.scale = Some(*scale),
        Term::Precision(precision) => rule.leeway.precision = Some(*precision),
        Term::NullIs(value) => rule.leeway.null_is = Some(value.clone()),
        Term::Zone(side, zone) => rule.sides[*side].zone = *zone,
    }
    // A clock time that daylight saving skips equals no instant, whatever the zone.
    let max_left = if matches!(term, Term::Zone(..)) {
        cells.len().min(MAX_TRIED) / 100
    } else {
        0
    };
    let is_left =
        |cell: &&Cell| !cell.all(explanation.view, |pair| rule.same(pair.source, pair.target));
    !cells.is_empty()
        && some_of(cells, MAX_TRIED)
            .filter(is_left)
            .nth(max_left)
            .is_none()
}
