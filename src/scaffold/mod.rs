//! Writing a config: from both catalogs (`reconcile init`), or from another tool's file
//! (`reconcile import`).
//!
//! `init` and each importer fill in a `Draft`. A `Survey` then plans that draft against the real
//! source and target, and adds whatever a person still has to settle.

mod draft;
mod infer;
mod init;
mod lakebridge;
mod location;
mod mongopg;
mod relmig;
mod survey;
mod syntax;
mod tool_file;

use std::path::Path;

use crate::base::{Error, Result, Sides, TextFile};
use crate::config::section::quoted;
use crate::engine::Engine;
use crate::plan::Locations;
use draft::Draft;
use location::{Location, without_token};
use survey::Survey;

/// A tool whose file can be imported.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Tool {
    /// Lakebridge Reconcile's table config
    Lakebridge,
    /// mongopg-migrate's mapping.yaml
    Mongopg,
    /// MongoDB Relational Migrator's project file
    Relmig,
}

/// A new config's text, and what its reader should know first.
pub struct Written {
    pub text: String,
    /// How many tables it compares.
    pub tables: usize,
    /// What a person still has to settle.
    pub open_points: Vec<String>,
}

/// Makes the config for `locations`, to be saved at `out`.
///
/// The config has been planned against those locations, so it is known to run.
pub fn scaffold(
    engine: &Engine,
    locations: &Locations,
    imported: Option<(Tool, &Path)>,
    out: &Path,
) -> Result<Written> {
    let survey = Survey::new(engine, locations)?;
    let mut draft = match imported {
        None => init::draft(&survey)?,
        Some((tool, path)) => import(&survey, tool, path)?,
    };
    if !draft.refused.is_empty() {
        return Err(Error::new(format!(
            "this cannot be carried over, so no config was written: {}",
            draft.refused.join("; ")
        )));
    }
    if draft.tables.is_empty() {
        return Err(Error::new(format!(
            "no table could be paired. {}",
            draft.open_points.join(" ")
        )));
    }
    survey.finish(&mut draft)?;
    if let Some(url) = &locations.config.engine {
        let line = format!("engine = {}", quoted(&without_token(url)));
        draft.lines.insert(0, line);
    }
    let given = &locations.config.locations;
    let written = Sides::try_new(|side| Location::new(&given[side], side, out))?;
    Ok(Written {
        text: draft.text(&written),
        tables: draft.tables.len(),
        open_points: draft.open_points,
    })
}

/// Drafts a config from the file that `tool` keeps at `path`.
fn import(survey: &Survey, tool: Tool, path: &Path) -> Result<Draft> {
    let file = TextFile::read(path)?;
    let draft = match tool {
        Tool::Lakebridge => lakebridge::draft(survey, &file),
        Tool::Mongopg => mongopg::draft(survey, &file),
        Tool::Relmig => relmig::draft(survey, &file),
    };
    draft.map_err(|error| error.within(&file.name))
}
