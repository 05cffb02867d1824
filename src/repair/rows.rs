//! Turns the findings of a table into SQL statements, one row at a time.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::changes::{Deleting, TableRepair};
use super::order::after_their_needs;
use super::statement::{self, Cells};
use super::value::wanted;
use crate::base::Side;
use crate::compare::{Compared, FindingKind, RawFinding};
use crate::connect::script::{Obstacle, TableScript};
use crate::plan::{ColumnPlan, Field, TablePlan};
use crate::value::Value;

/// The missing rows that are not inserted, each as its table and its key's cells by their column.
/// A row that refers to one of them cannot be written either.
pub type StillMissing = HashSet<(String, BTreeMap<String, String>)>;

/// A statement that inserts or deletes a row, and how the row is tied to others of its table.
struct WholeRow {
    sql: String,
    /// For each foreign key to its own table: the key's position, and the cells on either end.
    referred_to_as: Vec<(usize, Vec<String>)>,
    refers_to: Vec<(usize, Vec<String>)>,
}

pub struct Writer<'a> {
    plan: &'a TablePlan,
    key: &'a [usize],
    script: &'a dyn TableScript,
    deleting: Deleting,
    still_missing: &'a mut StillMissing,
    leaves_missing: bool,
    repair: TableRepair,
    /// The value findings of the pair that is being read, which share one statement.
    row: Vec<RawFinding>,
    inserted: Vec<WholeRow>,
    deleted: Vec<WholeRow>,
}

