//! Renders results as text, JSON, JUnit, Markdown and HTML, and writes files of findings.
//!
//! A result is first laid out as a [`Page`], so that the formats cannot say different things.

mod accepted;
mod audit;
mod by_table;
mod causes;
mod check;
mod cluster_export;
mod coverage;
mod error;
mod export;
mod generated;
mod html;
mod junit;
mod kinds;
mod markdown;
mod page;
mod run;
mod show;
mod table;
mod terminal;
mod text;

use serde::Serialize;

pub use cluster_export::ClusterFindings;
pub use error::render_error;
pub use export::FindingsFile;
pub use html::{Html, PageFindings};
pub use kinds::Catalogue;
pub use page::{Block, Page, Test};
pub use show::{inert, inert_json};

use crate::base::{Error, Result};

/// The format in which a report is printed.
#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Junit,
    Markdown,
}

/// A result that can be printed in every [`Format`]. Its JSON is the result itself, serialised.
pub trait Report: Serialize {
    /// Lays the result out for the terminal and for Markdown.
    fn page(&self) -> Page;

    /// The tests that a CI system should list, each with its suite.
    fn tests(&self) -> Vec<Test>;

    fn render(&self, format: Format) -> Result<String> {
        match format {
            Format::Text => Ok(terminal::render(&self.page())),
            Format::Markdown => Ok(markdown::render(&self.page())),
            Format::Junit => junit::render(&self.tests()).map_err(unwritable),
            Format::Json => {
                let json = serde_json::to_string_pretty(self).map_err(unwritable)?;
                Ok(show::inert_json(&json) + "\n")
            }
        }
    }
}

fn unwritable(cause: impl std::fmt::Display) -> Error {
    Error::new(format!("the report cannot be written: {cause}"))
}
