//! The exception that would accept one finding, and no other.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};

use super::diff::Diff;
use super::raw_finding::{Compared, RawFinding};
use crate::base::Side;
use crate::config::Exception;
use crate::plan::ColumnPlan;
use crate::value::{Value, bytes};

/// An exception quotes this many characters of a value. Its digest covers them all.
const MAX_QUOTED: usize = 200;

impl Diff<'_> {
    /// The exception for a finding that [`Diff::for_each_whole`] gave. It is not redacted, and has
    /// no `why` yet.
    pub fn pin(&self, finding: &RawFinding) -> Exception {
        let columns = &self.table.plan.columns;
        let key_cells = finding.key[finding.side()].iter().flatten();
        let mut key = BTreeMap::new();
        for (&index, cell) in self.key.iter().zip(key_cells) {
            key.insert(real_name(&columns[index]).to_owned(), quoted(cell));
        }
        let column = finding.column.map(|index| real_name(&columns[index]));
        Exception {
            table: self.table.plan.name.clone(),
            kind: finding.kind.name().to_owned(),
            key,
            column: column.map(str::to_owned),
            values: finding
                .cells
                .as_ref()
                .map(|cells| cells.each_ref().map(quoted)),
            sha256: self.digest(finding),
            under: None,
            why: String::new(),
        }
    }

    /// Hashes each value of a finding, with its role and its column's name.
    ///
    /// Users' files hold these digests, so what goes into them must never change.
    fn digest(&self, finding: &RawFinding) -> String {
        let mut parts: Vec<Part> = Vec::new();
        for side in Side::BOTH {
            for (&column, cell) in self.key.iter().zip(finding.key[side].iter().flatten()) {
                let (plan, compared) = (
                    &self.table.plan.columns[column],
                    finding.made_of(side, column),
                );
                // A looked-up key means its result. The id that is stored may change with each load.
                let is_stand_in = plan.lookups[side].is_some()
                    && matches!(compared, Compared::Made(_))
                    && !plan.settings.any()
                    && plan.convert().is_none();
                if !is_stand_in {
                    parts.push((side, "key", column, cell));
                }
                parts.extend(result_part(side, column, compared));
            }
            if let (Some(column), Some(cells)) = (finding.column, &finding.cells) {
                parts.push((side, "cell", column, &cells[side]));
                parts.extend(result_part(side, column, &finding.compared[side]));
            }
        }
        let side = finding.side();
        for (column, cell) in &finding.others {
            parts.push((side, "cell", *column, cell));
            parts.extend(result_part(side, *column, finding.made_of(side, *column)));
        }

        // The order of a file's columns means nothing.
        let name = |column: usize| real_name(&self.table.plan.columns[column]);
        parts.sort_by_key(|&(side, role, column, _)| (side.name(), role, name(column)));
        let mut encoded = Vec::new();
        bytes::write_utf8(finding.kind.name().as_bytes(), &mut encoded);
        for (side, role, column, value) in parts {
            for label in [side.name(), role, name(column)] {
                bytes::write_utf8(label.as_bytes(), &mut encoded);
            }
            bytes::write(value, &mut encoded);
        }
        hex::encode(Sha256::digest(encoded))
    }
}

/// One value in a digest, with its side, its role and its column.
type Part<'a> = (Side, &'static str, usize, &'a Value);

/// The same stored cell means something else once its lookup or its SQL gives another result.
fn result_part(side: Side, column: usize, compared: &Compared) -> Option<Part<'_>> {
    match compared {
        Compared::AsStored => None,
        Compared::Made(value) => Some((side, "made", column, value)),
        Compared::Nothing => Some((side, "nothing", column, &Value::Null)),
    }
}

/// A column's name as it is with no redaction, so that an exception holds with and without that.
pub fn real_name(column: &ColumnPlan) -> &str {
    column.hidden_name.as_ref().unwrap_or(&column.name)
}

/// The start of a cell's text. `None` is NULL.
fn quoted(cell: &Value) -> Option<String> {
    let text = cell.spelled()?;
    Some(match text.char_indices().nth(MAX_QUOTED) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    })
}
