//! The config as it was written: parsed and checked, but not yet compared with any data.

mod agreement;
mod column;
mod exceptions;
mod file_format;
pub mod section;
mod sources;
mod sql;
mod table;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toml_parser::lexer::TokenKind;
use wildmatch::WildMatch;

pub use agreement::Agreement;
pub use column::{ColumnConfig, ColumnSettings, Reference};
pub use exceptions::{Exception, ExceptionFile, Fingerprint, TableExceptions, Under};
pub use file_format::FileFormat;
pub use sources::{Constant, NamedSource, SourcePart};
pub use sql::Sql;
pub use table::{FollowsConfig, Others, TableAgreement, TableConfig, TableSettings, Unpivot};

use crate::base::{Located, Result, Side, Sides, TextFile, secrets};
use crate::value::Type;
use section::Section;

/// The keys of the top level, apart from those of a [`FileFormat`].
const KEYS: [&str; 10] = [
    "source",
    "sources",
    "target",
    "engine",
    "unchecked",
    "accepted",
    "ignore",
    "every_source_table",
    "tables",
    "types",
];

/// What to compare and how, from a config file or from the command line.
#[derive(Clone, Debug)]
pub struct Config {
    /// The config file. It is `None` when the locations came from the command line.
    pub file: Option<Arc<TextFile>>,
    /// The folder that relative paths start from.
    pub folder: PathBuf,
    /// The locations as written. A `${NAME}` in them is read from the environment only on
    /// connecting, and its value is never kept.
    pub locations: Sides<Located<String>>,
    /// `[sources]`. If there are any, they are read in place of the source in `locations`.
    pub sources: Vec<NamedSource>,
    /// The URL of a cluster that compares in place of DuckDB.
    pub engine: Option<Located<String>>,
    pub formats: Sides<FileFormat>,
    pub unchecked: Vec<UncheckedTables>,
    pub accepted: Option<ExceptionFile>,
    /// The names and patterns of columns to ignore in any table that has them.
    pub ignore: Vec<Located<String>>,
    /// The `[tables.NAME]` sections. If there are none, all tables are paired by name.
    pub tables: Vec<TableConfig>,
    /// Whether a table of the source that no section reads is a finding. In an audit it always is.
    pub every_source_table: bool,
    /// The key of tables paired by name.
    pub key: Vec<String>,
    /// The `[types.NAME]` sections, each with its type's name.
    pub types: Vec<(&'static str, ColumnConfig)>,
    /// Whether every column's values are kept out of the output.
    pub redact: bool,
}

/// An agreement that some tables, files or sequences of the source are not promised.
#[derive(Clone, Debug)]
pub struct UncheckedTables {
    /// Their names, in which `*` and `?` are wildcards.
    pub patterns: Vec<String>,
    pub why: Located<String>,
}

impl Config {
    /// Reads and parses the config file at `path`, and its exceptions.
    pub fn load(path: &Path) -> Result<Config> {
        let file = TextFile::read(path).map_err(|error| {
            if error.help.is_some() {
                return error;
            }
            error.help("name a config with --config, or two locations with --source and --target")
        })?;
        let mut config = Config::parse(file, path.parent().unwrap_or(Path::new("")))?;
        if let Some(accepted) = &mut config.accepted {
            accepted.read()?;
        }
        Ok(config)
    }

    /// Parses the text of a config whose relative paths start from `folder`.
    pub fn parse(file: Arc<TextFile>, folder: &Path) -> Result<Config> {
        let document = section::parse(&file)?;
        let mut keys = KEYS.map(String::from).to_vec();
        keys.extend(FileFormat::keys());
        let top = Section::top(&file, &document).only(&keys)?;
        let formats = Sides::try_new(|side| FileFormat::default().overridden(&top, side))?;
        let tables = top.sections_by_name("tables")?;
        let sources = sources::read_sources(&top)?;
        let config = Config {
            locations: Sides::try_new(|side| read_location(&top, side))?,
            engine: top.text("engine")?,
            unchecked: top
                .sections("unchecked")?
                .into_iter()
                .map(parse_unchecked_tables)
                .collect::<Result<_>>()?,
            tables: tables
                .into_iter()
                .map(|(name, section)| TableConfig::parse(name, section, &formats, &sources))
                .collect::<Result<_>>()?,
            accepted: top
                .text("accepted")?
                .map(|name| ExceptionFile::unread(folder.join(name.value))),
            ignore: top.texts("ignore")?.unwrap_or_default(),
            types: read_types(&top)?,
            every_source_table: top.is_set("every_source_table")?,
            formats,
            redact: false,
            key: Vec::new(),
            folder: folder.to_owned(),
            file: Some(file.clone()),
            sources,
        };
        table::check_parents(&config.tables)?;
        Ok(config)
    }

