//! Rows in the engine, and reading them back as they were stored.

use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::Int64Type;

use super::{Engine, Relation, literal};
use crate::base::{Error, Result};
use crate::stage::{BatchWriter, InPlace, Layout, NOT_STORED, SqlType};
use crate::value::{ColumnStats, Kind, Kinds, Value};

/// Above any number that Spark gives a row, with up to 2²⁷ partitions.
const PAST_REMOTE_ROWS: u64 = 1 << 60;

/// A relation of `row_no`, perhaps `case_no`, and each column's native part `v…` and any stored part `r…`.
#[derive(Clone)]
pub struct Staged {
    /// What stands after FROM.
    pub from: String,
    pub rows: u64,
    pub has_cases: bool,
    /// The rows are in a cluster, and too many to come back. Their numbers have gaps.
    pub is_remote: bool,
    pub columns: Vec<StagedColumn>,
    pub(super) relations: Vec<Arc<Relation>>,
}

#[derive(Clone, Debug)]
pub struct StagedColumn {
    pub layout: Layout,
    pub stats: ColumnStats,
    pub has_stored: bool,
}

impl StagedColumn {
    /// One whose cells are all NULL or of its own type, with no stored part.
    pub(super) fn plain(layout: &Layout, filled: u64) -> StagedColumn {
        let stats = ColumnStats {
            kinds: Kinds::of(&[layout.value_type.kind(), Kind::Null]),
            filled,
            ..ColumnStats::default()
        };
        StagedColumn {
            layout: layout.clone(),
            stats,
            has_stored: false,
        }
    }
}

impl Staged {
    pub fn write(
        engine: &Engine,
        layouts: &[Layout],
        has_cases: bool,
        fill: impl FnOnce(&mut BatchWriter) -> Result<()>,
    ) -> Result<Staged> {
        Staged::write_while(engine, layouts, has_cases, || Ok(()), fill)
    }

    /// `go_on` is asked before each batch.
    pub fn write_while(
        engine: &Engine,
        layouts: &[Layout],
        has_cases: bool,
        go_on: impl Fn() -> Result<()>,
        fill: impl FnOnce(&mut BatchWriter) -> Result<()>,
    ) -> Result<Staged> {
        let natives: Vec<_> = layouts
            .iter()
            .enumerate()
            .map(|(index, layout)| (format!("v{index}"), layout.sql))
            .collect();
        let (relation, written) = engine.load(has_cases, &natives, |append| {
            let mut out = BatchWriter::new(layouts, |batch| {
                engine.progress().add_rows(if has_cases {
                    0
                } else {
                    batch.num_rows() as u64
                });
                go_on().and_then(|()| append(batch))
            });
            fill(&mut out)?;
            out.finish()
        })?;
        let columns = layouts
            .iter()
            .zip(written.columns)
            .map(|(layout, (stats, has_stored))| StagedColumn {
                layout: layout.clone(),
                stats,
                has_stored,
            });
        Ok(Staged {
            has_cases,
            ..Staged::of(relation, written.rows, columns.collect())
        })
    }

    pub(super) fn of(relation: Relation, rows: u64, columns: Vec<StagedColumn>) -> Staged {
        Staged {
            from: relation.name.clone(),
            rows,
            has_cases: false,
            is_remote: false,
            columns,
            relations: vec![Arc::new(relation)],
        }
    }

    /// The rows of each part in turn. All are laid out alike.
    pub fn concatenated(parts: Vec<Staged>) -> Option<Staged> {
        let mut all = parts.first()?.clone();
        for part in &parts[1..] {
            all.rows += part.rows;
            all.has_cases |= part.has_cases;
            all.relations.extend_from_slice(&part.relations);
            for (column, more) in all.columns.iter_mut().zip(&part.columns) {
                (column.stats, column.has_stored) = (
                    column.stats.union(&more.stats),
                    column.has_stored || more.has_stored,
                );
            }
        }
        let mut start = 0;
        let select = |part: &Staged| {
            let mut selected = format!("row_no + {start} AS row_no");
            start += if part.is_remote {
                PAST_REMOTE_ROWS
            } else {
                part.rows
            };
            selected += [["", ""], [", -1 AS case_no", ", case_no"]][usize::from(all.has_cases)]
                [usize::from(part.has_cases)];
            for (index, (column, own)) in all.columns.iter().zip(&part.columns).enumerate() {
                selected += &match (column.has_stored, own.has_stored) {
                    (false, _) => format!(", v{index}"),
                    (true, true) => format!(", v{index}, r{index}"),
                    (true, false) => format!(", v{index}, {NOT_STORED} AS r{index}"),
                };
            }
            format!("SELECT {selected} FROM {}", part.from)
        };
        let selects: Vec<String> = parts.iter().map(select).collect();
        Some(if parts.len() > 1 {
            Staged {
                from: format!("({})", selects.join(" UNION ALL ")),
                ..all
            }
        } else {
            all
        })
    }

