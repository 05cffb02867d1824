//! Several sources for one target: `[sources]`, and the list that a table's `source` may then be.

use super::section::{Section, bare, quoted};
use crate::base::{Error, Located, Result};

/// One entry of `[sources]`.
#[derive(Clone, Debug)]
pub struct NamedSource {
    pub name: Located<String>,
    /// As written, like [`super::Config::locations`].
    pub location: Located<String>,
}

/// One of the tables whose rows together are a section's source.
#[derive(Clone, Debug)]
pub struct SourcePart {
    /// The name of an entry of `[sources]`.
    pub from: Located<String>,
    pub table: Located<String>,
    /// The columns that are added to its rows.
    pub set: Vec<Constant>,
}

/// A column that has one value in every row of a part, such as `region = "eu"`.
#[derive(Clone, Debug)]
pub struct Constant {
    pub column: Located<String>,
    pub text: String,
    /// Whether it was written as text, and not as a number or boolean.
    pub is_quoted: bool,
}

impl SourcePart {
    /// The part as an inline table, for reports.
    pub fn written(&self) -> String {
        let mut keys = format!(
            "from = {}, table = {}",
            quoted(&self.from),
            quoted(&self.table)
        );
        if !self.set.is_empty() {
            let constants: Vec<String> = self.set.iter().map(Constant::written).collect();
            keys += &format!(", set = {{ {} }}", constants.join(", "));
        }
        format!("{{ {keys} }}")
    }
}

impl Constant {
    fn written(&self) -> String {
        let column = bare(&self.column);
        if self.is_quoted {
            format!("{column} = {}", quoted(&self.text))
        } else {
            format!("{column} = {}", self.text)
        }
    }
}

/// Reads `[sources]`, which stands in place of `source`.
pub(super) fn read_sources(top: &Section) -> Result<Vec<NamedSource>> {
    let Some(section) = top.section("sources")? else {
        return Ok(Vec::new());
    };
    if let Some(source) = top.text("source")? {
        return Err(source.error("`source` and `[sources]` both say what to read: keep one"));
    }
    let mut sources = Vec::new();
    for (name, location) in top.literals_by_name("sources")? {
        // A colon parts a source's name from that of its table.
        if bare(&name) != name.value {
            return Err(name.error("a source's name may have only letters, digits, `_` and `-`"));
        }
        sources.push(NamedSource { name, location });
    }
    if sources.is_empty() {
        return Err(section.error("`[sources]` names no source"));
    }
    Ok(sources)
}

/// Reads the `source` of the table `name`, unless that is absent or just a name.
pub(super) fn read_parts(
    table: &Section,
    name: &Located<String>,
    sources: &[NamedSource],
) -> Result<Vec<SourcePart>> {
    if !table.has_sections("source") {
        return Ok(Vec::new());
    }
    let mut parts = Vec::new();
    for section in table.sections("source")? {
        let section = section.only(&["from", "table", "set"])?;
        let from = section.required_text("from")?;
        let known = sources.iter().map(|source| source.name.as_str());
        if !known.clone().any(|known| known == from.value) {
            let cause = format!("`[sources]` has no `{from}`");
            return Err(from.blame(Error::unknown(cause, &from, known)));
        }
        parts.push(SourcePart {
            from,
            table: section.text("table")?.unwrap_or_else(|| name.clone()),
            set: read_constants(&section)?,
        });
    }
    if parts.is_empty() {
        return Err(name.error("this table's `source` lists nothing"));
    }
    Ok(parts)
}

fn read_constants(part: &Section) -> Result<Vec<Constant>> {
    let Some(section) = part.section("set")? else {
        return Ok(Vec::new());
    };
    let mut constants = Vec::new();
    for (column, text) in part.literals_by_name("set")? {
        constants.push(Constant {
            is_quoted: section.text(&column).is_ok(),
            column,
            text: text.value,
        });
    }
    Ok(constants)
}
