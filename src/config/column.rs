//! `[tables.NAME.columns.NAME]` and `[types.NAME]`.

use chrono_tz::{TZ_VARIANTS, Tz};

use super::section::{Section, choose, for_each_side};
use crate::base::{Error, Located, Result, Side, Sides};
use crate::value::{Distance, Leeway, Precision, Rounding, Scale, Type};

/// Scalar SQL that a user wrote, and the key that it stands under.
#[derive(Clone, Debug)]
pub struct Sql {
    pub key: String,
    pub text: Located<String>,
    /// It serves every column of a type, so `value` stands for the column.
    pub generic: bool,
}

impl Sql {
    pub(super) fn read(section: &Section, key: &str) -> Result<Option<Sql>> {
        Ok(section.text(key)?.map(|text| Sql {
            key: key.to_owned(),
            text,
            generic: false,
        }))
    }
}

#[derive(Clone, Debug)]
pub struct ColumnConfig {
    pub name: Located<String>,
    /// Stored names or paths, where they are not `name`.
    pub stored: Sides<Option<Located<String>>>,
    pub declared: Option<Located<Type>>,
    pub formats: Sides<Option<Located<String>>>,
    /// The start of the hundred years that a format's `%y` counts in.
    pub first_year: Option<i32>,
    pub zone: Option<Tz>,
    pub zones: Sides<Option<Tz>>,
    pub agreement: Option<Agreement>,
    pub settings: ColumnSettings,
    pub lookups: Sides<Option<Lookup>>,
    pub references: Option<Reference>,
    pub redact: bool,
}

/// How the comparison reshapes or overlooks a column. Unlike an agreement, it promises nothing.
#[derive(Clone, Debug, Default)]
pub struct ColumnSettings {
    pub transforms: Sides<Option<Sql>>,
    pub tolerance: Option<Located<Distance>>,
}

impl ColumnSettings {
    pub fn any(&self) -> bool {
        self.tolerance.is_some() || self.transforms.iter().any(Option::is_some)
    }
}

/// What the migration promises for a column, where that is less than every stored value.
#[derive(Clone, Debug)]
pub struct Agreement {
    /// Its terms as they were typed, placed at the agreement.
    pub written: Located<String>,
    pub why: String,
    /// Without `null_is` and `map`, whose text can be read only once the column's types are known.
    pub leeway: Leeway,
    pub null_is: Option<Located<String>>,
    pub map: Vec<(Located<String>, Located<String>)>,
    pub convert: Option<Sql>,
    pub dangling_is_null: bool,
    /// A source row whose reference dangles need not arrive.
    pub dangling_is_dropped: bool,
    pub unchecked: bool,
    /// The column's settings are vouched for, where they cannot be proved.
    pub lossless: bool,
}

#[derive(Clone, Debug)]
pub struct Reference {
    pub from: Located<String>,
    pub matched: Located<String>,
    /// The side that `from` is on.
    pub on: Side,
    pub filter: Option<Sql>,
    /// Where `from` holds documents: the array whose elements are its rows.
    pub each: Option<Located<String>>,
}

#[derive(Clone, Debug)]
pub struct Lookup {
    pub reference: Reference,
    pub take: Located<String>,
}

impl ColumnConfig {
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

    fn shared_keys() -> Vec<String> {
        let mut keys = ["type", "first_year", "agree", "tolerance", "redact"]
            .map(String::from)
            .to_vec();
        keys.extend(
            ["format", "zone", "transform"]
                .into_iter()
                .flat_map(for_each_side),
        );
        keys
    }

    pub(super) fn parse(name: Located<String>, section: Section) -> Result<ColumnConfig> {
        let mut keys = Self::shared_keys();
        keys.extend(
            [
                "source",
                "target",
                "source_lookup",
                "target_lookup",
                "references",
            ]
            .map(String::from),
        );
        Self::read(name, &section.only(&keys)?)
    }

    pub(super) fn parse_for_type(name: Located<String>, section: Section) -> Result<ColumnConfig> {
        let mut config = Self::read(name, &section.only(&Self::shared_keys())?)?;
        let Sides { source, target } = &mut config.settings.transforms;
        let convert = config
            .agreement
            .as_mut()
            .and_then(|agreement| agreement.convert.as_mut());
        [source.as_mut(), target.as_mut(), convert]
            .into_iter()
            .flatten()
            .for_each(|sql| sql.generic = true);
        Ok(config)
    }

    fn read(name: Located<String>, section: &Section) -> Result<ColumnConfig> {
        let types: Vec<_> = Type::NAMES
            .into_iter()
            .filter_map(|name| Some((name, Type::named(name)?)))
            .collect();
        let declared = section
            .text("type")?
            .map(|name| choose(&name, "type", &types).map(|found| name.with(found)));
        let lookup = |side: Side| {
            let Some(section) = section.section(&format!("{side}_lookup"))? else {
                return Ok(None);
            };
            let section = section.only(&["from", "match", "take", "on", "where", "each"])?;
            Ok(Some(Lookup {
                reference: reference(&section, side)?,
                take: section.required_text("take")?,
            }))
        };
        let references = |section: Section| {
            reference(
                &section.only(&["from", "match", "where", "each"])?,
                Side::Source,
            )
        };
        Ok(ColumnConfig {
            name,
            stored: Sides::try_new(|side| section.text(side.name()))?,
            declared: declared.transpose()?,
            formats: Sides::try_new(|side| section.text(&section.key_for(side, "format")))?,
            first_year: section
                .number("first_year", 0, 9900)?
                .map(|year| year.value as i32),
            zone: zone(section, "zone")?,
            zones: Sides::try_new(|side| zone(section, &section.key_for(side, "zone")))?,
            agreement: section.section("agree")?.map(agreement).transpose()?,
            settings: ColumnSettings {
                transforms: Sides::try_new(|side| {
                    Sql::read(section, &section.key_for(side, "transform"))
                })?,
                tolerance: distance(section, "tolerance")?,
            },
            lookups: Sides::try_new(lookup)?,
            references: section.section("references")?.map(references).transpose()?,
            redact: section.is_set("redact")?,
        })
    }
}

