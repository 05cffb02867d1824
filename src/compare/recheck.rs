//! `--recheck`: reading the differing keys again, to tell rows in flight from rows that are wrong.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::result::{FindingSink, KeyGroup, MAX_LISTED, Recheck};
use super::{
    ColumnCount, Counts, Diff, FindingKind, Mode, Pick, RawFinding, StagedTable, TableResult,
    Verdict,
};
use crate::base::{Error, Result, Side, Sides, count, grouped};
use crate::connect::{Input, Origin};
use crate::engine::Staged;
use crate::plan::{ColumnPlan, Field, Locations, TablePlan};
use crate::value::{Kind, Kinds, Spelling, Type, Value, read};

/// Their rows are held in memory, and their keys go to the server in one query.
const MAX_KEYS: u64 = 50_000;
/// A server finds a key of these kinds by its literal, whatever its settings.
const FINDABLE: Kinds = Kinds::of(&[
    Kind::Number,
    Kind::Text,
    Kind::Uuid,
    Kind::ObjectId,
    Kind::Date,
]);

type Rows = Sides<Vec<Vec<Value>>>;

/// How much of a server's table is read again.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Keys,
    Whole,
}

/// Each suspect's rows, as a case of its own.
fn as_cases<'a>(
    table: &StagedTable,
    rows: impl Iterator<Item = &'a Rows> + Clone,
) -> Result<Sides<Staged>> {
    Sides::try_new(|side| {
        let numbered = rows
            .clone()
            .enumerate()
            .flat_map(|(case, rows)| rows[side].iter().map(move |row| (case, row)));
        table.rows[side].cases(&table.engine, numbered)
    })
}

struct Suspect {
    /// As they were first read, which says what the key is.
    first: Rows,
    last: Rows,
    found: Vec<RawFinding>,
    /// In the last round.
    changed: bool,
}

/// A table's differing keys, between rounds.
pub struct Rechecking {
    /// It keeps the rows of a side that is a file, since those are not read again.
    table: StagedTable,
    open: Vec<Suspect>,
    settled: Vec<RawFinding>,
    rounds: u32,
}

impl Rechecking {
    /// The error is the note that says why the table's findings stand as they are.
    pub fn allowed(diff: &Diff) -> Result<(), String> {
        let plan = &diff.table.plan;
        let why = match diff.differing_rows {
            _ if plan.inputs.iter().all(|input| input.table.server.is_none()) => {
                "both sides are files".to_owned()
            }
            _ if diff.table.engine.cluster().is_some() => "the engine is a cluster".to_owned(),
            _ if plan.key.is_empty() => "the table has no key".to_owned(),
            rows if rows > MAX_KEYS => {
                format!("more than the limit of {} rows differ", grouped(MAX_KEYS))
            }
            _ => return Ok(()),
        };
        Err(format!("Nothing was rechecked, since {why}."))
    }

    pub fn new(diff: &Diff) -> Result<Rechecking> {
        let mut by_rows: indexmap::IndexMap<Sides<Option<u64>>, Vec<RawFinding>> =
            Default::default();
        diff.each(None, |found| {
            by_rows.entry(found.rows).or_default().push(found);
            Ok(true)
        })?;
        let mut table = diff.table.clone();
        let mut rows = Sides::try_new(|side| {
            table.rows[side].fetch(
                &table.engine,
                by_rows.keys().filter_map(|numbers| numbers[side]),
            )
        })?;
        let suspect = |(numbers, found): (Sides<Option<u64>>, Vec<RawFinding>)| {
            let first: Rows = Sides::new(|side| {
                numbers[side]
                    .and_then(|row| rows[side].remove(&row))
                    .into_iter()
                    .collect()
            });
            Suspect {
                last: first.clone(),
                first,
                found,
                changed: false,
            }
        };
        let open = by_rows.into_iter().map(suspect).collect();
        for side in Side::BOTH
            .into_iter()
            .filter(|side| table.plan.inputs[*side].table.server.is_some())
        {
            table.rows[side] = Staged::write(
                &table.engine,
                &table.rows[side].layouts(),
                false,
                |_| Ok(()),
            )?;
        }
        Ok(Rechecking {
            table,
            open,
            settled: Vec::new(),
            rounds: 0,
        })
    }