    /// Files as a relation with nothing copied, if the engine was started to read them.
    pub fn in_place(engine: &Engine, files: &InPlace, layouts: &[Layout]) -> Option<Staged> {
        let (mut rows, mut starts, mut paths) = (0, Vec::new(), Vec::new());
        for (path, count) in &files.files {
            paths.push(literal(
                engine.0.readable.contains(path).then_some(path)?.to_str()?,
            ));
            starts.push(rows.to_string());
            rows += count;
        }
        let native = |(index, (layout, (position, _))): (usize, (&Layout, &(usize, u64)))| {
            match layout.sql {
                // A cast would look up the zone for each cell.
                SqlType::Timestamp => format!(
                    ", make_timestamptz(epoch_us(#{})) AS v{index}",
                    position + 1
                ),
                sql => format!(", CAST(#{} AS {sql}) AS v{index}", position + 1),
            }
        };
        let selected: String = layouts
            .iter()
            .zip(&files.columns)
            .enumerate()
            .map(native)
            .collect();
        let start = if starts.len() > 1 {
            format!("[{}][file_index::BIGINT + 1] + ", starts.join(", "))
        } else {
            String::new()
        };
        engine.progress().add_rows(rows);
        Some(Staged {
            from: format!(
                "(SELECT {start}file_row_number AS row_no{selected} FROM read_parquet([{}], hive_partitioning = false))",
                paths.join(", ")
            ),
            rows,
            has_cases: false,
            is_remote: false,
            columns: layouts
                .iter()
                .zip(&files.columns)
                .map(|(layout, (_, filled))| StagedColumn::plain(layout, *filled))
                .collect(),
            relations: Vec::new(),
        })
    }

    pub fn layouts(&self) -> Vec<Layout> {
        self.columns
            .iter()
            .map(|column| column.layout.clone())
            .collect()
    }

    /// The rows of some cases, laid out like these. They are compared as if they stood among these rows.
    pub fn cases<'a>(
        &self,
        engine: &Engine,
        rows: impl IntoIterator<Item = (usize, impl IntoIterator<Item = &'a Value>)>,
    ) -> Result<Staged> {
        let fill = |out: &mut BatchWriter| {
            rows.into_iter()
                .try_for_each(|(case, cells)| out.row(Some(case as i32), cells))
        };
        let mut staged = Staged::write(engine, &self.layouts(), true, fill)?;
        staged
            .columns
            .iter_mut()
            .zip(&self.columns)
            .for_each(|(own, base)| own.stats = own.stats.union(&base.stats));
        Ok(staged)
    }

    /// These rows under the case -1, followed by `cases`.
    pub fn followed_by(&self, cases: &Staged) -> Staged {
        let mut all =
            Staged::concatenated(vec![self.clone(), cases.clone()]).unwrap_or_else(|| self.clone());
        // No remote row holds an unrepresentable cell, so a case with one can only be given more rows than it needs.
        all.columns
            .iter_mut()
            .zip(&self.columns)
            .filter(|_| self.is_remote)
            .for_each(|(column, own)| column.stats = own.stats);
        all
    }

    /// Two select items for the column `index` of the relation called `alias`, which [`Staged::cell`] reads.
    pub fn select(&self, alias: &str, index: usize) -> String {
        match self.columns[index].has_stored {
            true => format!("{alias}.v{index}, {alias}.r{index}"),
            false => format!("{alias}.v{index}, {NOT_STORED}"),
        }
    }

    /// The cell of column `index`, whose two select items start at `position`.
    pub fn cell(
        &self,
        index: usize,
        batch: &RecordBatch,
        position: usize,
        row: usize,
    ) -> Result<Value> {
        self.columns[index].layout.stored(
            batch.column(position),
            Some(batch.column(position + 1)),
            row,
        )
    }

    /// Gives `visit` the number and the cells of each row that `clause` leaves, until it gives false.
    /// The clause knows the relation as `b`.
    pub fn each(
        &self,
        engine: &Engine,
        columns: &[usize],
        clause: &str,
        mut visit: impl FnMut(u64, Vec<Value>) -> Result<bool>,
    ) -> Result<()> {
        let selected: String = columns
            .iter()
            .map(|&index| format!(", {}", self.select("b", index)))
            .collect();
        engine.stream(
            &format!("SELECT b.row_no{selected} FROM {} b {clause}", self.from),
            |batch| {
                let numbers = batch
                    .column(0)
                    .as_primitive_opt::<Int64Type>()
                    .filter(|numbers| numbers.null_count() == 0);
                for (row, number) in numbers
                    .ok_or_else(|| Error::new("a staged row has no number"))?
                    .values()
                    .iter()
                    .enumerate()
                {
                    let cells = columns
                        .iter()
                        .enumerate()
                        .map(|(position, &index)| self.cell(index, batch, 1 + 2 * position, row));
                    if !visit(number.unsigned_abs(), cells.collect::<Result<_>>()?)? {
                        return Ok(false);
                    }
                }
                Ok(true)
            },
        )
    }

    pub fn all_columns(&self) -> Vec<usize> {
        (0..self.columns.len()).collect()
    }

    /// Whole rows, by their numbers.
    pub fn fetch(
        &self,
        engine: &Engine,
        numbers: impl IntoIterator<Item = u64>,
    ) -> Result<std::collections::BTreeMap<u64, Vec<Value>>> {
        let numbers: std::collections::BTreeSet<u64> = numbers.into_iter().collect();
        let list: Vec<String> = numbers.iter().map(u64::to_string).collect();
        let mut rows = std::collections::BTreeMap::new();
        if let (Some(first), Some(last)) = (numbers.first(), numbers.last()) {
            let clause = format!(
                "WHERE row_no BETWEEN {first} AND {last} AND {}",
                engine.dialect().is_among("row_no", &list.join(","))
            );
            self.each(engine, &self.all_columns(), &clause, |number, cells| {
                Ok(rows.insert(number, cells).is_none())
            })?;
        }
        Ok(rows)
    }

    /// The same rows under other layouts.
    pub fn restaged(&self, engine: &Engine, layouts: &[Layout]) -> Result<Staged> {
        Staged::write(engine, layouts, false, |out| {
            self.each(
                engine,
                &self.all_columns(),
                "ORDER BY row_no",
                |_, cells| out.row(None, &cells).map(|()| true),
            )
        })
    }
}
