//! Reading TOML tables so that every mistake has a line and a nearest valid name.

use std::sync::Arc;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::base::{Error, Located, Place, Result, Side, TextFile};

pub fn parse(file: &Arc<TextFile>) -> Result<Spanned<DeTable<'_>>> {
    DeTable::parse(&file.text).map_err(|cause| {
        let place = Place {
            file: file.clone(),
            span: cause.span().unwrap_or(0..0),
        };
        let error = Error::new(format!("this is not valid TOML: {}", cause.message())).at(&place);
        match cause.message().contains("escape") || cause.message().contains("unicode") {
            true => {
                error.help("put text with backslashes, such as a Windows path, in 'single quotes'")
            }
            false => error,
        }
    })
}

/// The choice that `word` names.
pub fn choose<T: Clone>(word: &Located<String>, what: &str, choices: &[(&str, T)]) -> Result<T> {
    choices
        .iter()
        .find(|(name, _)| *name == word.value)
        .map(|(_, choice)| choice.clone())
        .ok_or_else(|| {
            let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
            let cause = format!("unknown {what} `{word}`: use one of {}", names.join(", "));
            word.blame(Error::unknown(cause, word, names))
        })
}

/// `key`, `source_key` and `target_key`.
pub fn for_each_side(key: &str) -> [String; 3] {
    [
        key.to_owned(),
        format!("source_{key}"),
        format!("target_{key}"),
    ]
}

pub type Named<T> = Vec<(Located<String>, T)>;

#[derive(Clone)]
pub struct Section<'a> {
    table: &'a DeTable<'a>,
    pub place: Place,
}

impl<'a> Section<'a> {
    pub fn top(file: &Arc<TextFile>, document: &'a Spanned<DeTable<'a>>) -> Self {
        Section {
            table: document.get_ref(),
            place: Place {
                file: file.clone(),
                span: 0..0,
            },
        }
    }

    /// Refuses any key but `keys`.
    pub fn only(self, keys: &[impl AsRef<str>]) -> Result<Self> {
        let known = keys.iter().map(AsRef::as_ref);
        match self
            .table
            .keys()
            .find(|key| !known.clone().any(|each| each == key.get_ref()))
        {
            Some(key) => Err(
                Error::unknown(format!("unknown key `{key}`"), key.get_ref(), known)
                    .at(&self.at(key)),
            ),
            None => Ok(self),
        }
    }

    fn at<T>(&self, spanned: &Spanned<T>) -> Place {
        Place {
            file: self.place.file.clone(),
            span: spanned.span(),
        }
    }

    fn located<T, U>(&self, spanned: &Spanned<T>, value: U) -> Located<U> {
        Located {
            value,
            place: Some(self.at(spanned)),
        }
    }

    pub fn error(&self, cause: impl Into<String>) -> Error {
        Error::new(cause).at(&self.place)
    }

    pub fn has(&self, key: &str) -> bool {
        self.table.contains_key(key)
    }

    pub fn required<T>(&self, key: &str, value: Option<T>) -> Result<T> {
        value.ok_or_else(|| self.error(format!("`{key}` is required here")))
    }

    fn convert<T>(
        &self,
        key: &str,
        value: &'a Spanned<DeValue<'a>>,
        expected: &str,
        convert: impl Fn(&'a DeValue<'a>) -> Option<T>,
    ) -> Result<Located<T>> {
        let found = value.get_ref().type_str();
        let wrong = || {
            Error::new(format!(
                "`{key}` must be {expected}, but this is a TOML {found}"
            ))
            .at(&self.at(value))
        };
        convert(value.get_ref())
            .map(|converted| self.located(value, converted))
            .ok_or_else(wrong)
    }

    fn get<T>(
        &self,
        key: &str,
        expected: &str,
        convert: impl Fn(&'a DeValue<'a>) -> Option<T>,
    ) -> Result<Option<Located<T>>> {
        self.table
            .get(key)
            .map(|value| self.convert(key, value, expected, convert))
            .transpose()
    }

    pub fn text(&self, key: &str) -> Result<Option<Located<String>>> {
        self.get(key, "text in quotes", |value| {
            value.as_str().map(str::to_owned)
        })
    }

    pub fn required_text(&self, key: &str) -> Result<Located<String>> {
        self.required(key, self.text(key)?)
    }

    /// Text, or a number, boolean or date as it was typed, so that no digit is lost to a float.
    pub fn literal(&self, key: &str) -> Result<Option<Located<String>>> {
        self.get(key, "text or a number", literal)
    }

    pub fn flag(&self, key: &str) -> Result<Option<Located<bool>>> {
        self.get(key, "true or false", DeValue::as_bool)
    }

    pub fn is_set(&self, key: &str) -> Result<bool> {
        Ok(self.flag(key)?.is_some_and(|flag| flag.value))
    }

    pub fn number(&self, key: &str, least: i64, most: i64) -> Result<Option<Located<i64>>> {
        let Some(number) = self.get(key, "a whole number", DeValue::as_integer)? else {
            return Ok(None);
        };
        match i64::from_str_radix(number.as_str(), number.radix()) {
            Ok(value) if (least..=most).contains(&value) => Ok(Some(number.with(value))),
            _ if most == i64::MAX => Err(number.error(format!("`{key}` must be at least {least}"))),
            _ => Err(number.error(format!("`{key}` must be from {least} to {most}"))),
        }
    }

