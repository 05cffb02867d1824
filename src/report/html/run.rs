//! The HTML page of `reconcile run`.

use super::view::{TableView, View};
use super::{Html, PageFindings};
use crate::base::Result;
use crate::compare::{RunResult, TableResult, Verdict};
use crate::report::text::labelled_terms;

impl Html for RunResult {
    fn html(&self, findings: PageFindings) -> Result<String> {
        let mut view = View::new("Comparison", self, &self.tool, &self.engine);
        for table in &self.tables {
            let mut section = TableView::from_comparison(table);
            section
                .facts
                .extend(labelled_terms("setting", &table.settings));
            // The causes speak for the tables that could be read.
            if table.verdict == Verdict::Undecided {
                view.reasons
                    .push(format!("{}: {}.", table.name, section.summary));
            }
            view.tables.push(section);
        }
        let tables: Vec<&TableResult> = self.tables.iter().collect();
        view.add_account(&self.account, &tables);
        view.add_findings(&tables, findings);
        view.render()
    }
}
