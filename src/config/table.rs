//! A table's section of the config, `[tables.NAME]`.

use super::section::{Section, choose, for_each_side, quoted};
use super::sources::read_parts;
use super::{ColumnConfig, FileFormat, NamedSource, SourcePart, Sql};
use crate::base::{Error, Located, Result, Side, Sides};

/// The keys of a table's section, apart from `where` and those of a [`FileFormat`].
const KEYS: [&str; 14] = [
    "split",
    "source",
    "target",
    "source_query",
    "target_query",
    "source_each",
    "target_each",
    "key",
    "ignore",
    "source_unpivot",
    "target_unpivot",
    "allow_differences",
    "agree",
    "columns",
];

const AGREEMENT_KEYS: [&str; 8] = [
    "why",
    "where",
    "follows",
    "by",
    "others",
    "unchecked",
    "query",
    "lossless",
];

/// All that the config says about one table.
#[derive(Clone, Debug)]
pub struct TableConfig {
    pub name: Located<String>,
    /// The table, collection or file on each side, where that is not `name`.
    pub stored: Sides<Option<Located<String>>>,
    /// The tables that make up the source, if `source` is a list.
    pub parts: Vec<SourcePart>,
    /// Whether it shares its source's columns with the other sections that have `split = true`.
    pub split: bool,
    /// A SELECT that the server runs in place of the table.
    pub queries: Sides<Option<Located<String>>>,
    /// For documents, the array whose elements become the rows.
    pub each: Sides<Option<Located<String>>>,
    pub unpivots: Sides<Option<Unpivot>>,
    pub formats: Sides<FileFormat>,
    /// The columns that pair the rows. With `None`, the primary key is used.
    pub key: Option<Vec<Located<String>>>,
    pub agreement: Option<TableAgreement>,
    pub settings: TableSettings,
    pub columns: Vec<ColumnConfig>,
}

/// Turns chosen fields of a document into rows, each with the columns `name` and `value`.
#[derive(Clone, Debug)]
pub struct Unpivot {
    /// The `name` of each row, and the path of its `value`.
    pub fields: Vec<(Located<String>, Located<String>)>,
    /// Whether a null or absent field gives a row too.
    pub nulls: bool,
    /// The keys as they were typed, for reports.
    written: String,
}

/// What the comparison overlooks in a table. Unlike an agreement, it promises nothing.
#[derive(Clone, Debug, Default)]
pub struct TableSettings {
    /// The columns or paths that are left out.
    pub ignore: Vec<Located<String>>,
    /// Each side's `where`.
    pub filters: Sides<Option<Sql>>,
    pub allow_differences: Option<Located<u64>>,
}

impl TableSettings {
    /// The number of rows that may differ while the table still passes.
    pub fn allowed(&self) -> u64 {
        self.allow_differences
            .as_ref()
            .map_or(0, |allowed| allowed.value)
    }
}

/// What the migration promises for a table, where that is less than every row.
#[derive(Clone, Debug)]
pub struct TableAgreement {
    /// The terms as they were typed, without `why`. Their place is that of the whole agreement.
    pub written: Located<String>,
    pub why: String,
    /// The agreement's `where`. Only the rows that it selects are promised.
    pub filter: Option<Sql>,
    pub follows: Option<FollowsConfig>,
    pub others: Option<Others>,
    /// The table is not promised at all.
    pub unchecked: bool,
    /// The table's query is accepted, although no planted error can test it.
    pub query: bool,
    /// The table's `where` is vouched for, where it cannot be proved.
    pub lossless: bool,
}

/// An agreement that a row is promised only if its parent is.
#[derive(Clone, Debug)]
pub struct FollowsConfig {
    /// The name of the parent's section.
    pub parent: Located<String>,
    /// The columns that hold the parent's key. With `None`, a foreign key says which.
    pub by: Option<Vec<Located<String>>>,
}

