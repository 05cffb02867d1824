//! A table's settings, agreements and readings as they were written, for reports and evidence.

use serde::Serialize;

use super::{ColumnPlan, TablePlan};
use crate::base::{Located, Place, Side, Sides};
use crate::config::Sql;
use crate::config::section::quoted;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Term {
    /// `None` for a term of the whole table.
    pub column: Option<String>,
    /// As `key = value`.
    pub text: String,
    /// The config's file and line.
    pub place: Option<String>,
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

fn sql_terms(column: Option<&ColumnPlan>, sides: &Sides<Option<Sql>>) -> Vec<Term> {
    let mut terms: Vec<Term> = sides
        .iter()
        .flatten()
        .map(|sql| {
            term(
                column,
                format!("{} = {}", sql.key, quoted(&sql.text)),
                &sql.text.place,
            )
        })
        .collect();
    terms.dedup();
    terms
}

impl ColumnPlan {
    pub fn setting_terms(&self) -> Vec<Term> {
        if let Some(name) = &self.ignored {
            return vec![term(
                Some(self),
                format!("ignore = [{}]", quoted(name)),
                &name.place,
            )];
        }
        let mut terms = sql_terms(Some(self), &self.settings.transforms);
        terms.extend(self.settings.tolerance.iter().map(|tolerance| {
            term(
                Some(self),
                format!("tolerance = \"{tolerance}\""),
                &tolerance.place,
            )
        }));
        terms
    }

    pub fn convert_term(&self) -> Option<Term> {
        let convert = self.convert()?;
        // The SQL of `uuid5` is not the user's.
        let written = self
            .agreement
            .as_ref()
            .filter(|_| convert.key == "uuid5")
            .map(|own| own.written.value.clone());
        Some(term(
            Some(self),
            written.unwrap_or(format!("convert = {}", quoted(&convert.text))),
            &convert.text.place,
        ))
    }

    pub fn agreement_term(&self) -> Option<Term> {
        self.agreement
            .as_ref()
            .map(|agreement| agreed(Some(self), &agreement.written, &agreement.why))
    }
}

fn agreed(column: Option<&ColumnPlan>, written: &Located<String>, why: &str) -> Term {
    Term {
        why: Some(why.to_owned()),
        ..term(column, written.value.clone(), &written.place)
    }
}

impl TablePlan {
    pub fn filter_terms(&self) -> Vec<Term> {
        sql_terms(None, &self.settings.filters)
    }

    pub fn allowance_term(&self) -> Option<Term> {
        self.settings.allow_differences.as_ref().map(|allowed| {
            term(
                None,
                format!("allow_differences = {allowed}"),
                &allowed.place,
            )
        })
    }

    pub fn query_terms(&self) -> Vec<Term> {
        let query = |side: Side| {
            self.queries[side].as_ref().map(|query| {
                term(
                    None,
                    format!("{side}_query = {}", quoted(query)),
                    &query.place,
                )
            })
        };
        Side::BOTH.into_iter().filter_map(query).collect()
    }

    pub fn setting_terms(&self) -> Vec<Term> {
        let of_table = self
            .query_terms()
            .into_iter()
            .chain(self.filter_terms())
            .chain(self.allowance_term());
        of_table
            .chain(self.columns.iter().flat_map(ColumnPlan::setting_terms))
            .collect()
    }

    pub fn agreement_terms(&self) -> Vec<Term> {
        let of_table = self
            .agreement
            .iter()
            .map(|agreement| agreed(None, &agreement.written, &agreement.why));
        of_table
            .chain(self.columns.iter().filter_map(ColumnPlan::agreement_term))
            .collect()
    }

    /// All that changes how the data is read: the layout of files and documents, types, formats, zones and lookups.
    pub fn reading_terms(&self) -> Vec<Term> {
        let mut terms: Vec<Term> = self
            .readings
            .iter()
            .map(|text| term(None, text.clone(), &None))
            .collect();
        for side in Side::BOTH {
            terms.extend(
                self.inputs[side]
                    .table
                    .readings
                    .iter()
                    .map(|text| term(None, format!("{side}_{text}"), &None)),
            );
        }
        for column in &self.columns {
            let mut texts = column.readings.clone();
            for lookup in column.lookups.iter().chain([&column.references]).flatten() {
                let of_file = lookup.input.table.readings.iter();
                texts
                    .extend(of_file.map(|text| format!("{}_{text} in {}", lookup.on, lookup.from)));
            }
            terms.extend(
                texts
                    .into_iter()
                    .map(|text| term(Some(column), text, &column.place)),
            );
        }
        terms
    }
}
