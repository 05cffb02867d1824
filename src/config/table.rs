//! `[tables.NAME]`.

use encoding_rs::Encoding;

use super::section::{Section, choose, for_each_side, quoted};
use super::{ColumnConfig, Sql};
use crate::base::{Located, Result, Side, Sides};

#[derive(Clone, Debug)]
pub struct TableConfig {
    pub name: Located<String>,
    /// The table, collection or file, where it is not `name`.
    pub stored: Sides<Option<Located<String>>>,
    pub queries: Sides<Option<Located<String>>>,
    pub each: Sides<Option<Located<String>>>,
    pub unpivots: Sides<Option<Unpivot>>,
    pub formats: Sides<FileFormat>,
    /// `None` asks for the primary key.
    pub key: Option<Vec<Located<String>>>,
    pub agreement: Option<TableAgreement>,
    pub settings: TableSettings,
    pub columns: Vec<ColumnConfig>,
}

/// Makes a row of `name` and `value` for each of some fields of a document.
#[derive(Clone, Debug)]
pub struct Unpivot {
    /// Each name, and the path of its value.
    pub fields: Vec<(Located<String>, Located<String>)>,
    /// A null or absent field gives a row too.
    pub nulls: bool,
    written: String,
}

#[derive(Clone, Debug, Default)]
pub struct TableSettings {
    pub ignore: Vec<Located<String>>,
    pub filters: Sides<Option<Sql>>,
    pub allow_differences: Option<Located<u64>>,
}

impl TableSettings {
    pub fn allowed(&self) -> u64 {
        self.allow_differences
            .as_ref()
            .map_or(0, |allowed| allowed.value)
    }
}

#[derive(Clone, Debug)]
pub struct TableAgreement {
    pub written: Located<String>,
    pub why: String,
    pub filter: Option<Sql>,
    pub others: Option<Others>,
    pub unchecked: bool,
    pub query: bool,
    /// The table's `where` is vouched for, where it cannot be proved.
    pub lossless: bool,
}

/// What is agreed of the target's rows that are outside the promised `where`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Others {
    /// There are to be none, so each is `extra`.
    Absent,
    Unchecked,
}

impl TableConfig {
    pub fn named(name: Located<String>, formats: Sides<FileFormat>) -> TableConfig {
        TableConfig {
            name,
            stored: Sides::default(),
            queries: Sides::default(),
            each: Sides::default(),
            unpivots: Sides::default(),
            formats,
            key: None,
            agreement: None,
            settings: TableSettings::default(),
            columns: Vec::new(),
        }
    }

    pub fn stored_name(&self, side: Side) -> &Located<String> {
        self.stored[side].as_ref().unwrap_or(&self.name)
    }

    /// The keys that make rows of documents, as `key = value`.
    pub fn layout_written(&self) -> Vec<String> {
        let mut written = Vec::new();
        for side in Side::BOTH {
            written.extend(
                self.each[side]
                    .iter()
                    .map(|each| format!("{side}_each = {}", quoted(each))),
            );
            written.extend(
                self.unpivots[side]
                    .iter()
                    .map(|unpivot| format!("{side}_unpivot = {{ {} }}", unpivot.written)),
            );
        }
        written
    }

    pub(super) fn parse(
        name: Located<String>,
        section: Section,
        formats: &Sides<FileFormat>,
    ) -> Result<TableConfig> {
        #[rustfmt::skip]
        let mut keys = [
            "source", "target", "source_query", "target_query", "source_each", "target_each", "key", "ignore",
            "source_unpivot", "target_unpivot", "allow_differences", "agree", "columns",
        ].map(String::from).to_vec();
        keys.extend(for_each_side("where").into_iter().chain(FileFormat::keys()));
        let section = section.only(&keys)?;
        for side in Side::BOTH {
            if let Some(query) = section
                .text(&format!("{side}_query"))?
                .filter(|_| section.has(side.name()))
            {
                return Err(query.error(format!(
                    "`{side}` and `{side}_query` both say what to read: keep one"
                )));
            }
        }
        let columns = section.sections_by_name("columns")?.into_iter();
        let allowed = section
            .number("allow_differences", 0, i64::MAX)?
            .filter(|allowed| allowed.value > 0);
        Ok(TableConfig {
            name,
            stored: Sides::try_new(|side| section.text(side.name()))?,
            queries: Sides::try_new(|side| section.text(&format!("{side}_query")))?,
            each: Sides::try_new(|side| section.text(&format!("{side}_each")))?,
            unpivots: Sides::try_new(|side| unpivot(&section, side))?,
            formats: Sides::try_new(|side| formats[side].clone().overridden(&section, side))?,
            key: section.texts("key")?,
            agreement: section.section("agree")?.map(agreement).transpose()?,
            settings: TableSettings {
                ignore: section.texts("ignore")?.unwrap_or_default(),
                filters: Sides::try_new(|side| {
                    Sql::read(&section, &section.key_for(side, "where"))
                })?,
                allow_differences: allowed.map(|allowed| allowed.with(allowed.unsigned_abs())),
            },
            columns: columns
                .map(|(name, section)| ColumnConfig::parse(name, section))
                .collect::<Result<_>>()?,
        })
    }
}