fn reference(section: &Section, side: Side) -> Result<Reference> {
    let on = section
        .text("on")?
        .map(|on| choose(&on, "side", &Side::BOTH.map(|side| (side.name(), side))));
    Ok(Reference {
        from: section.required_text("from")?,
        matched: section.required_text("match")?,
        on: on.transpose()?.unwrap_or(side),
        filter: Sql::read(section, "where")?,
        each: section.text("each")?,
    })
}

fn zone(section: &Section, key: &str) -> Result<Option<Tz>> {
    let Some(name) = section.text(key)? else {
        return Ok(None);
    };
    let unknown = |_| {
        Error::unknown(
            format!("unknown time zone `{name}`"),
            &name,
            TZ_VARIANTS.map(|zone| zone.name()),
        )
    };
    name.parse()
        .map(Some)
        .map_err(unknown)
        .map_err(|error| name.blame(error))
}

fn distance(section: &Section, key: &str) -> Result<Option<Located<Distance>>> {
    let Some(text) = section.literal(key)? else {
        return Ok(None);
    };
    let wrong = || {
        text.error(format!("`{key}` cannot be `{text}`"))
            .help("write an amount (\"0.01\"), a percentage (\"0.5%\") or a time (\"2s\"; also ns, us, ms, min, h, d)")
    };
    Distance::parse(&text)
        .map(|distance| Some(text.with(distance)))
        .ok_or_else(wrong)
}

fn agreement(section: Section) -> Result<Agreement> {
    #[rustfmt::skip]
    let section = section.only(&[
        "why", "scale", "rounding", "within", "precision", "null_is_empty", "trim", "ignore_case", "unordered",
        "null_is", "map", "convert", "uuid5", "dangling_is_null", "dangling_is_dropped", "unchecked", "lossless",
    ])?;
    let roundings = [
        ("half_away", Rounding::HalfAway),
        ("half_even", Rounding::HalfEven),
        ("down", Rounding::Down),
    ];
    let rounding = section
        .text("rounding")?
        .map(|word| choose(&word, "rounding", &roundings))
        .transpose()?;
    let scale = section.number("scale", -100, 100)?;
    if rounding.is_some() && scale.is_none() {
        return Err(section.error("`rounding` needs a `scale` to round to"));
    }
    let precisions = [
        ("day", Precision::Day),
        ("second", Precision::Second),
        ("millisecond", Precision::Millisecond),
        ("microsecond", Precision::Microsecond),
    ];
    let agreement = Agreement {
        written: Located {
            value: section.written("why"),
            place: Some(section.place.clone()),
        },
        leeway: Leeway {
            scale: scale.map(|digits| Scale {
                digits: digits.value,
                rounding: rounding.unwrap_or(Rounding::HalfAway),
            }),
            within: distance(&section, "within")?.map(|within| within.value),
            precision: section
                .text("precision")?
                .map(|word| choose(&word, "precision", &precisions))
                .transpose()?,
            null_is_empty: section.is_set("null_is_empty")?,
            trim: section.is_set("trim")?,
            ignore_case: section.is_set("ignore_case")?,
            unordered: section.is_set("unordered")?,
            null_is: None,
            map: Vec::new(),
        },
        null_is: section.literal("null_is")?,
        map: section.literals_by_name("map")?,
        convert: convert(&section)?,
        dangling_is_dropped: section.is_set("dangling_is_dropped")?,
        dangling_is_null: section.is_set("dangling_is_null")?,
        unchecked: section.is_set("unchecked")?,
        lossless: section.is_set("lossless")?,
        why: section.why()?.value,
    };
    if agreement.written.is_empty() {
        return Err(section.error("this agreement has a `why` but no terms"));
    }
    Ok(agreement)
}

/// `uuid5` is a `convert` that is too long to write by hand.
fn convert(section: &Section) -> Result<Option<Sql>> {
    let Some(namespace) = section.text("uuid5")? else {
        return Sql::read(section, "convert");
    };
    let bytes = uuid::Uuid::try_parse(&namespace)
        .ok()
        .filter(|_| !section.has("convert"));
    let bytes = bytes
        .ok_or_else(|| {
            namespace.error("`uuid5` is the UUID of a namespace, and cannot stand beside `convert`")
        })?
        .simple();
    let hash = format!("sha1(unhex('{bytes}') || encode(cast(value as varchar)))");
    // The 13th digit is the version, and the top two bits of the 17th are the variant.
    let variant =
        format!("substr('89ab89ab89ab89ab', strpos('0123456789abcdef', substr({hash}, 17, 1)), 1)");
    let text = format!(
        "cast(substr({hash}, 1, 12) || '5' || substr({hash}, 14, 3) || {variant} || substr({hash}, 18, 15) as uuid)"
    );
    Ok(Some(Sql {
        key: "uuid5".to_owned(),
        text: namespace.with(text),
        generic: true,
    }))
}
