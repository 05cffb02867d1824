//! Reads TOML tables so that every error gives its line and, for a misspelt name, the nearest
//! valid one. Configs and packs are both read this way.

use std::sync::Arc;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::base::{Error, Located, Place, Result, Side, TextFile};

/// Parses a file as TOML, and keeps the position of every key and value.
pub fn parse(file: &Arc<TextFile>) -> Result<Spanned<DeTable<'_>>> {
    DeTable::parse(&file.text).map_err(|cause| {
        let place = Place {
            file: file.clone(),
            span: cause.span().unwrap_or(0..0),
        };
        let error = Error::new(format!("this is not valid TOML: {}", cause.message())).at(&place);
        if cause.message().contains("escape") || cause.message().contains("unicode") {
            error.help("put text with backslashes, such as a Windows path, in 'single quotes'")
        } else {
            error
        }
    })
}

/// Finds the choice that `word` names. `what` is the noun for the error, as in "unknown type".
pub fn choose<T: Clone>(word: &Located<String>, what: &str, choices: &[(&str, T)]) -> Result<T> {
    if let Some((_, choice)) = choices.iter().find(|(name, _)| *name == word.value) {
        return Ok(choice.clone());
    }
    let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
    let cause = format!("unknown {what} `{word}`: use one of {}", names.join(", "));
    Err(word.blame(Error::unknown(cause, word, names)))
}

/// The three forms of a key that can be set for one side: `key`, `source_key` and `target_key`.
pub fn for_each_side(key: &str) -> [String; 3] {
    [
        key.to_owned(),
        format!("source_{key}"),
        format!("target_{key}"),
    ]
}

/// The entries of a table whose keys are names that the user chose, in the order written.
pub type Named<T> = Vec<(Located<String>, T)>;

/// A TOML table, and where it was written.
///
/// The methods that read a key return `None`, or an empty list, if the key is absent. They fail if
/// its value has the wrong type.
#[derive(Clone)]
pub struct Section<'a> {
    table: &'a DeTable<'a>,
    pub place: Place,
}

