//! A column's section of the config: `[tables.NAME.columns.NAME]`, or `[types.NAME]` for every
//! column of a type.

use chrono_tz::{TZ_VARIANTS, Tz};

use super::agreement::read_distance;
use super::section::{Section, choose, for_each_side};
use super::{Agreement, Sql};
use crate::base::{Error, Located, Result, Side, Sides};
use crate::value::{Distance, Type};

/// All that the config says about one column, or about every column of one type.
#[derive(Clone, Debug)]
pub struct ColumnConfig {
    pub name: Located<String>,
    /// The column's name or path on each side, where that is not `name`.
    pub stored: Sides<Option<Located<String>>>,
    /// The `type` key, which says how text is read.
    pub declared: Option<Located<Type>>,
    /// How each side spells that type, such as `%d/%m/%Y`.
    pub formats: Sides<Option<Located<String>>>,
    /// The start of the hundred years that a format's `%y` counts in.
    pub first_year: Option<i32>,
    /// The `zone` key alone: the time zone of timestamps that have none.
    pub zone: Option<Tz>,
    /// Each side's time zone, from `source_zone` or `target_zone`, or else from `zone`.
    pub zones: Sides<Option<Tz>>,
    pub agreement: Option<Agreement>,
    pub settings: ColumnSettings,
    /// The steps of each side's lookup. Each after the first looks up what the one before took.
    pub lookups: Sides<Vec<Lookup>>,
    pub references: Option<Reference>,
    /// Whether the column's values are kept out of every output.
    pub redact: bool,
}

/// How the comparison reshapes or overlooks a column. Unlike an agreement, it promises nothing.
#[derive(Clone, Debug, Default)]
pub struct ColumnSettings {
    pub transforms: Sides<Option<Sql>>,
    pub tolerance: Option<Located<Distance>>,
}

impl ColumnSettings {
    /// Whether the column has any setting.
    pub fn any(&self) -> bool {
        self.tolerance.is_some() || self.transforms.iter().any(Option::is_some)
    }
}

/// The row of another table that a column's value points to, as a foreign key does.
#[derive(Clone, Debug)]
pub struct Reference {
    /// The table that is pointed to.
    pub from: Located<String>,
    /// The `match` key: the column of `from` that holds the same value.
    pub matched: Located<String>,
    /// The side that `from` is on.
    pub on: Side,
    pub filter: Option<Sql>,
    /// If `from` holds documents, this is the array whose elements are its rows.
    pub each: Option<Located<String>>,
}

/// Replaces a column's value with a cell of the row that it points to.
#[derive(Clone, Debug)]
pub struct Lookup {
    pub reference: Reference,
    /// The column of that row whose cell is taken.
    pub take: Located<String>,
}

impl ColumnConfig {
    /// The config of a column that has no section.
    pub fn named(name: Located<String>) -> ColumnConfig {
        ColumnConfig {
            name,
            stored: Sides::default(),
            declared: None,
            formats: Sides::default(),
            first_year: None,
            zone: None,
            zones: Sides::default(),
            agreement: None,
            settings: ColumnSettings::default(),
            lookups: Sides::default(),
            references: None,
            redact: false,
        }
    }

    /// The keys that are valid both for a column and for a type.
    fn shared_keys() -> Vec<String> {
        let mut keys = ["type", "first_year", "agree", "tolerance", "redact"]
            .map(String::from)
            .to_vec();
        for key in ["format", "zone", "transform"] {
            keys.extend(for_each_side(key));
        }
        keys
    }

    /// Parses `[tables.NAME.columns.NAME]`.
    pub(super) fn parse(name: Located<String>, section: Section) -> Result<ColumnConfig> {
        let column_keys = [
            "source",
            "target",
            "source_lookup",
            "target_lookup",
            "references",
        ];
        let mut keys = Self::shared_keys();
        keys.extend(column_keys.map(String::from));
        Self::read(name, &section.only(&keys)?)
    }

