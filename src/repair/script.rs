//! The whole script: every table's statements in the order of foreign keys, and then the sequences.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};

use super::changes::{Deleting, TableRepair};
use super::order::after_their_needs;
use super::rows::StillMissing;
use super::table;
use crate::audit::Sequences;
use crate::base::{Error, Result, Side, count};
use crate::connect::script::{DatabaseScript, Language, Taken};
use crate::connect::{Connection, Sequence};
use crate::engine::Engine;
use crate::plan::{self, Entry, Locations, TablePlan};
use crate::report::inert;

/// How every script starts.
pub fn first_line(language: Language) -> String {
    format!(
        "{} A repair script, written by Proofload.\n",
        language.comment()
    )
}

/// A table's statements, and where they go.
struct Part {
    name: String,
    repair: TableRepair,
    /// Deleting first frees unique values for the rows that take their place. But a row cannot go
    /// while another may still refer to it.
    deletes_last: bool,
    /// An update frees unique values too, but may refer to a new row of its own table.
    inserts_first: bool,
}

pub struct Repair {
    target: String,
    /// The program that applies it, and its options.
    pub client: &'static str,
    language: Language,
    opening: String,
    /// A table comes after those that it refers to.
    tables: Vec<Part>,
    /// The sequences, and the end of the transaction.
    closing: String,
    /// What is not repaired although it is no finding on a row, as whole sentences.
    notes: Vec<String>,
}

impl Repair {
    /// Compares every table.
    ///
    /// # Errors
    /// If the target takes no script, or any table cannot be read. A script that silently lacked a
    /// table would look like a whole repair.
    pub fn new(engine: &Engine, locations: &Locations, deletes_extra: bool) -> Result<Repair> {
        let target = locations.connection(Side::Target)?;
        let Some(script) = target.script() else {
            return Err(Error::new(
                "repair scripts are written only for a PostgreSQL, MySQL, SQLite or MongoDB target",
            ));
        };
        if engine.cluster().is_some() {
            return Err(Error::new(
                "repair does not work with a cluster as the engine",
            ));
        }
        let entries = plan::plan(locations, &[])?;
        let (mut plans, mut notes) = (Vec::new(), Vec::new());
        for entry in &entries {
            match entry {
                Entry::Paired(plan) => plans.push(plan.as_ref()),
                Entry::Unreadable { error, .. } => return Err(error.clone()),
                Entry::Unpaired { name, side, .. } => {
                    notes.push(format!("{name}: the table is only in the {side}"))
                }
                Entry::Excused { .. } | Entry::Empty { .. } => {}
            }
        }
        let plans = parents_first(&plans);
        let (mut repairs, mut still_missing) = (Vec::new(), StillMissing::default());
        for plan in &plans {
            notes.extend(unpaired_columns(plan));
            let deleting = deleting(plan, &plans, deletes_extra);
            repairs.push(table::repair(
                engine,
                plan,
                script.language(),
                deleting,
                &mut still_missing,
            )?);
        }
        let tables = arrange(&plans, repairs);
        let sequences =
            sequence_statements(locations, target.as_ref(), script, &plans, &mut notes)?;
        Ok(Repair {
            target: target.label(),
            client: script.client(),
            language: script.language(),
            opening: script.opening(),
            tables,
            closing: [script.after_rows(), &sequences, script.closing()].concat(),
            notes,
        })
    }

    /// Says how many rows it changes, such as `2 inserts, 1 update, 0 deletes`.
    pub fn amounts(&self) -> String {
        let total = |statements: fn(&TableRepair) -> &Vec<String>| {
            self.tables
                .iter()
                .map(|table| statements(&table.repair).len() as u64)
                .sum()
        };
        format!(
            "{}, {}, {}",
            count(total(|table| &table.inserts), "insert"),
            count(total(|table| &table.updates), "update"),
            count(total(|table| &table.deletes), "delete")
        )
    }

    /// One line for each thing that it leaves as it is. They quote no data, and are safe to print.
    pub fn left(&self) -> Vec<String> {
        let mut lines = self.notes.clone();
        for Part { name, repair, .. } in &self.tables {
            for (obstacle, findings) in &repair.left {
                lines.push(format!(
                    "{name}, {}: {obstacle}",
                    count(*findings, "finding")
                ));
            }
        }
        lines.iter().map(|line| inert(line)).collect()
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(first_line(self.language).as_bytes())?;
        self.comment(out, &format!("For {}: {}.", self.target, self.amounts()))?;
        self.comment(
            out,
            "It changes nothing if any row is no longer as it was seen.",
        )?;
        self.comment(out, &format!("Apply it with `{}`.", self.client))?;
        for line in self.left() {
            self.comment(out, &format!("Not repaired: {line}"))?;
        }
        writeln!(out, "\n{}", self.opening)?;
        for table in &self.tables {
            out.write_all(table.repair.first.as_bytes())?;
        }
        for table in self.tables.iter().rev().filter(|table| !table.deletes_last) {
            self.write_part(out, &table.name, "deletes", &table.repair.deletes)?;
        }
        for table in &self.tables {
            let mut parts = [
                ("updates", &table.repair.updates),
                ("inserts", &table.repair.inserts),
            ];
            if table.inserts_first {
                parts.reverse();
            }
            for (title, statements) in parts {
                self.write_part(out, &table.name, title, statements)?;
            }
        }
        for table in self.tables.iter().rev().filter(|table| table.deletes_last) {
            self.write_part(out, &table.name, "deletes", &table.repair.deletes)?;
        }
        writeln!(out, "\n{}", self.closing)?;
        for Part { name, repair, .. } in &self.tables {
            if !repair.left_rows.is_empty() {
                self.comment(out, &format!("{name}: rows that are not repaired"))?;
            }
            for line in &repair.left_rows {
                self.comment(out, &format!("  {line}"))?;
            }
        }
        Ok(())
    }

