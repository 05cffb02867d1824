//! The findings that the page carries, for its script to filter and show.

use indexmap::IndexMap;
use serde_json::{Value as Json, json};

use super::marks;
use crate::base::{REDACTED, Result};
use crate::compare::{CauseName, Finding, FindingKind, Sink, TableResult};
use crate::report::causes::Joined;
use crate::report::show::{self, inert, inert_json};

/// The page carries every finding up to this many, and of this size in all.
pub const MAX_FINDINGS: usize = 100_000;
const MAX_BYTES: usize = 64 << 20;

/// The room for the other cells of a missing or extra row.
const CELLS_WIDTH: usize = 300;

/// What the page's filters choose by.
#[derive(PartialEq, Eq, Hash)]
struct GroupKey {
    table: usize,
    column: Option<String>,
    kind: FindingKind,
    cause: Option<CauseName>,
}

#[derive(Default)]
struct Group {
    count: u64,
    /// Its first findings: each one's place among all, and its JSON.
    rows: Vec<(u64, String)>,
}

#[derive(Default)]
struct Table {
    key_columns: Vec<String>,
    has_redacted_keys: bool,
}

/// Gathers a page's findings. Past its limits, the largest groups give up their last rows, so that
/// every table, column, kind and cause keeps some.
pub struct PageFindings {
    tables: IndexMap<String, Table>,
    groups: IndexMap<GroupKey, Group>,
    /// The most rows that a group may have.
    share: usize,
    max_rows: usize,
    seen: u64,
    rows: usize,
    bytes: usize,
}

impl Default for PageFindings {
    fn default() -> PageFindings {
        PageFindings {
            tables: IndexMap::new(),
            groups: IndexMap::new(),
            share: usize::MAX,
            max_rows: MAX_FINDINGS,
            seen: 0,
            rows: 0,
            bytes: 0,
        }
    }
}

impl Sink for PageFindings {
    fn finding(&mut self, table: &str, finding: &Finding) -> Result<()> {
        let position = self.tables.get_index_of(table).unwrap_or_else(|| {
            self.tables
                .insert_full(table.to_owned(), Table::default())
                .0
        });
        let known = &mut self.tables[position];
        if known.key_columns.is_empty() {
            known.key_columns = finding.key.keys().cloned().collect();
            known.has_redacted_keys = finding
                .key
                .values()
                .any(|cell| cell.as_deref() == Some(REDACTED));
        }
        let key = GroupKey {
            table: position,
            column: finding.column.clone(),
            kind: finding.kind,
            cause: finding.cause.clone(),
        };
        let entry = self.groups.entry(key);
        let group_number = entry.index();
        let group = entry.or_default();
        group.count += 1;
        self.seen += 1;
        if group.rows.len() < self.share {
            let row = row(group_number, finding).to_string();
            self.rows += 1;
            self.bytes += row.len();
            group.rows.push((self.seen, row));
        }
        // The slack keeps this from being done for each finding.
        if self.share > 1 && (self.rows > self.max_rows / 4 * 5 || self.bytes > MAX_BYTES / 4 * 5) {
            self.trim();
        }
        Ok(())
    }
}

/// `[group, key as shown, key's cells, source, target, remarks]`, as `findings.js` reads it.
fn row(group: usize, finding: &Finding) -> Json {
    let key: Vec<&Option<String>> = finding.key.values().collect();
    let mut remarks = Vec::from_iter(finding.path.as_ref().map(|path| format!("at {path}")));
    remarks.push(show::remarks(finding));
    remarks.push(show::cells(&finding.cells, CELLS_WIDTH));
    remarks.retain(|remark| !remark.is_empty());
    let values = (finding.kind == FindingKind::Value).then(|| marks::marked(finding));
    let (source, target) = values.map(|values| (values.source, values.target)).unzip();
    json!([
        group,
        inert(&show::key(&finding.key)),
        key,
        source,
        target,
        inert(&remarks.join("; "))
    ])
}

impl PageFindings {
    /// How many rows and bytes there would be, if no group had more than `share` rows.
    fn size_with(&self, share: usize) -> (usize, usize) {
        let kept = self
            .groups
            .values()
            .flat_map(|group| group.rows.iter().take(share));
        kept.fold((0, 0), |(rows, bytes), (_, row)| {
            (rows + 1, bytes + row.len())
        })
    }

    /// Lowers the share until the limits are met, or each group has one row left.
    fn trim(&mut self) {
        let fits = |(rows, bytes): (usize, usize)| rows <= self.max_rows && bytes <= MAX_BYTES;
        if fits((self.rows, self.bytes)) {
            return;
        }
        let shares: Vec<usize> = (1..=self.rows).collect();
        self.share = shares
            .partition_point(|share| fits(self.size_with(*share)))
            .max(1);
        for group in self.groups.values_mut() {
            group.rows.truncate(self.share);
        }
        (self.rows, self.bytes) = self.size_with(self.share);
    }

    /// JSON that is safe inside a `script` element. `causes` are those of `tables`, in the order in
    /// which the page lists them.
    pub(super) fn into_json(mut self, tables: &[&TableResult], causes: &[Joined]) -> String {
        self.trim();
        let numbers: IndexMap<&CauseName, ()> =
            causes.iter().map(|cause| (cause.name, ())).collect();
        let mut groups = Vec::new();
        let mut rows = Vec::new();
        for (key, group) in &self.groups {
            groups.push(json!({
                "table": key.table,
                "column": key.column.as_deref().map(inert),
                "kind": key.kind,
                "cause": key.cause.as_ref().and_then(|cause| numbers.get_index_of(cause)),
                "count": group.count,
                "carried": group.rows.len(),
            }));
            rows.extend(&group.rows);
        }
        rows.sort_unstable_by_key(|(place, _)| *place);
        let table_json = |(name, table): (&String, &Table)| {
            json!({
                "name": inert(name),
                "key": table.key_columns,
                "redacted": table.has_redacted_keys,
            })
        };
        let is_unread = |table: &TableResult| {
            table.read.is_none() && table.verdict != crate::compare::Verdict::Pass
        };
        let about = json!({
            "total": tables.iter().map(|table| table.counts.total()).sum::<u64>(),
            "unread": tables.iter().filter(|table| is_unread(table)).count(),
            "tables": self.tables.iter().map(table_json).collect::<Vec<_>>(),
            "causes": causes.iter().map(|cause| inert(&cause.name.summary)).collect::<Vec<_>>(),
            "groups": groups,
        });
        let rows: Vec<&str> = rows.iter().map(|(_, row)| row.as_str()).collect();
        // No tag or comment can start without a `<`.
        inert_json(&format!("[{about},[\n{}]]", rows.join(",\n"))).replace('<', "\\u003c")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_its_limit_it_keeps_every_rare_group_whole_and_counts_all() {
        let mut page = PageFindings {
            max_rows: 100,
            ..PageFindings::default()
        };
        for (column, count) in [("many", 5000), ("more", 9000), ("few", 6)] {
            let finding =
                Finding::new(FindingKind::Value, IndexMap::new(), Some(column.to_owned()));
            (0..count).for_each(|_| page.finding("t", &finding).unwrap());
        }
        page.trim();
        let groups: Vec<_> = page
            .groups
            .values()
            .map(|group| (group.count, group.rows.len()))
            .collect();
        assert_eq!(groups, [(5000, 47), (9000, 47), (6, 6)]);
    }
}