fn unpivot(table: &Section, side: Side) -> Result<Option<Unpivot>> {
    let Some(section) = table.section(&format!("{side}_unpivot"))? else {
        return Ok(None);
    };
    let section = section.only(&["fields", "nulls"])?;
    match section.literals_by_name("fields")? {
        fields if fields.is_empty() || table.has(&format!("{side}_each")) => Err(section.error(
            format!("an unpivot needs `fields`, and cannot stand beside `{side}_each`"),
        )),
        fields => Ok(Some(Unpivot {
            fields,
            nulls: section.is_set("nulls")?,
            written: section.written(""),
        })),
    }
}

fn agreement(section: Section) -> Result<TableAgreement> {
    let section = section.only(&["why", "where", "others", "unchecked", "query", "lossless"])?;
    let others = section.text("others")?;
    if let Some(others) = others.as_ref().filter(|_| !section.has("where")) {
        return Err(others
            .error("`others` speaks of the rows outside a `where`, and this agreement has none"));
    }
    let choices = [("absent", Others::Absent), ("unchecked", Others::Unchecked)];
    Ok(TableAgreement {
        written: Located {
            value: section.written("why"),
            place: Some(section.place.clone()),
        },
        why: section.why()?.value,
        filter: Sql::read(&section, "where")?,
        others: others
            .map(|word| choose(&word, "choice", &choices))
            .transpose()?,
        unchecked: section.is_set("unchecked")?,
        query: section.is_set("query")?,
        lossless: section.is_set("lossless")?,
    })
}

/// How one side's text files are written. `None` asks for what is usual or can be recognised.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FileFormat {
    pub encoding: Option<&'static Encoding>,
    pub delimiter: Option<u8>,
    /// Unquoted cells that mean NULL.
    pub null: Option<Vec<String>>,
    /// The columns of a file that has no header.
    pub header: Option<Vec<String>>,
    /// Lines above the header.
    pub skip: Option<u64>,
    pub no_quotes: bool,
    pub backslash_escapes: bool,
    /// Whether a row that repeats the header is skipped or kept. With `None` it is an error.
    pub skips_repeated_header: Option<bool>,
}

impl FileFormat {
    pub(super) fn keys() -> impl Iterator<Item = String> {
        [
            "encoding",
            "delimiter",
            "null",
            "header",
            "skip",
            "quote",
            "escape",
            "repeated_header",
        ]
        .into_iter()
        .flat_map(for_each_side)
    }

    /// Each key that is set, as `key = value`.
    pub fn written(&self) -> Vec<String> {
        let list = |texts: &Vec<String>| {
            format!(
                "[{}]",
                texts
                    .iter()
                    .map(|text| quoted(text))
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        };
        let values = [
            (
                "encoding",
                self.encoding.map(|encoding| quoted(encoding.name())),
            ),
            (
                "delimiter",
                self.delimiter
                    .map(|delimiter| quoted(&char::from(delimiter).to_string())),
            ),
            ("null", self.null.as_ref().map(list)),
            ("header", self.header.as_ref().map(list)),
            ("skip", self.skip.map(|lines| lines.to_string())),
            ("quote", self.no_quotes.then(|| quoted("none"))),
            (
                "escape",
                self.backslash_escapes.then(|| quoted("backslash")),
            ),
            (
                "repeated_header",
                self.skips_repeated_header
                    .map(|skips| quoted(if skips { "skip" } else { "keep" })),
            ),
        ];
        values
            .into_iter()
            .filter_map(|(key, value)| Some(format!("{key} = {}", value?)))
            .collect()
    }

    pub(super) fn overridden(mut self, section: &Section, side: Side) -> Result<FileFormat> {
        let key = |key: &str| section.key_for(side, key);
        let texts =
            |texts: Vec<Located<String>>| texts.into_iter().map(|text| text.value).collect();
        if let Some(label) = section.text(&key("encoding"))? {
            let unknown = || {
                label
                    .error(format!("unknown encoding `{label}`"))
                    .help("try \"windows-1252\" or \"utf-16le\"")
            };
            self.encoding =
                Some(Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(unknown)?);
        }
        if let Some(delimiter) = section.text(&key("delimiter"))? {
            self.delimiter = Some(match delimiter.as_bytes() {
                [byte] if !matches!(byte, b'"' | b'\n' | b'\r') => *byte,
                _ => {
                    return Err(delimiter
                        .error("a delimiter is one ASCII character, such as \";\" or \"\\t\""));
                }
            });
        }
        if let Some(quote) = section.text(&key("quote"))? {
            self.no_quotes = choose(&quote, "quote", &[("double", false), ("none", true)])?;
        }
        if let Some(escape) = section.text(&key("escape"))? {
            self.backslash_escapes =
                choose(&escape, "escape", &[("none", false), ("backslash", true)])?;
        }
        if let Some(choice) = section.text(&key("repeated_header"))? {
            self.skips_repeated_header = Some(choose(
                &choice,
                "repeated_header",
                &[("skip", true), ("keep", false)],
            )?);
        }
        self.null = section.texts(&key("null"))?.map(texts).or(self.null);
        self.header = section.texts(&key("header"))?.map(texts).or(self.header);
        self.skip = section
            .number(&key("skip"), 0, 1000)?
            .map(|lines| lines.unsigned_abs())
            .or(self.skip);
        Ok(self)
    }
}