    pub fn is_open(&self) -> bool {
        !self.open.is_empty()
    }

    /// `locations` are new connections, and so new snapshots.
    pub fn round(&mut self, locations: &Locations) -> Result<()> {
        self.table
            .engine
            .progress()
            .step("rechecking", &self.table.plan.name);
        let (mut table, mut rows) = self.read_again(locations, Extent::Keys)?;
        // A key that is on neither side was deleted from both, or a server's search for it failed. Only reading
        // every row tells which.
        if self.is_narrowed() && rows.iter().any(|rows| rows.iter().all(Vec::is_empty)) {
            (table, rows) = self.read_again(locations, Extent::Whole)?;
        }
        for (suspect, now) in self.open.iter_mut().zip(rows) {
            suspect.changed = suspect.has_changed(&now);
            suspect.last = now;
        }
        let cases = as_cases(&table, self.open.iter().map(|suspect| &suspect.last))?;
        let mut diff = Diff::new(&table, cases.each_ref(), Mode::Settings)?;
        if let Some(error) = std::mem::take(&mut diff.failed_cases)
            .into_values()
            .flatten()
            .next()
        {
            return Err(error);
        }
        let mut found: Vec<Vec<RawFinding>> = vec![Vec::new(); self.open.len()];
        diff.each(None, |each| {
            found[each.case].push(each);
            Ok(true)
        })?;
        for (suspect, found) in std::mem::take(&mut self.open).into_iter().zip(found) {
            match found.is_empty() {
                true => self.settled.extend(suspect.found.into_iter().next()),
                false => self.open.push(Suspect { found, ..suspect }),
            }
        }
        self.rounds += 1;
        table.check_unchanged()
    }

    /// The table as it is now, and the rows that each open key has in it.
    fn read_again(
        &self,
        locations: &Locations,
        extent: Extent,
    ) -> Result<(StagedTable, Vec<Rows>)> {
        let table = self
            .table
            .with_inputs(&self.fresh_plan(locations, extent)?)?;
        let first = as_cases(&table, self.open.iter().map(|suspect| &suspect.first))?;
        let mut related = table.related(first.each_ref(), Mode::Settings)?;
        // A row whose key pairs with nothing, as when its lookup finds no row, is not even related to itself.
        let (cases, picks): (Vec<usize>, Vec<Pick>) = self.own_keys().into_iter().unzip();
        for ((case, pick), found) in cases.into_iter().zip(&picks).zip(table.pick(&picks)?) {
            let numbers = &mut related.entry(case).or_default()[pick.side];
            numbers.extend(found);
            numbers.sort_unstable();
            numbers.dedup();
        }
        let cells: Sides<BTreeMap<u64, Vec<Value>>> = Sides::try_new(|side| {
            table.rows[side].fetch(
                &table.engine,
                related
                    .values()
                    .flat_map(|numbers| numbers[side].iter().copied()),
            )
        })?;
        let rows_of = |case: usize| {
            let numbers = related.remove(&case).unwrap_or_default();
            Sides::new(|side| {
                numbers[side]
                    .iter()
                    .filter_map(|row| cells[side].get(row).cloned())
                    .collect()
            })
        };
        let rows = (0..self.open.len()).map(rows_of).collect();
        Ok((table, rows))
    }

    /// The stored key of each row that differed, with the position of its suspect.
    fn own_keys(&self) -> Vec<(usize, Pick)> {
        let (plan, mut picks) = (&self.table.plan, Vec::new());
        for side in Side::BOTH {
            let fields = plan
                .key
                .iter()
                .filter_map(|&index| plan.columns[index].fields[side].as_ref());
            for (case, suspect) in self.open.iter().enumerate() {
                for row in &suspect.first[side] {
                    let cells = fields
                        .clone()
                        .map(|field| (field.index, row[field.index].clone()))
                        .collect();
                    picks.push((case, Pick { side, cells }));
                }
            }
        }
        picks
    }

    fn is_narrowed(&self) -> bool {
        let is_live = |side: &Side| self.table.plan.inputs[*side].table.server.is_some();
        Side::BOTH
            .into_iter()
            .filter(is_live)
            .any(|side| !self.wanted(side).is_empty())
    }