impl<'a> Section<'a> {
    /// The top level of a parsed file.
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
        for key in self.table.keys() {
            if !known.clone().any(|name| name == key.get_ref()) {
                let error = Error::unknown(format!("unknown key `{key}`"), key.get_ref(), known);
                return Err(error.at(&self.place_of(key)));
            }
        }
        Ok(self)
    }

    fn place_of<T>(&self, spanned: &Spanned<T>) -> Place {
        Place {
            file: self.place.file.clone(),
            span: spanned.span(),
        }
    }

    fn located<T, U>(&self, spanned: &Spanned<T>, value: U) -> Located<U> {
        Located {
            value,
            place: Some(self.place_of(spanned)),
        }
    }

    /// An error that points to the whole section.
    pub fn error(&self, cause: impl Into<String>) -> Error {
        Error::new(cause).at(&self.place)
    }

    pub fn has(&self, key: &str) -> bool {
        self.table.contains_key(key)
    }

    /// Whether `key` holds a table or a list, where it could also hold text.
    pub fn has_sections(&self, key: &str) -> bool {
        let value = self.table.get(key).map(Spanned::get_ref);
        value.is_some_and(|value| value.is_table() || value.is_array())
    }

    /// Unwraps the `value` that was read for `key`, or fails because the key is absent.
    pub fn required<T>(&self, key: &str, value: Option<T>) -> Result<T> {
        value.ok_or_else(|| self.error(format!("`{key}` is required here")))
    }

    /// Converts the value of `key`. If `convert` returns `None`, the error says that the value must
    /// be `expected`, such as "true or false".
    fn convert<T>(
        &self,
        key: &str,
        value: &'a Spanned<DeValue<'a>>,
        expected: &str,
        convert: impl Fn(&'a DeValue<'a>) -> Option<T>,
    ) -> Result<Located<T>> {
        if let Some(converted) = convert(value.get_ref()) {
            return Ok(self.located(value, converted));
        }
        let found = value.get_ref().type_str();
        let cause = format!("`{key}` must be {expected}, but this is a TOML {found}");
        Err(Error::new(cause).at(&self.place_of(value)))
    }

    /// Looks `key` up, and converts its value as [`Section::convert`] does.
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
        self.get(key, "text in quotes", owned_text)
    }

    /// Reads a word that names one of `choices`, as [`choose`] does.
    pub(super) fn choice<T: Clone>(
        &self,
        key: &str,
        what: &str,
        choices: &[(&str, T)],
    ) -> Result<Option<T>> {
        let Some(word) = self.text(key)? else {
            return Ok(None);
        };
        choose(&word, what, choices).map(Some)
    }

    pub fn required_text(&self, key: &str) -> Result<Located<String>> {
        self.required(key, self.text(key)?)
    }

    /// Reads text, or a number, boolean or date as it was typed, so that no digit is lost to a
    /// float.
    pub fn literal(&self, key: &str) -> Result<Option<Located<String>>> {
        self.get(key, "text or a number", literal)
    }

    pub fn flag(&self, key: &str) -> Result<Option<Located<bool>>> {
        self.get(key, "true or false", DeValue::as_bool)
    }

    /// Whether the section has `key = true`.
    pub fn is_set(&self, key: &str) -> Result<bool> {
        Ok(self.flag(key)?.is_some_and(|flag| flag.value))
    }

    /// Reads a whole number from `min` to `max`, inclusive.
    pub fn number(&self, key: &str, min: i64, max: i64) -> Result<Option<Located<i64>>> {
        let Some(number) = self.get(key, "a whole number", DeValue::as_integer)? else {
            return Ok(None);
        };
        match i64::from_str_radix(number.as_str(), number.radix()) {
            Ok(value) if (min..=max).contains(&value) => Ok(Some(number.with(value))),
            _ if max == i64::MAX => Err(number.error(format!("`{key}` must be at least {min}"))),
            _ => Err(number.error(format!("`{key}` must be from {min} to {max}"))),
        }
    }

    /// The items of a list. A single value stands for a list of one.
    fn items(&self, key: &str) -> Option<Vec<&'a Spanned<DeValue<'a>>>> {
        let value = self.table.get(key)?;
        match value.get_ref().as_array() {
            Some(items) => Some(items.iter().collect()),
            None => Some(vec![value]),
        }
    }

    /// Reads a list of texts, or a single text.
    pub fn texts(&self, key: &str) -> Result<Option<Vec<Located<String>>>> {
        let Some(items) = self.items(key) else {
            return Ok(None);
        };
        let mut texts = Vec::new();
        for item in items {
            texts.push(self.convert(key, item, "a list of texts", owned_text)?);
        }
        Ok(Some(texts))
    }

    fn as_section(&self, key: &str, value: &'a Spanned<DeValue<'a>>) -> Result<Section<'a>> {
        let table = self
            .convert(key, value, "a table, such as { … }", DeValue::as_table)?
            .value;
        Ok(Section {
            table,
            place: self.place_of(value),
        })
    }

    pub fn section(&self, key: &str) -> Result<Option<Section<'a>>> {
        self.table
            .get(key)
            .map(|value| self.as_section(key, value))
            .transpose()
    }

    /// Reads a list of tables, or a single table.
    pub fn sections(&self, key: &str) -> Result<Vec<Section<'a>>> {
        self.items(key)
            .unwrap_or_default()
            .into_iter()
            .map(|item| self.as_section(key, item))
            .collect()
    }

    /// Reads `[key.NAME]` for each NAME.
    pub fn sections_by_name(&self, key: &str) -> Result<Vec<(Located<String>, Section<'a>)>> {
        self.by_name(key, |name, value| self.as_section(name, value))
    }

    /// Reads `key = { NAME = literal, … }`.
    pub fn literals_by_name(&self, key: &str) -> Result<Vec<(Located<String>, Located<String>)>> {
        self.by_name(key, |name, value| {
            self.convert(name, value, "text or a number", literal)
        })
    }

    /// Reads `key = { NAME = literal, NAME = { inner = "text" }, … }`. The flag is true for an
    /// entry of the second form.
    pub fn tagged_by_name(&self, key: &str, inner: &str) -> Result<Named<(Located<String>, bool)>> {
        self.by_name(key, |name, value| {
            if value.get_ref().is_table() {
                let tagged = self.as_section(name, value)?.only(&[inner])?;
                Ok((tagged.required_text(inner)?, true))
            } else {
                let text = self.convert(name, value, "text or a number", literal)?;
                Ok((text, false))
            }
        })
    }

    /// Calls `read` with the name and the value of each entry in the table under `key`.
    fn by_name<T>(
        &self,
        key: &str,
        read: impl Fn(&str, &'a Spanned<DeValue<'a>>) -> Result<T>,
    ) -> Result<Vec<(Located<String>, T)>> {
        let Some(section) = self.section(key)? else {
            return Ok(Vec::new());
        };
        let mut entries = Vec::new();
        for (name, value) in section.table {
            let entry = read(name.get_ref(), value)?;
            entries.push((self.located(name, name.to_string()), entry));
        }
        Ok(entries)
    }

    /// The key that applies to `side`: `source_key` or `target_key` if it is written, else `key`.
    pub fn key_for(&self, side: Side, key: &str) -> String {
        let prefixed = format!("{side}_{key}");
        if self.has(&prefixed) {
            prefixed
        } else {
            key.to_owned()
        }
    }

    /// Reads an agreement's `why`, which must be there and must not be blank.
    pub fn why(&self) -> Result<Located<String>> {
        match self.text("why")? {
            Some(why) if !why.trim().is_empty() => Ok(why),
            _ => Err(self
                .error("an agreement needs a `why`")
                .help("add why = \"…\" with the reason, for the approver")),
        }
    }

    /// The section's keys and values as they were typed, such as `scale = 2, trim = true`. The key
    /// `except` is left out.
    pub fn written(&self, except: &str) -> String {
        let mut entries = Vec::new();
        for (key, value) in self.table {
            if key.get_ref() != except {
                let value = self.written_value(value);
                entries.push(format!("{} = {value}", bare(key.get_ref())));
            }
        }
        entries.join(", ")
    }

    /// A value as it was typed, except that a table is always written inline.
    fn written_value(&self, value: &'a Spanned<DeValue<'a>>) -> String {
        if let Some(table) = value.get_ref().as_table() {
            let place = self.place.clone();
            let inner = Section { table, place };
            return format!("{{ {} }}", inner.written(""));
        }
        let typed = self.place.file.text.get(value.span());
        typed.unwrap_or_default().to_owned()
    }
}

