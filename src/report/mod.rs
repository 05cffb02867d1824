//! Results as text, JSON, JUnit and Markdown.
//!
//! A result is first laid out as a [`Page`], so that the formats cannot say different things.

mod audit;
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
mod terminal;

use serde::Serialize;

pub use cluster_export::ClusterFindings;
pub use error::render_error;
pub use export::FindingsFile;
pub use html::Html;
pub use kinds::Catalogue;
pub use page::{Block, Page, Test};
pub use show::inert;

use crate::base::{Error, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Junit,
    Markdown,
}

pub trait Report: Serialize {
    fn page(&self) -> Page;

    /// What a CI system should list, each with its suite.
    fn tests(&self) -> Vec<Test>;

    fn render(&self, format: Format) -> Result<String> {
        let unwritable = |cause: &dyn std::fmt::Display| {
            Error::new(format!("the report cannot be written: {cause}"))
        };
        match format {
            Format::Text => Ok(terminal::render(&self.page())),
            Format::Markdown => Ok(markdown::render(&self.page())),
            Format::Junit => junit::render(&self.tests()).map_err(|cause| unwritable(&cause)),
            Format::Json => serde_json::to_string_pretty(self)
                .map(|json| show::inert_json(&json) + "\n")
                .map_err(|cause| unwritable(&cause)),
        }
    }
}
