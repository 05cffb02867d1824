//! Rows that never leave the cluster.

use bigdecimal::ToPrimitive;

use crate::base::{Error, Result};
use crate::engine::{Engine, Staged, StagedColumn};
use crate::stage::{Layout, SqlType};
use crate::value::Value;

impl Staged {
    /// Reads `from` once, and has the executors keep it. Each column is SQL for its exact values, and its layout.
    pub fn in_cluster(engine: &Engine, from: &str, columns: &[(String, Layout)]) -> Result<Staged> {
        let mut selected = "monotonically_increasing_id() AS row_no".to_owned();
        for (index, (sql, layout)) in columns.iter().enumerate() {
            // Through bytes, so that no collation of the column applies.
            let sql = if layout.sql == SqlType::Text {
                format!("CAST({sql} AS BINARY)")
            } else {
                sql.clone()
            };
            selected += &format!(
                ", CAST({sql} AS {}) AS v{index}",
                engine.type_name(layout.sql)?
            );
        }
        let relation = engine.materialize(&format!("SELECT {selected} FROM {from}"))?;
        let counts: String = (0..columns.len())
            .map(|index| format!(", count(v{index})"))
            .collect();
        let counts = engine
            .rows(&format!("SELECT count(*){counts} FROM {}", relation.name))?
            .concat();
        let counts: Option<Vec<u64>> = counts
            .iter()
            .map(|count: &Value| count.decimal()?.to_u64())
            .collect();
        let Some([rows, filled @ ..]) = counts.as_deref() else {
            return Err(Error::new("the engine gave no count"));
        };
        let column =
            |((_, layout), filled): (&(String, Layout), &u64)| StagedColumn::plain(layout, *filled);
        engine.progress().add_rows(*rows);
        Ok(Staged {
            is_remote: true,
            ..Staged::of(
                relation,
                *rows,
                columns.iter().zip(filled).map(column).collect(),
            )
        })
    }

    /// For remote rows: the sums of four parts of each row's SHA-256, over the columns `indexes`.
    pub fn hash_sums(
        &self,
        engine: &Engine,
        indexes: impl Iterator<Item = usize>,
    ) -> Result<String> {
        let cell = |index: usize| match self.columns[index].layout.sql {
            SqlType::Text | SqlType::Binary => format!(", hex(v{index})"),
            _ => format!(", CAST(v{index} AS STRING)"),
        };
        let hash = format!(
            "sha2(to_json(array(''{})), 256)",
            indexes.map(cell).collect::<String>()
        );
        let sums = [1, 17, 33, 49].map(|start| {
            format!("sum(CAST(conv(substr(hash, {start}, 16), 16, 10) AS DECIMAL(28,0)))")
        });
        let sums = engine.rows(&format!(
            "SELECT {} FROM (SELECT {hash} AS hash FROM {})",
            sums.join(", "),
            self.from
        ))?;
        Ok(sums.concat().iter().map(|sum| format!("{sum} ")).collect())
    }
}
