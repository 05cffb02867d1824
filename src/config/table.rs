//! A table's section of the config, `[tables.NAME]`.

use super::section::{Section, choose, for_each_side, quoted};
use super::{ColumnConfig, FileFormat, Sql};
use crate::base::{Located, Result, Side, Sides};

/// The keys of a table's section, apart from `where` and those of a [`FileFormat`].
const KEYS: [&str; 13] = [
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

/// All that the config says about one table.
#[derive(Clone, Debug)]
pub struct TableConfig {
    pub name: Located<String>,
    /// The table, collection or file on each side, where that is not `name`.
    pub stored: Sides<Option<Located<String>>>,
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
    pub others: Option<Others>,
    /// The table is not promised at all.
    pub unchecked: bool,
    /// The table's query is accepted, although no planted error can test it.
    pub query: bool,
    /// The table's `where` is vouched for, where it cannot be proved.
    pub lossless: bool,
}

/// What is agreed of the target's rows that are outside the promised `where`.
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

    /// Writes each key that turns documents into rows as `key = value`.
    pub fn layout_written(&self) -> Vec<String> {
        let mut written = Vec::new();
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
    ) -> Result<TableConfig> {
        let mut keys = KEYS.map(String::from).to_vec();
        keys.extend(for_each_side("where"));
        keys.extend(FileFormat::keys());
        let section = section.only(&keys)?;
        refuse_name_beside_query(&section)?;
        let columns = section.sections_by_name("columns")?;
        let allow_differences = read_allowance(&section)?;
        Ok(TableConfig {
            name,
            stored: Sides::try_new(|side| section.text(side.name()))?,
            queries: Sides::try_new(|side| section.text(&format!("{side}_query")))?,
            each: Sides::try_new(|side| section.text(&format!("{side}_each")))?,
            unpivots: Sides::try_new(|side| read_unpivot(&section, side))?,
            formats: Sides::try_new(|side| formats[side].clone().overridden(&section, side))?,
            key: section.texts("key")?,
            agreement: section.section("agree")?.map(parse_agreement).transpose()?,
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

fn parse_agreement(section: Section) -> Result<TableAgreement> {
    let section = section.only(&["why", "where", "others", "unchecked", "query", "lossless"])?;
    let others = section.text("others")?;
    if let Some(others) = &others
        && !section.has("where")
    {
        let cause = "`others` speaks of the rows outside a `where`, and this agreement has none";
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
        others: others
            .map(|word| choose(&word, "choice", &choices))
            .transpose()?,
        unchecked: section.is_set("unchecked")?,
        query: section.is_set("query")?,
        lossless: section.is_set("lossless")?,
    })
}