    /// The plan as it was, reading from new connections.
    fn fresh_plan(&self, locations: &Locations, extent: Extent) -> Result<TablePlan> {
        let mut plan = self.table.plan.clone();
        let inputs = Sides::concurrently(|side| {
            let query = self.table.plan.queries[side].as_deref().map(String::as_str);
            let wanted = if extent == Extent::Keys {
                self.wanted(side)
            } else {
                Vec::new()
            };
            reopened(
                locations,
                side,
                &self.table.plan.inputs[side],
                query,
                &wanted,
            )
        });
        plan.inputs = inputs.transpose()?;
        for ColumnPlan {
            lookups,
            references,
            ..
        } in &mut plan.columns
        {
            for lookup in [&mut lookups.source, &mut lookups.target, references]
                .into_iter()
                .flatten()
            {
                lookup.input = reopened(locations, lookup.on, &lookup.input, None, &[])?;
            }
        }
        Ok(plan)
    }

    /// For each key column that a server can search by: its name there, and the values to look for.
    /// With none, the table is read whole, which is slower and as sound.
    fn wanted(&self, side: Side) -> Vec<(String, Vec<Value>)> {
        let plan = &self.table.plan;
        let of_column = |column: &ColumnPlan| {
            let reshaped = column.settings.any()
                || column.agreement.is_some()
                || column.lookups.iter().any(Option::is_some);
            let fields = column
                .fields
                .each_ref()
                .map(Option::as_ref)
                .both()
                .filter(|_| !reshaped)?;
            let name = match &fields[side].origin {
                Origin::Column(_) => &fields[side].column.name,
                Origin::Path(path) if path.level == 0 && path.members.len() == 1 => {
                    &path.members[0]
                }
                _ => return None,
            };
            let mut values = Vec::new();
            for holder in Side::BOTH {
                for row in self.open.iter().flat_map(|suspect| &suspect.first[holder]) {
                    let stored = Some(&row[fields[holder].index])
                        .filter(|stored| FINDABLE.has(stored.kind()))?;
                    // A row that its own key did not find would look deleted, and so settled.
                    values.extend((holder == side).then(|| stored.clone()));
                    values.extend(spellings(
                        &fields[holder].layout.interpret(stored),
                        fields[side],
                    )?);
                }
            }
            values.sort_by_cached_key(|value| format!("{value:?}"));
            values.dedup();
            Some((name.clone(), values))
        };
        plan.key
            .iter()
            .filter_map(|&index| of_column(&plan.columns[index]))
            .collect()
    }

    /// Puts what is still open in place of the first reading's findings.
    pub fn conclude(
        self,
        first: TableResult,
        mut sink: Option<&mut FindingSink>,
    ) -> Result<TableResult> {
        let plan = &self.table.plan;
        let mut result = TableResult {
            counts: Counts {
                schema: first.counts.schema,
                ..Counts::default()
            },
            ..first
        };
        result
            .findings
            .retain(|finding| finding.kind == FindingKind::Schema);
        result
            .columns
            .iter_mut()
            .for_each(|column| column.value = 0);
        let mut weight = 0;
        for (suspect, found) in self
            .open
            .iter()
            .flat_map(|each| each.found.iter().map(move |found| (each, found)))
        {
            let mut finding = found.finding(plan, &plan.key);
            let state = if suspect.changed {
                "still changing"
            } else {
                "stays wrong"
            };
            finding.detail = Some(
                finding
                    .detail
                    .map_or(state.to_owned(), |detail| format!("{detail}, {state}")),
            );
            result.counts[found.kind] += 1;
            weight += found.weight;
            if let Some(name) = &finding.column {
                match result
                    .columns
                    .iter_mut()
                    .find(|column| column.name == *name)
                {
                    Some(column) => column.value += 1,
                    None => result.columns.push(ColumnCount {
                        name: name.clone(),
                        value: 1,
                        hidden: 0,
                    }),
                }
            }
            result.findings.push(finding);
        }
        for finding in &result.findings {
            sink.iter_mut()
                .try_for_each(|sink| sink.finding(&plan.name, finding))?;
        }
        result.findings.truncate(MAX_LISTED);
        result
            .columns
            .retain(|column| column.value + column.hidden > 0);
        let group = |found: Vec<&RawFinding>| KeyGroup {
            count: found.len() as u64,
            keys: found
                .iter()
                .take(MAX_LISTED)
                .map(|found| found.finding(plan, &plan.key).key)
                .collect(),
        };
        let open = |changed| {
            self.open
                .iter()
                .filter(|each| each.changed == changed)
                .flat_map(|each| each.found.first())
                .collect()
        };
        let recheck = Recheck {
            rounds: self.rounds,
            settled: group(self.settled.iter().collect()),
            changing: group(open(true)),
            wrong: group(open(false)),
        };
        // The patterns were those of the first reading's findings.
        if recheck.settled.count > 0 {
            result.notes.clone_from(&plan.notes);
        }
        let allowed = plan.settings.allowed();
        let lets = format!(
            "allow_differences = {allowed} lets {} pass.",
            count(weight, "differing row")
        );
        result.notes.extend(
            (recheck.settled.count > 0 && (1..=allowed).contains(&weight)).then(|| lets.into()),
        );
        result.notes.iter_mut().for_each(|note| plan.redact(note));
        let verdict = Verdict::pass_if(result.counts.schema == 0 && weight <= allowed);
        Ok(TableResult {
            verdict,
            recheck: Some(recheck),
            ..result
        })
    }
}

