//! The keys that say how a text file is written, such as `delimiter` and `encoding`, and which
//! version of a lake table is read.
//!
//! They may stand at the top level of the config or in a table, whose keys take precedence.

use encoding_rs::Encoding;

use super::section::{Section, for_each_side, quoted};
use crate::base::{Located, Result, Side};

/// How one side's text files are written.
///
/// Where a field is `None`, the reader takes what is usual or what it can recognise.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FileFormat {
    pub encoding: Option<&'static Encoding>,
    pub delimiter: Option<u8>,
    /// The unquoted cells that mean NULL.
    pub null: Option<Vec<String>>,
    /// The column names of a file that has no header.
    pub header: Option<Vec<String>>,
    /// The number of lines above the header.
    pub skip: Option<u64>,
    /// The number of lines below the rows.
    pub footer: Option<u64>,
    /// Whether `footer` was set for just this table and side, and not for many at once.
    pub is_footer_its_own: bool,
    /// Whether a row of dashes under the header is skipped or kept. With `None` it is an error.
    pub skips_underline: Option<bool>,
    pub no_quotes: bool,
    pub backslash_escapes: bool,
    /// Whether a row that repeats the header is skipped or kept. With `None` it is an error.
    pub skips_repeated_header: Option<bool>,
    /// The version of a Delta table, or the id of an Iceberg table's snapshot. `None` is the latest.
    pub version: Option<i64>,
}

impl FileFormat {
    /// Every key of a format, with its `source_` and `target_` forms.
    pub(super) fn keys() -> impl Iterator<Item = String> {
        [
            "encoding",
            "delimiter",
            "null",
            "header",
            "skip",
            "footer",
            "underline",
            "quote",
            "escape",
            "repeated_header",
        ]
        .into_iter()
        .flat_map(for_each_side)
        // Two tables have no versions in common, so no key serves both sides.
        .chain(Side::BOTH.map(version_key))
    }

    /// Writes each key that is set as `key = value`.
    pub fn written(&self) -> Vec<String> {
        let mut lines = Vec::new();
        let mut add = |key: &str, value: String| lines.push(format!("{key} = {value}"));
        if let Some(encoding) = self.encoding {
            add("encoding", quoted(encoding.name()));
        }
        if let Some(delimiter) = self.delimiter {
            add("delimiter", quoted(&char::from(delimiter).to_string()));
        }
        if let Some(null) = &self.null {
            add("null", toml_list(null));
        }
        if let Some(header) = &self.header {
            add("header", toml_list(header));
        }
        if let Some(skip) = self.skip {
            add("skip", skip.to_string());
        }
        if let Some(footer) = self.footer {
            add("footer", footer.to_string());
        }
        if self.no_quotes {
            add("quote", quoted("none"));
        }
        if self.backslash_escapes {
            add("escape", quoted("backslash"));
        }
        for (key, skips) in [
            ("repeated_header", self.skips_repeated_header),
            ("underline", self.skips_underline),
        ] {
            if let Some(skips) = skips {
                add(key, quoted(if skips { "skip" } else { "keep" }));
            }
        }
        lines
    }

    /// Replaces each field that `section` sets for `side`, and keeps the others.
    pub(super) fn overridden(mut self, section: &Section, side: Side) -> Result<FileFormat> {
        let key = |key: &str| section.key_for(side, key);
        if let Some(label) = section.text(&key("encoding"))? {
            self.encoding = Some(parse_encoding(&label)?);
        }
        if let Some(delimiter) = section.text(&key("delimiter"))? {
            self.delimiter = Some(parse_delimiter(&delimiter)?);
        }
        let quotes = [("double", false), ("none", true)];
        if let Some(no_quotes) = section.choice(&key("quote"), "quote", &quotes)? {
            self.no_quotes = no_quotes;
        }
        let escapes = [("none", false), ("backslash", true)];
        if let Some(backslash) = section.choice(&key("escape"), "escape", &escapes)? {
            self.backslash_escapes = backslash;
        }
        let actions = [("skip", true), ("keep", false)];
        if let Some(skips) = section.choice(&key("repeated_header"), "repeated_header", &actions)? {
            self.skips_repeated_header = Some(skips);
        }
        if let Some(skips) = section.choice(&key("underline"), "underline", &actions)? {
            self.skips_underline = Some(skips);
        }
        if let Some(lines) = section.number(&key("footer"), 0, 100)? {
            self.footer = Some(lines.unsigned_abs());
        }
        if let Some(cells) = section.texts(&key("null"))? {
            self.null = Some(cells.into_iter().map(|cell| cell.value).collect());
        }
        if let Some(names) = section.texts(&key("header"))? {
            self.header = Some(names.into_iter().map(|name| name.value).collect());
        }
        if let Some(lines) = section.number(&key("skip"), 0, 1000)? {
            self.skip = Some(lines.unsigned_abs());
        }
        if let Some(version) = section.number(&version_key(side), i64::MIN, i64::MAX)? {
            self.version = Some(version.value);
        }
        Ok(self)
    }
}

fn version_key(side: Side) -> String {
    format!("{side}_version")
}

fn parse_encoding(label: &Located<String>) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        label
            .error(format!("unknown encoding `{label}`"))
            .help("try \"windows-1252\" or \"utf-16le\"")
    })
}

fn parse_delimiter(text: &Located<String>) -> Result<u8> {
    match text.as_bytes() {
        [byte] if !matches!(byte, b'"' | b'\n' | b'\r') => Ok(*byte),
        _ => Err(text.error("a delimiter is one ASCII character, such as \";\" or \"\\t\"")),
    }
}

fn toml_list(texts: &[String]) -> String {
    let items: Vec<String> = texts.iter().map(|text| quoted(text)).collect();
    format!("[{}]", items.join(", "))
}

#[cfg(test)]
mod tests {
    use super::FileFormat;

    #[test]
    fn only_the_keys_that_are_set_are_written() {
        let format = FileFormat {
            delimiter: Some(b';'),
            null: Some(vec!["\\N".to_owned(), "NULL".to_owned()]),
            no_quotes: true,
            ..FileFormat::default()
        };
        let expected = [
            r#"delimiter = ";""#,
            r#"null = ['\N', "NULL"]"#,
            r#"quote = "none""#,
        ];
        assert_eq!(format.written(), expected);
    }
}
