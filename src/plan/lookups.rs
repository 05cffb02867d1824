//! Binds a column's lookups and its `references` to the tables that they read.

use std::sync::Arc;

use super::field::plain_field;
use super::pair::ColumnPair;
use super::schema::{Candidate, SideSchema};
use super::{ColumnPlan, Field, Locations, LookupPlan, OtherTake, Repeats};
use crate::base::{Located, Result, Side, Sides, names};
use crate::config::section::quoted;
use crate::config::{Config, Reference, TableConfig};
use crate::connect::Table;

/// The other tables that one column reads.
pub(super) struct Lookups {
    /// The column's `source_lookup` and `target_lookup`.
    pub sides: Sides<Option<LookupPlan>>,
    pub references: Option<LookupPlan>,
}

impl Lookups {
    /// The field that is compared in place of the column's own, if `side` has a lookup.
    pub fn taken_field(&self, side: Side) -> Option<&Field> {
        self.sides[side].as_ref()?.take()
    }
}

/// Binds the lookups of `pair`, which is one of the table's `pairs`.
pub(super) fn bind(
    locations: &Locations,
    pair: &ColumnPair,
    pairs: &[ColumnPair],
) -> Result<Lookups> {
    let column = &pair.config;
    let take_repeats = column.agreement.as_ref().filter(|own| own.take_repeats);
    if let Some(agreement) = take_repeats
        && column.lookups.iter().all(Vec::is_empty)
    {
        let cause = "`take_repeats` speaks of a lookup, and this column has none";
        return Err(agreement.written.error(cause));
    }
    let mut lookups = Lookups {
        sides: Sides::default(),
        references: None,
    };
    for side in Side::BOTH {
        for (step, lookup) in column.lookups[side].iter().enumerate().rev() {
            let others = other_takes(pair, pairs, side, step);
            let mut plan = bind_one(locations, &lookup.reference, Some(&lookup.take), &others)?;
            plan.repeats.are_agreed = take_repeats.is_some();
            plan.next = lookups.sides[side].take().map(Box::new);
            lookups.sides[side] = Some(plan);
        }
    }
    if let Some(reference) = &column.references {
        lookups.references = Some(bind_one(locations, reference, None, &[])?);
    }
    Ok(lookups)
}

/// Keeps only those other takes whose columns are compared exactly. Anything agreed or set, also in
/// a section of `[types]`, could let two values of such a column pass for one.
pub(super) fn keep_exact_takes(columns: &mut [ColumnPlan]) {
    let is_exact = Vec::from_iter(columns.iter().map(|column| {
        column.is_paired()
            && column.ignored.is_none()
            && column.agreement.is_none()
            && !column.settings.any()
    }));
    for column in columns {
        for side in Side::BOTH {
            let mut step = column.lookups[side].as_mut();
            while let Some(plan) = step {
                plan.other_takes.retain(|other| is_exact[other.column]);
                for (place, other) in plan.other_takes.iter_mut().enumerate() {
                    other.field.index = plan.fields.len() + place;
                }
                step = plan.next.as_deref_mut();
            }
        }
    }
}

/// What the other columns take from the very row that `pair` reaches at `step` of its lookup on
/// `side`, with their positions. A city's name may repeat, for example, if its country is taken too.
fn other_takes<'a>(
    pair: &ColumnPair,
    pairs: &'a [ColumnPair],
    side: Side,
    step: usize,
) -> Vec<(usize, &'a Located<String>)> {
    let origin = |pair: &ColumnPair| Some(pair.candidates[side].as_ref()?.origin.clone());
    let way = |pair: &ColumnPair| {
        let (last, earlier) = pair.config.lookups[side].get(..=step)?.split_last()?;
        let mut way = vec![as_written(&last.reference, None)];
        for lookup in earlier {
            way.push(as_written(&lookup.reference, Some(&lookup.take)));
        }
        Some(way)
    };
    let own_way = way(pair);
    let mut takes = Vec::new();
    for (position, other) in pairs.iter().enumerate() {
        if let Some(lookup) = other.config.lookups[side].get(step)
            && !std::ptr::eq(other, pair)
            && origin(other) == origin(pair)
            && way(other) == own_way
        {
            takes.push((position, &lookup.take));
        }
    }
    takes
}

