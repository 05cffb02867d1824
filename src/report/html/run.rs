//! The HTML page of `reconcile run`.

use super::Html;
use super::findings::Listing;
use super::view::{TableView, View};
use crate::base::Result;
use crate::compare::{RunResult, TableResult, Verdict};
use crate::report::text::labelled_terms;

impl Html for RunResult {
    fn html(&self) -> Result<String> {
        let mut view = View::new("Comparison", self, &self.tool, &self.engine);
        for table in &self.tables {
            let mut section = TableView::from_comparison(table);
            section
                .facts
                .extend(labelled_terms("setting", &table.settings));
            if table.verdict != Verdict::Pass {
                view.reasons
                    .push(format!("{}: {}.", table.name, section.summary));
            }
            view.tables.push(section);
        }
        let tables: Vec<&TableResult> = self.tables.iter().collect();
        view.add_account(&self.account, &tables);
        view.findings = Listing::new(&tables);
        view.render()
    }
}
