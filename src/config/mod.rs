//! The config as it was written: parsed and checked, but not yet held against any data.

mod column;
pub mod section;
mod table;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use toml_parser::lexer::TokenKind;
use wildmatch::WildMatch;

pub use column::{Agreement, ColumnConfig, ColumnSettings, Lookup, Reference, Sql};
pub use table::{FileFormat, Others, TableAgreement, TableConfig, TableSettings, Unpivot};

use crate::base::{Located, Result, Side, Sides, TextFile, secrets};
use crate::value::Type;
use section::Section;

#[derive(Clone, Debug)]
pub struct Config {
    /// `None` when the locations came from the command line.
    pub file: Option<Arc<TextFile>>,
    /// Where relative paths start.
    pub folder: PathBuf,
    /// As written: `${NAME}` is read only on connecting, and never kept.
    pub locations: Sides<Located<String>>,
    /// The URL of a cluster that compares in place of DuckDB.
    pub engine: Option<Located<String>>,
    pub formats: Sides<FileFormat>,
    pub unchecked: Vec<UncheckedTables>,
    /// With none, every table is paired by name.
    pub tables: Vec<TableConfig>,
    /// A table of the source that no section reads is a finding, as it always is in an audit.
    pub every_source_table: bool,
    /// The key of tables paired by name.
    pub key: Vec<String>,
    pub types: Vec<(&'static str, ColumnConfig)>,
    /// Keeps every column's values out of the output.
    pub redact: bool,
}

#[derive(Clone, Debug)]
pub struct UncheckedTables {
    pub patterns: Vec<String>,
    pub why: Located<String>,
}

impl Config {
    pub fn load(path: &Path) -> Result<Config> {
        let file = TextFile::read(path).map_err(|error| match error.help {
            None => error
                .help("name a config with --config, or two locations with --source and --target"),
            Some(_) => error,
        })?;
        Config::parse(file, path.parent().unwrap_or(Path::new("")))
    }

    pub fn parse(file: Arc<TextFile>, folder: &Path) -> Result<Config> {
        let document = section::parse(&file)?;
        let mut keys = [
            "source",
            "target",
            "engine",
            "unchecked",
            "every_source_table",
            "tables",
            "types",
        ]
        .map(String::from)
        .to_vec();
        keys.extend(FileFormat::keys());
        let top = Section::top(&file, &document).only(&keys)?;
        let formats = Sides::try_new(|side| FileFormat::default().overridden(&top, side))?;
        let location = |side: Side| {
            Ok(top
                .text(side.name())?
                .unwrap_or(Located::nowhere(".".to_owned())))
        };
        let tables = top.sections_by_name("tables")?.into_iter();
        Ok(Config {
            locations: Sides::try_new(location)?,
            engine: top.text("engine")?,
            unchecked: top
                .sections("unchecked")?
                .into_iter()
                .map(unchecked_tables)
                .collect::<Result<_>>()?,
            tables: tables
                .map(|(name, section)| TableConfig::parse(name, section, &formats))
                .collect::<Result<_>>()?,
            types: types(&top)?,
            every_source_table: top.is_set("every_source_table")?,
            formats,
            redact: false,
            key: Vec::new(),
            folder: folder.to_owned(),
            file: Some(file.clone()),
        })
    }

    /// Two locations with nothing agreed and nothing set.
    pub fn between(locations: Sides<String>, key: Vec<String>) -> Config {
        Config {
            file: None,
            folder: PathBuf::new(),
            locations: locations.map(Located::nowhere),
            engine: None,
            formats: Sides::default(),
            unchecked: Vec::new(),
            tables: Vec::new(),
            every_source_table: false,
            key,
            types: Vec::new(),
            redact: false,
        }
    }

    /// The config's text with passwords masked: in its locations, and in comments. SQL is left as it is, so that
    /// no change to it can hide behind a mask.
    pub fn text_without_secrets(&self) -> String {
        let Some(file) = &self.file else {
            return String::new();
        };
        let mut text = String::new();
        for token in toml_parser::Source::new(&file.text).lex() {
            let span = token.span().start()..token.span().end();
            let mut locations = self.locations.iter().chain(&self.engine);
            let location = locations.find(|location| {
                location
                    .place
                    .as_ref()
                    .is_some_and(|place| place.span == span)
            });
            let written = &file.text[span];
            match location.map(|location| (location, secrets::masked_location(location))) {
                Some((location, masked)) if masked != location.value => {
                    text += &section::quoted(&masked)
                }
                _ if token.kind() == TokenKind::Comment => text += &secrets::masked(written),
                _ => text += written,
            }
        }
        text
    }

    /// Whether text that could quote any cell has to be kept out of the output.
    pub fn redacts_anything(&self) -> bool {
        let columns = self.tables.iter().flat_map(|table| &table.columns);
        self.redact
            || columns
                .chain(self.types.iter().map(|(_, section)| section))
                .any(|column| column.redact)
    }

    /// Why the table is agreed to go unchecked, if it is.
    pub fn why_unchecked(&self, spellings: &[&str]) -> Option<&Located<String>> {
        let matches = |pattern: &String| {
            spellings
                .iter()
                .any(|name| WildMatch::new(pattern).matches(name))
        };
        let covers = |each: &&UncheckedTables| each.patterns.iter().any(matches);
        self.unchecked.iter().find(covers).map(|each| &each.why)
    }
}

fn unchecked_tables(section: Section) -> Result<UncheckedTables> {
    let section = section.only(&["tables", "why"])?;
    let patterns = section.required("tables", section.texts("tables")?)?;
    Ok(UncheckedTables {
        patterns: patterns.into_iter().map(|pattern| pattern.value).collect(),
        why: section.why()?,
    })
}

fn types(top: &Section) -> Result<Vec<(&'static str, ColumnConfig)>> {
    let mut types = Vec::new();
    for (name, section) in top.sections_by_name("types")? {
        let known = section::choose(&name, "type", &Type::NAMES.map(|name| (name, name)))?;
        types.push((known, ColumnConfig::parse_for_type(name, section)?));
    }
    Ok(types)
}