/// Binds one step of a lookup, or `references` if there is no `take`.
fn bind_one(
    locations: &Locations,
    reference: &Reference,
    take: Option<&Located<String>>,
    other_takes: &[(usize, &Located<String>)],
) -> Result<LookupPlan> {
    let mut wanted = vec![&reference.matched];
    wanted.extend(take);
    let section = section_of(locations.config, reference);
    let table = open_table(locations, reference, section)?;
    let other_names = other_takes.iter().map(|&(_, name)| name);
    let written = wanted.iter().copied().chain(other_names);
    let schema = SideSchema::reaching(table, reference.each.as_ref(), written)?;

    let mut candidates = Vec::new();
    for name in wanted {
        candidates.push(find_existing(&schema, name)?);
    }
    if let Some(filter) = &reference.filter {
        let others = other_columns_mentioned(&schema, &filter.text, &candidates);
        candidates.extend(others);
    }

    let mut fields = Vec::new();
    for (index, candidate) in candidates.iter().enumerate() {
        fields.push(plain_field(candidate, index));
    }
    let mut others = Vec::new();
    for &(column, name) in other_takes {
        let field = plain_field(&find_existing(&schema, name)?, fields.len() + others.len());
        others.push(OtherTake { column, field });
    }
    Ok(LookupPlan {
        from: reference.from.clone(),
        on: reference.on,
        other_takes: others,
        fields,
        input: schema.input,
        has_take: take.is_some(),
        repeats: Repeats {
            are_agreed: false,
            are_findings: reference.on == Side::Target && section.is_some(),
        },
        next: None,
        read_alike: None,
        filter: reference.filter.clone(),
        written: as_written(reference, take),
    })
}

/// The section that compares the table that a lookup reads, if one does.
fn section_of<'a>(config: &'a Config, reference: &Reference) -> Option<&'a TableConfig> {
    let mut sections = config.tables.iter();
    sections.find(|table| table.stored_name(reference.on).value == reference.from.value)
}

/// Opens the table that a lookup reads.
///
/// If a section compares that table too, the lookup uses the section's file format. It also uses
/// the section's frozen file, unless the pack has one under the name `from`.
fn open_table(
    locations: &Locations,
    reference: &Reference,
    section: Option<&TableConfig>,
) -> Result<Arc<Table>> {
    let (config, from, side) = (locations.config, &reference.from, reference.on);
    if let Some(section) = section
        && !locations.is_frozen(from, side)
        && let Some(table) = locations.open_parts(section, side)?
    {
        return Ok(table);
    }
    let format = match section {
        Some(section) => &section.formats[side],
        None => &config.formats[side],
    };
    let frozen_as = match section {
        Some(section) if !locations.is_frozen(from, side) => &section.name,
        _ => from,
    };
    locations
        .open(side, frozen_as, from, format)?
        .ok_or_else(|| locations.unknown_table(side, from))
}

/// Finds the column of `match` or `take`.
///
/// No reference could resolve through a path that no document has. So such a path is an error,
/// unless there are no documents to refer to.
fn find_existing(schema: &SideSchema, name: &Located<String>) -> Result<Candidate> {
    let nested = schema.input.nested.as_ref();
    let has_no_documents = nested.is_some_and(|nested| nested.documents.count == 0);
    match schema.find(name)? {
        Some(candidate) if candidate.exists || has_no_documents => Ok(candidate),
        _ => Err(schema.unknown(name)),
    }
}

/// The columns besides `known` that `sql` may use. It is not parsed, so any mention counts.
fn other_columns_mentioned(schema: &SideSchema, sql: &str, known: &[Candidate]) -> Vec<Candidate> {
    let sql = names::folded(sql);
    schema
        .candidates
        .iter()
        .filter(|candidate| sql.contains(&names::folded(&candidate.column.name)))
        .filter(|candidate| !known.iter().any(|other| other.origin == candidate.origin))
        .cloned()
        .collect()
}

/// Spells a lookup as an inline table, such as `{ from = "users", match = "id", on = "source" }`.
fn as_written(reference: &Reference, take: Option<&Located<String>>) -> String {
    let keys = [
        ("from", Some(&reference.from)),
        ("match", Some(&reference.matched)),
        ("take", take),
        (
            "where",
            reference.filter.as_ref().map(|filter| &filter.text),
        ),
        ("each", reference.each.as_ref()),
    ];
    let mut written = Vec::new();
    for (key, text) in keys {
        if let Some(text) = text {
            written.push(format!("{key} = {}", quoted(text)));
        }
    }
    let on = reference.on;
    format!("{{ {}, on = \"{on}\" }}", written.join(", "))
}