    /// A config that compares two locations, with no agreement and no setting.
    pub fn between(locations: Sides<String>, key: Vec<String>) -> Config {
        Config {
            file: None,
            folder: PathBuf::new(),
            locations: locations.map(Located::nowhere),
            sources: Vec::new(),
            engine: None,
            formats: Sides::default(),
            unchecked: Vec::new(),
            accepted: None,
            ignore: Vec::new(),
            tables: Vec::new(),
            every_source_table: false,
            key,
            types: Vec::new(),
            redact: false,
        }
    }

    /// The config's text, with the passwords in its locations and its comments masked.
    ///
    /// SQL is left as it is, so that no change to it can hide behind a mask.
    pub fn text_without_secrets(&self) -> String {
        let Some(file) = &self.file else {
            return String::new();
        };
        let mut text = String::new();
        for token in toml_parser::Source::new(&file.text).lex() {
            let span = token.span().start()..token.span().end();
            if let Some(masked) = self.masked_location_at(&span) {
                text += &section::quoted(&masked);
            } else if token.kind() == TokenKind::Comment {
                text += &secrets::masked(&file.text[span]);
            } else {
                text += &file.text[span];
            }
        }
        text
    }

    /// Masks the location or `engine` that is written at `span`. Returns `None` if there is none at
    /// `span`, or if it holds no secret.
    fn masked_location_at(&self, span: &Range<usize>) -> Option<String> {
        let sources = self.sources.iter().map(|source| &source.location);
        let mut locations = self.locations.iter().chain(sources).chain(&self.engine);
        let location = locations.find(|location| {
            location
                .place
                .as_ref()
                .is_some_and(|place| place.span == *span)
        })?;
        let masked = secrets::masked_location(location);
        if masked == location.value {
            return None;
        }
        Some(masked)
    }

    /// Whether any column is redacted. If so, text that could quote a cell of any column has to be
    /// kept out of the output.
    pub fn redacts_anything(&self) -> bool {
        let mut columns = self.tables.iter().flat_map(|table| &table.columns);
        self.redact
            || columns.any(|column| column.redact)
            || self.types.iter().any(|(_, column)| column.redact)
    }

    /// The reason that a table is agreed to go unchecked, if it is. `spellings` are the names that
    /// the table goes by, and a pattern may match any of them.
    pub fn why_unchecked(&self, spellings: &[&str]) -> Option<&Located<String>> {
        for unchecked in &self.unchecked {
            for pattern in &unchecked.patterns {
                let pattern = WildMatch::new(pattern);
                if spellings.iter().any(|name| pattern.matches(name)) {
                    return Some(&unchecked.why);
                }
            }
        }
        None
    }
}

/// Reads `source` or `target`, which is the config's own folder by default.
fn read_location(top: &Section, side: Side) -> Result<Located<String>> {
    let location = top.text(side.name())?;
    Ok(location.unwrap_or_else(|| Located::nowhere(".".to_owned())))
}

fn parse_unchecked_tables(section: Section) -> Result<UncheckedTables> {
    let section = section.only(&["tables", "why"])?;
    let patterns = section.required("tables", section.texts("tables")?)?;
    Ok(UncheckedTables {
        patterns: patterns.into_iter().map(|pattern| pattern.value).collect(),
        why: section.why()?,
    })
}

fn read_types(top: &Section) -> Result<Vec<(&'static str, ColumnConfig)>> {
    let mut types = Vec::new();
    for (name, section) in top.sections_by_name("types")? {
        let known = section::choose(&name, "type", &Type::NAMES.map(|name| (name, name)))?;
        types.push((known, ColumnConfig::parse_for_type(name, section)?));
    }
    Ok(types)
}