/// What is agreed of the target's rows that are not promised.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Others {
    /// The target must have no such rows, so each one is an `extra` finding.
    Absent,
    /// The target may have such rows, and they are not compared.
    Unchecked,
}

impl TableConfig {
    /// The config of a table that has no section.
    pub fn named(name: Located<String>, formats: Sides<FileFormat>) -> TableConfig {
        TableConfig {
            name,
            stored: Sides::default(),
            parts: Vec::new(),
            split: false,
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

    /// As [`TableConfig::stored_name`], but a source that is a list has one name for each part.
    pub fn stored_names(&self, side: Side) -> Vec<&str> {
        if side == Side::Target || self.parts.is_empty() {
            return vec![self.stored_name(side)];
        }
        self.parts.iter().map(|part| part.table.as_str()).collect()
    }

    pub fn follows(&self) -> Option<&FollowsConfig> {
        self.agreement.as_ref()?.follows.as_ref()
    }

    /// Whether a `derive` of some column may read the column `name`.
    pub fn may_derive_from(&self, name: &str) -> bool {
        let agreements = self.columns.iter().flat_map(|column| &column.agreement);
        let mut derives = agreements.filter_map(|agreement| agreement.derive());
        derives.any(|derive| crate::base::names::is_mentioned(name, &derive.text))
    }

    /// Writes each key that says how the rows are made as `key = value`.
    pub fn layout_written(&self) -> Vec<String> {
        let mut written = Vec::new();
        if !self.parts.is_empty() {
            let parts: Vec<String> = self.parts.iter().map(SourcePart::written).collect();
            written.push(format!("source = [{}]", parts.join(", ")));
        }
        if self.split {
            written.push("split = true".to_owned());
        }
        for side in Side::BOTH {
            if let Some(array) = &self.each[side] {
                written.push(format!("{side}_each = {}", quoted(array)));
            }
            if let Some(unpivot) = &self.unpivots[side] {
                written.push(format!("{side}_unpivot = {{ {} }}", unpivot.written));
            }
        }
        written
    }

    /// Parses `[tables.NAME]`. `formats` are those of the top level, which the table may override.
    pub(super) fn parse(
        name: Located<String>,
        section: Section,
        formats: &Sides<FileFormat>,
        sources: &[NamedSource],
    ) -> Result<TableConfig> {
        let mut keys = KEYS.map(String::from).to_vec();
        keys.extend(for_each_side("where"));
        keys.extend(FileFormat::keys());
        let section = section.only(&keys)?;
        refuse_name_beside_query(&section)?;
        let columns = section.sections_by_name("columns")?;
        let allow_differences = read_allowance(&section)?;
        let parts = read_parts(&section, &name, sources)?;
        let agreement = section.section("agree")?.map(parse_agreement).transpose()?;
        if let Some(agreement) = &agreement
            && agreement.unchecked
            && !parts.is_empty()
        {
            let cause = "to leave these tables out, list them in the top level's `unchecked`";
            return Err(agreement.written.error(cause));
        }
        Ok(TableConfig {
            name,
            stored: Sides::try_new(|side| match side {
                Side::Source if !parts.is_empty() => Ok(None),
                _ => section.text(side.name()),
            })?,
            parts,
            split: section.is_set("split")?,
            queries: Sides::try_new(|side| section.text(&format!("{side}_query")))?,
            each: Sides::try_new(|side| section.text(&format!("{side}_each")))?,
            unpivots: Sides::try_new(|side| read_unpivot(&section, side))?,
            formats: Sides::try_new(|side| {
                Result::Ok(FileFormat {
                    is_footer_its_own: section.has(&format!("{side}_footer")),
                    ..formats[side].clone().overridden(&section, side)?
                })
            })?,
            key: section.texts("key")?,
            agreement,
            settings: TableSettings {
                ignore: section.texts("ignore")?.unwrap_or_default(),
                filters: Sides::try_new(|side| {
                    Sql::read(&section, &section.key_for(side, "where"))
                })?,
                allow_differences,
            },
            columns: columns
                .into_iter()
                .map(|(name, section)| ColumnConfig::parse(name, section))
                .collect::<Result<_>>()?,
        })
    }
}

/// Refuses a table that has both `source` and `source_query`, or the same two for the target.
fn refuse_name_beside_query(table: &Section) -> Result<()> {
    for side in Side::BOTH {
        if let Some(query) = table.text(&format!("{side}_query"))?
            && table.has(side.name())
        {
            return Err(query.error(format!(
                "`{side}` and `{side}_query` both say what to read: keep one"
            )));
        }
    }
    Ok(())
}

/// Reads `allow_differences`. Zero allows nothing, so it counts as no setting.
fn read_allowance(table: &Section) -> Result<Option<Located<u64>>> {
    match table.number("allow_differences", 0, i64::MAX)? {
        Some(rows) if rows.value > 0 => Ok(Some(rows.with(rows.unsigned_abs()))),
        _ => Ok(None),
    }
}

/// Reads a table's `source_unpivot` or `target_unpivot`.
fn read_unpivot(table: &Section, side: Side) -> Result<Option<Unpivot>> {
    let Some(section) = table.section(&format!("{side}_unpivot"))? else {
        return Ok(None);
    };
    let section = section.only(&["fields", "nulls"])?;
    let fields = section.literals_by_name("fields")?;
    if fields.is_empty() || table.has(&format!("{side}_each")) {
        return Err(section.error(format!(
            "an unpivot needs `fields`, and cannot stand beside `{side}_each`"
        )));
    }
    Ok(Some(Unpivot {
        fields,
        nulls: section.is_set("nulls")?,
        written: section.written(""),
    }))
}

/// Refuses a `follows` that names no section, or one that promises no row.
pub(super) fn check_parents(tables: &[TableConfig]) -> Result<()> {
    for follows in tables.iter().filter_map(TableConfig::follows) {
        let name = &follows.parent;
        let Some(parent) = tables.iter().find(|table| table.name.value == name.value) else {
            let known = tables.iter().map(|table| table.name.as_str());
            let cause = format!("there is no section `{name}` to follow");
            return Err(name.blame(Error::unknown(cause, name, known)));
        };
        if parent.agreement.as_ref().is_some_and(|own| own.unchecked) {
            let cause = format!("{name} is agreed `unchecked`, so it cannot be followed");
            return Err(name.error(cause));
        }
    }
    Ok(())
}

fn read_follows(agreement: &Section) -> Result<Option<FollowsConfig>> {
    let by = agreement.texts("by")?;
    match agreement.text("follows")? {
        Some(parent) => Ok(Some(FollowsConfig { parent, by })),
        None if by.is_some() => Err(agreement.error("`by` needs a `follows` beside it")),
        None => Ok(None),
    }
}

fn parse_agreement(section: Section) -> Result<TableAgreement> {
    let section = section.only(&AGREEMENT_KEYS)?;
    let others = section.text("others")?;
    if let Some(others) = &others
        && !section.has("where")
        && !section.has("follows")
    {
        let cause = "`others` speaks of the rows outside a `where` or `follows`, and this \
                     agreement has neither";
        return Err(others.error(cause));
    }
    let choices = [("absent", Others::Absent), ("unchecked", Others::Unchecked)];
    Ok(TableAgreement {
        written: Located {
            value: section.written("why"),
            place: Some(section.place.clone()),
        },
        why: section.why()?.value,
        filter: Sql::read(&section, "where")?,
        follows: read_follows(&section)?,
        others: others
            .map(|word| choose(&word, "choice", &choices))
            .transpose()?,
        unchecked: section.is_set("unchecked")?,
        query: section.is_set("query")?,
        lossless: section.is_set("lossless")?,
    })
}
