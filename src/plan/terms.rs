//! A table's settings, agreements and readings as they were written, for reports and evidence.

use borsh::{BorshDeserialize, BorshSerialize};
use serde::Serialize;

use super::{ColumnPlan, TablePlan};
use crate::base::{Located, Place, Side, Sides};
use crate::config::Sql;
use crate::config::section::quoted;

/// One setting, agreement or reading, as a report quotes it.
#[derive(Clone, Debug, PartialEq, Serialize, BorshSerialize, BorshDeserialize)]
pub struct Term {
    /// The column that it applies to, or `None` for a term of the whole table.
    pub column: Option<String>,
    /// The term as `key = value`.
    pub text: String,
    /// The config's file and line.
    pub place: Option<String>,
    /// The reason that was given for it. Only an agreement has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
}

fn term(column: Option<&ColumnPlan>, text: String, place: &Option<Place>) -> Term {
    Term {
        column: column.map(|column| column.name.clone()),
        text,
        place: place.as_ref().map(Place::to_string),
        why: None,
    }
}

fn agreed_term(column: Option<&ColumnPlan>, written: &Located<String>, why: &str) -> Term {
    Term {
        why: Some(why.to_owned()),
        ..term(column, written.value.clone(), &written.place)
    }
}

/// The terms for the SQL of each side. A key that serves both sides, such as `where`, gives one.
fn sql_terms(column: Option<&ColumnPlan>, sides: &Sides<Option<Sql>>) -> Vec<Term> {
    let mut terms = Vec::new();
    for sql in sides.iter().flatten() {
        let text = format!("{} = {}", sql.key, quoted(&sql.text));
        terms.push(term(column, text, &sql.text.place));
    }
    terms.dedup();
    terms
}

impl ColumnPlan {
    /// The column's transforms and tolerance, or only its entry of `ignore` if it is ignored.
    pub fn setting_terms(&self) -> Vec<Term> {
        if let Some(name) = &self.ignored {
            let text = format!("ignore = [{}]", quoted(name));
            return vec![term(Some(self), text, &name.place)];
        }
        let mut terms = sql_terms(Some(self), &self.settings.transforms);
        if let Some(tolerance) = &self.settings.tolerance {
            let text = format!("tolerance = \"{tolerance}\"");
            terms.push(term(Some(self), text, &tolerance.place));
        }
        terms
    }

    pub fn convert_term(&self) -> Option<Term> {
        let convert = self.convert().filter(|_| self.derive().is_none())?;
        let text = match &self.agreement {
            // The SQL behind `uuid5` is not the user's, so the agreement is quoted in its place.
            Some(agreement) if convert.key == "uuid5" => agreement.written.value.clone(),
            _ => format!("convert = {}", quoted(&convert.text)),
        };
        Some(term(Some(self), text, &convert.text.place))
    }

    pub fn agreement_term(&self) -> Option<Term> {
        let agreement = self.agreement.as_ref()?;
        Some(agreed_term(Some(self), &agreement.written, &agreement.why))
    }
}

impl TablePlan {
    /// The `where` settings of the table. The `where` of its agreement is not among them.
    pub fn filter_terms(&self) -> Vec<Term> {
        sql_terms(None, &self.settings.filters)
    }

    /// The table's `allow_differences`.
    pub fn allowance_term(&self) -> Option<Term> {
        let allowed = self.settings.allow_differences.as_ref()?;
        let text = format!("allow_differences = {allowed}");
        Some(term(None, text, &allowed.place))
    }

    pub fn query_terms(&self) -> Vec<Term> {
        let mut terms = Vec::new();
        for side in Side::BOTH {
            if let Some(query) = &self.queries[side] {
                let text = format!("{side}_query = {}", quoted(query));
                terms.push(term(None, text, &query.place));
            }
        }
        terms
    }

    /// The settings of the table, and then those of its columns.
    pub fn setting_terms(&self) -> Vec<Term> {
        let mut terms = self.query_terms();
        terms.extend(self.filter_terms());
        terms.extend(self.allowance_term());
        terms.extend(self.columns.iter().flat_map(ColumnPlan::setting_terms));
        terms
    }

    pub fn has_settings(&self) -> bool {
        !self.setting_terms().is_empty()
    }

    /// The agreement of the table, and then those of its columns.
    pub fn agreement_terms(&self) -> Vec<Term> {
        let mut terms = Vec::new();
        if let Some(agreement) = &self.agreement {
            terms.push(agreed_term(None, &agreement.written, &agreement.why));
        }
        terms.extend(self.columns.iter().filter_map(ColumnPlan::agreement_term));
        terms
    }

    /// All that changes how the data is read: the layout of files and documents, types, formats,
    /// zones and lookups.
    pub fn reading_terms(&self) -> Vec<Term> {
        let mut terms = Vec::new();
        for text in &self.readings {
            terms.push(term(None, text.clone(), &None));
        }
        for side in Side::BOTH {
            for text in &self.inputs[side].table.readings {
                terms.push(term(None, format!("{side}_{text}"), &None));
            }
        }
        for column in &self.columns {
            for text in &column.readings {
                terms.push(term(Some(column), text.clone(), &column.place));
            }
            for lookup in column.lookups_and_references() {
                for text in &lookup.input.table.readings {
                    let text = format!("{}_{text} in {}", lookup.on, lookup.from);
                    terms.push(term(Some(column), text, &column.place));
                }
            }
        }
        terms
    }
}