fn owned_text(value: &DeValue) -> Option<String> {
    value.as_str().map(str::to_owned)
}

/// The text of a scalar. Returns `None` for a list, a table, or an integer that is not decimal.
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

/// Writes `text` as a TOML string on one line, with control characters and unusual spaces escaped.
pub fn quoted(text: &str) -> String {
    // SQL and patterns are easier to read with their own quotes and backslashes left alone, so
    // they go in single quotes wherever those can hold them.
    let fits_single_quotes = !text.contains('\'') && !text.chars().any(is_invisible);
    if text.contains(['"', '\\']) && fits_single_quotes {
        return format!("'{text}'");
    }
    let escaped: String = text.chars().map(escape).collect();
    format!("\"{escaped}\"")
}

fn is_invisible(c: char) -> bool {
    c.is_control() || (c.is_whitespace() && c != ' ')
}

/// Writes a character as it stands in a TOML string with double quotes.
fn escape(c: char) -> String {
    match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".to_owned(),
        _ if is_invisible(c) => format!("\\u{:04X}", u32::from(c)),
        _ => c.to_string(),
    }
}

/// Writes `name` as a TOML key, which is quoted only if it has to be.
pub fn bare(name: &str) -> String {
    let plain = !name.is_empty()
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'));
    if plain { name.to_owned() } else { quoted(name) }
}

#[cfg(test)]
mod tests {
    use super::{bare, quoted};

    #[test]
    fn single_quotes_are_used_only_where_they_save_an_escape() {
        assert_eq!(quoted("plain"), r#""plain""#);
        assert_eq!(quoted(r"C:\data"), r"'C:\data'");
        assert_eq!(quoted(r"it's C:\data"), r#""it's C:\\data""#);
    }

    #[test]
    fn invisible_characters_are_escaped() {
        assert_eq!(quoted("a\n\u{a0}b"), r#""a\n\u00A0b""#);
    }

    #[test]
    fn a_key_is_quoted_only_if_it_has_to_be() {
        assert_eq!(bare("order_id"), "order_id");
        assert_eq!(bare("address.city"), r#""address.city""#);
        assert_eq!(bare(""), r#""""#);
    }
}