impl Suspect {
    fn has_changed(&self, now: &Rows) -> bool {
        // Only one row of a repeated key was kept from the first reading.
        let repeats = self
            .found
            .iter()
            .find(|found| found.kind == FindingKind::Duplicate)
            .map(|found| found.repeats);
        let spelled = |row: &Vec<Value>| format!("{row:?}");
        Side::BOTH.into_iter().any(|side| {
            let present: std::collections::HashSet<String> =
                now[side].iter().map(spelled).collect();
            repeats.map_or(self.last[side].len() as u64, |repeats| repeats[side])
                != now[side].len() as u64
                || self.last[side]
                    .iter()
                    .any(|row| !present.contains(&spelled(row)))
        })
    }
}

/// The stored values of `field` that could equal `value`. `None` if they cannot be listed.
fn spellings(value: &Value, field: &Field) -> Option<Vec<Value>> {
    let (own, text) = (&field.column.value_type, value.to_string());
    let as_type = |as_type: &Type| {
        read(&text, &as_type.opened(), Spelling::Cell).and_then(|read| as_type.store(&read))
    };
    match own {
        _ if text.contains('\0') || !FINDABLE.has(value.kind()) => None,
        Type::Any if value.kind() == Kind::Date => None,
        Type::Any => Some(
            [Type::TEXT, Type::Decimal(None), Type::Uuid, Type::ObjectId]
                .iter()
                .filter_map(as_type)
                .collect(),
        ),
        _ if field.layout.reading.is_some() => None,
        Type::Text { .. } => Some(vec![Value::Text(text)]),
        Type::Integer { .. } | Type::Decimal(_) | Type::Uuid | Type::Date => {
            Some(as_type(own).into_iter().collect())
        }
        _ => None,
    }
}

/// A server's table as it is now, narrowed to `wanted`. A file stays as it was.
fn reopened(
    locations: &Locations,
    side: Side,
    input: &Input,
    query: Option<&str>,
    wanted: &[(String, Vec<Value>)],
) -> Result<Input> {
    if input.table.server.is_none() {
        return Ok(input.clone());
    }
    let (connection, name) = (
        locations.connection(side)?,
        input.table.name.as_deref().unwrap_or_default(),
    );
    let table = match query {
        Some(query) => Some(connection.open_query(query)?),
        None => connection.open(name, &Default::default())?,
    };
    let columns = |table: &crate::connect::Table| -> Vec<_> {
        table
            .columns
            .iter()
            .map(|column| (column.name.clone(), column.declared.clone()))
            .collect()
    };
    let altered = || {
        Error::new(format!(
            "{} was dropped or altered meanwhile",
            input.table.label
        ))
        .help("run again")
    };
    let mut table = table
        .and_then(Arc::into_inner)
        .filter(|table| columns(table) == columns(&input.table))
        .ok_or_else(altered)?;
    wanted
        .iter()
        .for_each(|(name, values)| table.narrow(name, values));
    input.over(Arc::new(table))
}