    /// A list, or one item standing for a list of it.
    fn items(&self, key: &str) -> Option<Vec<&'a Spanned<DeValue<'a>>>> {
        let value = self.table.get(key)?;
        Some(
            value
                .get_ref()
                .as_array()
                .map_or_else(|| vec![value], |items| items.iter().collect()),
        )
    }

    pub fn texts(&self, key: &str) -> Result<Option<Vec<Located<String>>>> {
        let text = |item| {
            self.convert(key, item, "a list of texts", |value| {
                value.as_str().map(str::to_owned)
            })
        };
        self.items(key)
            .map(|items| items.into_iter().map(text).collect())
            .transpose()
    }

    fn as_section(&self, key: &str, value: &'a Spanned<DeValue<'a>>) -> Result<Section<'a>> {
        let table = self
            .convert(key, value, "a table, such as { … }", DeValue::as_table)?
            .value;
        Ok(Section {
            table,
            place: self.at(value),
        })
    }

    pub fn section(&self, key: &str) -> Result<Option<Section<'a>>> {
        self.table
            .get(key)
            .map(|value| self.as_section(key, value))
            .transpose()
    }

    pub fn sections(&self, key: &str) -> Result<Vec<Section<'a>>> {
        self.items(key)
            .unwrap_or_default()
            .into_iter()
            .map(|item| self.as_section(key, item))
            .collect()
    }

    /// `[key.NAME]` for each NAME.
    pub fn sections_by_name(&self, key: &str) -> Result<Vec<(Located<String>, Section<'a>)>> {
        self.by_name(key, |name, value| self.as_section(name, value))
    }

    /// `key = { NAME = literal, … }`
    pub fn literals_by_name(&self, key: &str) -> Result<Vec<(Located<String>, Located<String>)>> {
        self.by_name(key, |name, value| {
            self.convert(name, value, "text or a number", literal)
        })
    }

    /// `key = { NAME = literal or { inner = literal }, … }`. The flag is true for the second form.
    pub fn tagged_by_name(&self, key: &str, inner: &str) -> Result<Named<(Located<String>, bool)>> {
        self.by_name(key, |name, value| match value.get_ref().is_table() {
            true => Ok((
                self.as_section(name, value)?
                    .only(&[inner])?
                    .required_text(inner)?,
                true,
            )),
            false => Ok((
                self.convert(name, value, "text or a number", literal)?,
                false,
            )),
        })
    }

    fn by_name<T>(
        &self,
        key: &str,
        read: impl Fn(&str, &'a Spanned<DeValue<'a>>) -> Result<T>,
    ) -> Result<Vec<(Located<String>, T)>> {
        let entries = self
            .section(key)?
            .into_iter()
            .flat_map(|section| section.table);
        entries
            .map(|(name, value)| {
                Ok((
                    self.located(name, name.to_string()),
                    read(name.get_ref(), value)?,
                ))
            })
            .collect()
    }

    /// `source_key` or `target_key` where it is written, else `key`.
    pub fn key_for(&self, side: Side, key: &str) -> String {
        Some(format!("{side}_{key}"))
            .filter(|own| self.has(own))
            .unwrap_or_else(|| key.to_owned())
    }

    pub fn why(&self) -> Result<Located<String>> {
        let missing = || {
            self.error("an agreement needs a `why`")
                .help("add why = \"…\" with the reason, for the approver")
        };
        self.text("why")?
            .filter(|why| !why.trim().is_empty())
            .ok_or_else(missing)
    }

    /// The section's keys and values as they were typed, but for `except`.
    pub fn written(&self, except: &str) -> String {
        let text = |value: &Spanned<DeValue>| match value.get_ref().as_table() {
            Some(table) => format!(
                "{{ {} }}",
                Section {
                    table,
                    place: self.place.clone()
                }
                .written("")
            ),
            None => self
                .place
                .file
                .text
                .get(value.span())
                .unwrap_or_default()
                .to_owned(),
        };
        let entries = self.table.iter().filter(|(key, _)| key.get_ref() != except);
        entries
            .map(|(key, value)| format!("{} = {}", bare(key.get_ref()), text(value)))
            .collect::<Vec<_>>()
            .join(", ")
    }
}

fn literal(value: &DeValue) -> Option<String> {
    match value {
        DeValue::String(text) => Some(text.to_string()),
        DeValue::Integer(integer) if integer.radix() == 10 => Some(integer.as_str().to_owned()),
        DeValue::Float(float) => Some(float.as_str().to_owned()),
        DeValue::Boolean(boolean) => Some(boolean.to_string()),
        DeValue::Datetime(moment) => Some(moment.to_string()),
        _ => None,
    }
}

/// A TOML string on one line, in which what cannot be seen is escaped.
pub fn quoted(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".to_owned(),
        _ if c.is_control() || c.is_whitespace() && c != ' ' => format!("\\u{:04X}", u32::from(c)),
        _ => c.to_string(),
    };
    // SQL and patterns are easier to read with their own quotes and backslashes left alone.
    let is_literal = text.contains(['"', '\\'])
        && text
            .chars()
            .all(|c| c != '\'' && !c.is_control() && (c == ' ' || !c.is_whitespace()));
    if is_literal {
        format!("'{text}'")
    } else {
        format!("\"{}\"", text.chars().map(escape).collect::<String>())
    }
}

/// A TOML key.
pub fn bare(name: &str) -> String {
    let plain = !name.is_empty()
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'));
    if plain { name.to_owned() } else { quoted(name) }
}
