//! Writing a config: from both catalogs, or from another tool's file.

mod draft;
mod init;
mod lakebridge;
mod mongopg;
mod relmig;
mod survey;

use std::path::Path;

use crate::base::{Error, Result, Sides, TextFile};
use crate::config::section::quoted;
use crate::engine::Engine;
use crate::plan::Locations;
use survey::Survey;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Tool {
    /// Lakebridge Reconcile's table config
    Lakebridge,
    /// mongopg-migrate's mapping.yaml
    Mongopg,
    /// MongoDB Relational Migrator's project file
    Relmig,
}

/// A config's text, and what its reader should know first.
pub struct Written {
    pub text: String,
    pub tables: usize,
    pub open_points: Vec<String>,
}

/// The config for `locations`, to be saved at `out`. It has been planned against them, so it runs.
pub fn scaffold(
    engine: &Engine,
    locations: &Locations,
    imported: Option<(Tool, &Path)>,
    out: &Path,
) -> Result<Written> {
    let survey = Survey::new(engine, locations)?;
    let mut draft = match imported {
        None => init::draft(&survey)?,
        Some((tool, path)) => {
            let file = TextFile::read(path)?;
            let draft = match tool {
                Tool::Lakebridge => lakebridge::draft(&survey, &file),
                Tool::Mongopg => mongopg::draft(&survey, &file),
                Tool::Relmig => relmig::draft(&survey, &file),
            };
            draft.map_err(|error| error.within(&file.name))?
        }
    };
    if !draft.refused.is_empty() {
        return Err(Error::new(format!(
            "this cannot be carried over, so no config was written: {}",
            draft.refused.join("; ")
        )));
    } else if draft.tables.is_empty() {
        return Err(Error::new(format!(
            "no table could be paired. {}",
            draft.open_points.join(" ")
        )));
    }
    survey.finish(&mut draft)?;
    if let Some(engine) = &locations.config.engine {
        draft.lines.insert(
            0,
            format!("engine = {}", quoted(&draft::without_token(engine))),
        );
    }
    let written =
        Sides::try_new(|side| draft::location(&locations.config.locations[side], side, out))?;
    Ok(Written {
        text: draft.text(&written),
        tables: draft.tables.len(),
        open_points: draft.open_points,
    })
}

/// Reads JSON or YAML. The error names any key that `T` does not know.
fn read<T: serde::de::DeserializeOwned>(file: &TextFile) -> Result<T> {
    let cause = match file.text.trim_start().starts_with('{') {
        true => serde_json::from_str(&file.text).map_err(|cause| cause.to_string()),
        false => serde_yaml_ng::from_str(&file.text).map_err(|cause| cause.to_string()),
    };
    cause.map_err(|cause| Error::new(format!("it cannot be carried over: {cause}")))
}