    fn comment(&self, out: &mut dyn Write, text: &str) -> io::Result<()> {
        // A line break would end the comment.
        writeln!(out, "{} {}", self.language.comment(), inert(text))
    }

    fn write_part(
        &self,
        out: &mut dyn Write,
        table: &str,
        title: &str,
        statements: &[String],
    ) -> io::Result<()> {
        if !statements.is_empty() {
            writeln!(out)?;
            self.comment(out, &format!("{table}: {title}"))?;
        }
        for statement in statements {
            out.write_all(statement.as_bytes())?;
        }
        Ok(())
    }
}

/// Decides where the statements of each of `plans` go. Those have their parents first.
fn arrange(plans: &[&TablePlan], repairs: Vec<TableRepair>) -> Vec<Part> {
    let mut parts = Vec::new();
    // The tables whose extra rows may be referred to until the updates, or the last deletes, are done.
    let mut referred_to = HashSet::new();
    for (plan, repair) in plans.iter().zip(repairs).rev() {
        let table = &plan.inputs.target.table;
        let parents = || table.foreign_keys.iter().map(|key| Some(&key.table));
        let name = table.name.as_ref();
        let inserts_first = repair.moves_references && parents().any(|parent| parent == name);
        let deletes_last = inserts_first || referred_to.contains(&name);
        if repair.moves_references || deletes_last && !repair.deletes.is_empty() {
            referred_to.extend(parents());
        }
        parts.push(Part {
            name: plan.name.clone(),
            repair,
            deletes_last,
            inserts_first,
        });
    }
    parts.reverse();
    parts
}

fn deleting(plan: &TablePlan, all: &[&TablePlan], is_asked: bool) -> Deleting {
    let identity = &plan.inputs.target.table.identity;
    let sharing = all
        .iter()
        .filter(|other| other.inputs.target.table.identity == *identity);
    if !is_asked {
        Err("extra rows are deleted only with --delete-extra")
    } else if plan.queries.source.is_some() && !plan.is_query_agreed() {
        Err("the `source_query` may leave the row out, and no agreement has `query = true`")
    } else if sharing.count() > 1 {
        Err("another section has the same target, and the row may be one of its own")
    } else {
        Ok(())
    }
}

fn unpaired_columns(plan: &TablePlan) -> Option<String> {
    let mut names = Vec::new();
    for column in &plan.columns {
        let is_placed =
            column.is_paired() || column.is_in_other_section || plan.may_derive_from(column);
        if !is_placed && column.is_promised() && column.ignored.is_none() {
            names.push(column.name.as_str());
        }
    }
    names.extend(plan.uncompared_paths.iter().map(|path| path.shown.as_str()));
    (!names.is_empty()).then(|| format!("{}: on one side only: {}", plan.name, names.join(", ")))
}

fn parents_first<'a>(plans: &[&'a TablePlan]) -> Vec<&'a TablePlan> {
    let mut by_target: HashMap<&String, Vec<usize>> = HashMap::new();
    for (position, plan) in plans.iter().enumerate() {
        if let Some(name) = &plan.inputs.target.table.name {
            by_target.entry(name).or_default().push(position);
        }
    }
    let mut parents = Vec::new();
    for plan in plans {
        let keys = plan.inputs.target.table.foreign_keys.iter();
        let positions = keys.filter_map(|key| by_target.get(&key.table)).flatten();
        parents.push(positions.copied().collect());
    }
    after_their_needs(&parents)
        .into_iter()
        .map(|position| plans[position])
        .collect()
}

/// The statements that move each sequence past the numbers that are taken, as an audit demands.
fn sequence_statements(
    locations: &Locations,
    target: &dyn Connection,
    script: &dyn DatabaseScript,
    plans: &[&TablePlan],
    notes: &mut Vec<String>,
) -> Result<String> {
    let sequences = Sequences::list(locations)?;
    let mut moves: Vec<(&Sequence, Taken)> = Vec::new();
    for plan in plans {
        let table = &plan.inputs.target.table;
        let (Some(name), Some(table)) = (&table.name, &table.sql_name) else {
            continue;
        };
        for (sequence, column) in sequences.of_table(name) {
            moves.push((sequence, Taken::InColumn { table, column }));
        }
    }
    for (sequence, number) in sequences.reached_in_source(locations.config)? {
        moves.push((sequence, Taken::UpTo(number)));
    }
    let mut sql = String::new();
    for (sequence, taken) in moves {
        let statement = match target.position(sequence)? {
            Some(position) => script.advance(sequence, position.step, taken)?,
            None => None,
        };
        match statement {
            Some(statement) => sql += &statement,
            None => notes.push(format!(
                "the sequence {} is not set, and may be behind",
                sequence.name
            )),
        }
    }
    Ok(sql)
}