impl<'a> Writer<'a> {
    /// `key` are the columns that name the findings.
    pub fn new(
        plan: &'a TablePlan,
        key: &'a [usize],
        script: &'a dyn TableScript,
        deleting: Deleting,
        still_missing: &'a mut StillMissing,
    ) -> Writer<'a> {
        Writer {
            plan,
            key,
            script,
            deleting,
            still_missing,
            leaves_missing: false,
            repair: TableRepair::default(),
            row: Vec::new(),
            inserted: Vec::new(),
            deleted: Vec::new(),
        }
    }

    pub fn add(&mut self, finding: RawFinding) {
        if self
            .row
            .first()
            .is_some_and(|first| first.rows != finding.rows)
        {
            self.update_row();
        }
        let written = match finding.kind {
            FindingKind::Missing => self.insert(&finding).map(|row| self.inserted.push(row)),
            FindingKind::Extra => self.delete(&finding).map(|row| self.deleted.push(row)),
            _ => return self.row.push(finding),
        };
        if let Err(obstacle) = written {
            if finding.kind == FindingKind::Missing {
                self.leaves_missing = true;
                self.still_missing.extend(self.name_of_missing(&finding));
            }
            self.leave(&finding, obstacle);
        }
    }

    /// A missing row as [`StillMissing`] has it, unless its key cannot be written.
    fn name_of_missing(&self, finding: &RawFinding) -> Option<(String, BTreeMap<String, String>)> {
        let table = &self.plan.inputs.target.table;
        let mut key = BTreeMap::new();
        for (&index, cell) in self.key.iter().zip(finding.key.source.as_ref()?) {
            let (position, value) = self
                .wanted(index, cell, finding.made_of(Side::Source, index))
                .ok()?;
            key.insert(table.columns[position].name.clone(), value.spelled()?);
        }
        Some((table.name.clone()?, key))
    }

    /// The text of the cells in the target's columns `names`, unless one is NULL or not at hand.
    fn spelled(&self, cells: &[&(usize, Value)], names: &[String]) -> Option<Vec<String>> {
        let columns = &self.plan.inputs.target.table.columns;
        let cell_of = |name: &String| {
            let (_, value) = cells
                .iter()
                .find(|(position, _)| columns[*position].name == *name)?;
            value.spelled()
        };
        names.iter().map(cell_of).collect()
    }

    /// Fails if `cells` refer to a row that stays missing, which would abort the whole script.
    fn check_parents(&self, cells: &[&(usize, Value)]) -> Result<(), Obstacle> {
        for key in &self.plan.inputs.target.table.foreign_keys {
            if let Some(values) = self.spelled(cells, &key.columns) {
                let parent = key.referenced.iter().cloned().zip(values).collect();
                if self.still_missing.contains(&(key.table.clone(), parent)) {
                    return Err(format!(
                        "it refers to a row that stays missing from {}",
                        key.table
                    ));
                }
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> TableRepair {
        self.update_row();
        self.repair.inserts = parents_first(self.inserted);
        self.repair.deletes = parents_first(self.deleted);
        self.repair.deletes.reverse();
        if self.leaves_missing {
            self.repair.keep_extra_rows();
        }
        self.repair
    }

    fn leave(&mut self, finding: &RawFinding, obstacle: Obstacle) {
        self.repair
            .leave_row(&finding.finding(self.plan, self.key), obstacle);
    }

    /// The plan's column, its field in the target, and that field's position in the target's table.
    fn column(&self, index: usize) -> Result<(&ColumnPlan, &Field, usize), Obstacle> {
        let column = &self.plan.columns[index];
        let field = column.fields.target.as_ref();
        match field.zip(field.and_then(|field| field.origin.pick())) {
            Some((field, position)) => Ok((column, field, position)),
            None => Err(format!("{}: it is no column of the target", column.name)),
        }
    }

    /// A cell of the target, as a guard looks for it.
    fn seen(&self, index: usize, cell: &Value) -> Result<(usize, Value), Obstacle> {
        let (column, _, position) = self.column(index)?;
        match self.script.obstacle_to_guard(position, cell) {
            Some(obstacle) => Err(format!("{}: {obstacle}", column.name)),
            None => Ok((position, cell.clone())),
        }
    }

    /// What to write for a cell of the source.
    fn wanted(
        &self,
        index: usize,
        cell: &Value,
        compared: &Compared,
    ) -> Result<(usize, Value), Obstacle> {
        let (column, field, position) = self.column(index)?;
        let keeps = |value: &Value| self.script.keeps(position, value);
        let in_column = |obstacle: Obstacle| format!("{}: {obstacle}", column.name);
        let value = wanted(column, field, &keeps, cell, compared).map_err(in_column)?;
        match self.script.obstacle(position, &value) {
            Some(obstacle) => Err(in_column(obstacle)),
            None => Ok((position, value)),
        }
    }

    /// Converts the cells of a finding's row on `side`: those of the key, and the others.
    fn cells_of(
        &self,
        finding: &RawFinding,
        side: Side,
        convert: impl Fn(usize, &Value) -> Result<(usize, Value), Obstacle>,
    ) -> Result<(Cells, Cells), Obstacle> {
        let (mut key, mut others) = (Vec::new(), Vec::new());
        for (index, cell) in self.key.iter().zip(finding.key[side].iter().flatten()) {
            key.push(convert(*index, cell)?);
        }
        for (index, cell) in &finding.others {
            others.push(convert(*index, cell)?);
        }
        // With no key, a finding is named by all its cells.
        if self.plan.key.is_empty() {
            others.append(&mut key);
        }
        Ok((key, others))
    }

    fn insert(&self, finding: &RawFinding) -> Result<WholeRow, Obstacle> {
        let (key, others) = self.cells_of(finding, Side::Source, |index, cell| {
            self.wanted(index, cell, finding.made_of(Side::Source, index))
        })?;
        self.check_parents(&Vec::from_iter(key.iter().chain(&others)))?;
        let ties = self.ties(&key, &others);
        let sql = statement::insert(self.script, &key, &others)?;
        Ok(WholeRow { sql, ..ties })
    }

    fn delete(&self, finding: &RawFinding) -> Result<WholeRow, Obstacle> {
        self.deleting?;
        let (key, others) =
            self.cells_of(finding, Side::Target, |index, cell| self.seen(index, cell))?;
        if key.is_empty() && others.len() < self.plan.inputs.target.table.columns.len() {
            return Err(
                "with no key, a column that is not compared may tell its rows apart".to_owned(),
            );
        }
        let ties = self.ties(&key, &others);
        let sql = statement::delete(self.script, &key, &others);
        Ok(WholeRow { sql, ..ties })
    }

    /// Writes one statement for all the cells in `self.row` that can be mended.
    fn update_row(&mut self) {
        let (mut seen, mut wanted, mut mended) = (Vec::new(), Vec::new(), Vec::new());
        for finding in std::mem::take(&mut self.row) {
            match self.change_of_cell(&finding) {
                Ok([before, after]) => {
                    seen.push(before);
                    wanted.push(after);
                    mended.push(finding);
                }
                Err(obstacle) => self.leave(&finding, obstacle),
            }
        }
        let Some(first) = mended.first() else { return };
        let table = &self.plan.inputs.target.table;
        let mut referring = table.foreign_keys.iter().flat_map(|key| &key.columns);
        let moves_reference =
            referring.any(|name| seen.iter().any(|cell| table.columns[cell.0].name == *name));
        let statement = self
            .cells_of(first, Side::Target, |index, cell| self.seen(index, cell))
            .map(|(key, _)| statement::update(self.script, &key, &seen, &wanted));
        match statement {
            Ok(sql) => {
                self.repair.updates.push(sql);
                self.repair.moves_references |= moves_reference;
            }
            Err(obstacle) => {
                for finding in &mended {
                    self.leave(finding, obstacle.clone());
                }
            }
        }
    }

    /// The cell that was seen, and the one that is wanted.
    fn change_of_cell(&self, finding: &RawFinding) -> Result<[(usize, Value); 2], Obstacle> {
        if self.plan.key.is_empty() {
            return Err("no key says which row it is in".to_owned());
        }
        let (Some(index), Some(cells)) = (finding.column, &finding.cells) else {
            return Err("it is not about one cell".to_owned());
        };
        let (column, _, position) = self.column(index)?;
        let written = &self.script.table().columns[position];
        if written.is_generated || written.is_identity {
            return Err(format!("{}: the server computes it", column.name));
        }
        let wanted = self.wanted(index, &cells.source, &finding.compared.source)?;
        self.check_parents(&[&wanted])?;
        Ok([self.seen(index, &cells.target)?, wanted])
    }

    /// A row with no statement yet.
    fn ties(&self, key: &Cells, others: &Cells) -> WholeRow {
        let table = &self.plan.inputs.target.table;
        let cells = Vec::from_iter(key.iter().chain(others));
        let spelled = |names: &[String]| self.spelled(&cells, names);
        let mut row = WholeRow {
            sql: String::new(),
            referred_to_as: Vec::new(),
            refers_to: Vec::new(),
        };
        for (place, foreign_key) in table.foreign_keys.iter().enumerate() {
            if table.name.as_ref() == Some(&foreign_key.table) {
                row.referred_to_as
                    .extend(spelled(&foreign_key.referenced).map(|cells| (place, cells)));
                row.refers_to
                    .extend(spelled(&foreign_key.columns).map(|cells| (place, cells)));
            }
        }
        row
    }
}

fn parents_first(mut rows: Vec<WholeRow>) -> Vec<String> {
    let mut positions = HashMap::default();
    for (position, row) in rows.iter().enumerate() {
        positions.extend(row.referred_to_as.iter().map(|name| (name, position)));
    }
    let parents_of = |row: &WholeRow| {
        let parents = row.refers_to.iter().filter_map(|name| positions.get(name));
        parents.copied().collect()
    };
    let order = after_their_needs(&Vec::from_iter(rows.iter().map(parents_of)));
    order
        .into_iter()
        .map(|position| std::mem::take(&mut rows[position].sql))
        .collect()
}
