//! The causes of `schema` findings. No kind of the catalogue plants those, so they are unexplained.

use super::remedy;
use crate::base::Side;
use crate::compare::{Cause, CauseName, Finding, Remedy, UNEXPLAINED};
use crate::plan::{ColumnPlan, TablePlan};

/// Something that holds data, and is compared with nothing.
pub enum Unpaired<'a> {
    Table(Side),
    Column(Side, &'a TablePlan, &'a ColumnPlan),
    Path(Side),
    HiddenColumns,
}

impl Unpaired<'_> {
    /// The cause of `finding`, which it also marks the finding with.
    pub fn explain(self, finding: &mut Finding) -> Cause {
        let advise = |advice: &str| Remedy {
            advice: advice.to_owned(),
            lines: Vec::new(),
        };
        let (summary, remedy) = match self {
            Unpaired::Table(side) => (
                format!(
                    "Nothing in the {} is compared with this table or file",
                    side.other()
                ),
                advise(
                    "If it has another name there, give it a section. If it is not migrated, list it in `unchecked`.",
                ),
            ),
            Unpaired::Column(side, plan, column) => (
                format!("The {} lacks the column", side.other()),
                remedy::for_unpaired(plan, column, side),
            ),
            Unpaired::Path(side) => (
                format!("No table compares this path of the {side}"),
                advise("Give it a column or a table. If it is not migrated, agree it `unchecked`."),
            ),
            Unpaired::HiddenColumns => (
                "The source may be hiding columns".to_owned(),
                advise("Grant what the finding asks for."),
            ),
        };
        let name = CauseName {
            kind: UNEXPLAINED.into(),
            summary: summary.into(),
        };
        finding.cause = Some(name.clone());
        Cause {
            name,
            column: finding.column.clone(),
            count: 1,
            sample: None,
            condition: None,
            extent: None,
            is_pinpointed: false,
            examples: vec![finding.clone()],
            remedy,
        }
    }
}