    /// Parses `[types.NAME]`, whose SQL calls the column `value`.
    pub(super) fn parse_for_type(name: Located<String>, section: Section) -> Result<ColumnConfig> {
        let mut config = Self::read(name, &section.only(&Self::shared_keys())?)?;
        for side in Side::BOTH {
            if let Some(transform) = &mut config.settings.transforms[side] {
                transform.generic = true;
            }
        }
        if let Some(agreement) = &mut config.agreement
            && let Some(convert) = &mut agreement.convert
        {
            convert.generic = true;
        }
        Ok(config)
    }

    /// Reads a section that is already known to have no unknown key.
    fn read(name: Located<String>, section: &Section) -> Result<ColumnConfig> {
        let type_name = section.text("type")?;
        let config = ColumnConfig {
            name,
            stored: Sides::try_new(|side| section.text(side.name()))?,
            declared: type_name.as_ref().map(parse_type).transpose()?,
            formats: Sides::try_new(|side| section.text(&section.key_for(side, "format")))?,
            first_year: section
                .number("first_year", 0, 9900)?
                .map(|year| year.value as i32),
            zone: read_zone(section, "zone")?,
            zones: Sides::try_new(|side| read_zone(section, &section.key_for(side, "zone")))?,
            agreement: section
                .section("agree")?
                .map(Agreement::parse)
                .transpose()?,
            settings: ColumnSettings {
                transforms: Sides::try_new(|side| {
                    Sql::read(section, &section.key_for(side, "transform"))
                })?,
                tolerance: read_distance(section, "tolerance")?,
            },
            lookups: Sides::try_new(|side| read_lookup(section, side))?,
            references: read_references(section)?,
            redact: section.is_set("redact")?,
        };
        if let Some(derive) = config.derive()
            && config.settings.any()
        {
            let cause = "a derived column takes no `transform` or `tolerance`";
            let help = "put the SQL in `derive`, or agree a distance with `within`";
            return Err(derive.text.error(cause).help(help));
        }
        Ok(config)
    }

    pub fn derive(&self) -> Option<&Sql> {
        self.agreement.as_ref()?.derive()
    }
}

fn parse_type(name: &Located<String>) -> Result<Located<Type>> {
    let types: Vec<_> = Type::NAMES
        .into_iter()
        .filter_map(|known| Some((known, Type::named(known)?)))
        .collect();
    Ok(name.with(choose(name, "type", &types)?))
}

/// Reads a column's `source_lookup` or `target_lookup`, which is one step or a list of them.
fn read_lookup(column: &Section, side: Side) -> Result<Vec<Lookup>> {
    let mut steps = Vec::new();
    for section in column.sections(&format!("{side}_lookup"))? {
        let section = section.only(&["from", "match", "take", "on", "where", "each"])?;
        steps.push(Lookup {
            reference: parse_reference(&section, side)?,
            take: section.required_text("take")?,
        });
    }
    Ok(steps)
}

/// Reads a column's `references`, which always points to a table of the source.
fn read_references(column: &Section) -> Result<Option<Reference>> {
    let Some(section) = column.section("references")? else {
        return Ok(None);
    };
    let section = section.only(&["from", "match", "where", "each"])?;
    Ok(Some(parse_reference(&section, Side::Source)?))
}

/// Parses the keys that a lookup and `references` have in common.
fn parse_reference(section: &Section, default_side: Side) -> Result<Reference> {
    let side_name = section.text("on")?;
    Ok(Reference {
        from: section.required_text("from")?,
        matched: section.required_text("match")?,
        on: match side_name {
            Some(name) => choose(&name, "side", &Side::BOTH.map(|side| (side.name(), side)))?,
            None => default_side,
        },
        filter: Sql::read(section, "where")?,
        each: section.text("each")?,
    })
}

fn read_zone(section: &Section, key: &str) -> Result<Option<Tz>> {
    let Some(name) = section.text(key)? else {
        return Ok(None);
    };
    let Ok(zone) = name.parse::<Tz>() else {
        let cause = format!("unknown time zone `{name}`");
        let known = TZ_VARIANTS.map(|zone| zone.name());
        return Err(name.blame(Error::unknown(cause, &name, known)));
    };
    Ok(Some(zone))
}
