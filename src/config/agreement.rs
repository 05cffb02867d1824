//! A column's `agree = { … }`: the ways in which its values may differ, and the reason.

use super::Sql;
use super::section::Section;
use crate::base::{Located, Result};
use crate::value::{Distance, Leeway, Precision, Rounding, Scale};

const KEYS: [&str; 19] = [
    "why",
    "scale",
    "rounding",
    "within",
    "precision",
    "null_is_empty",
    "trim",
    "ignore_case",
    "unordered",
    "null_is",
    "map",
    "convert",
    "derive",
    "uuid5",
    "take_repeats",
    "dangling_is_null",
    "dangling_is_dropped",
    "unchecked",
    "lossless",
];

const ROUNDINGS: [(&str, Rounding); 3] = [
    ("half_away", Rounding::HalfAway),
    ("half_even", Rounding::HalfEven),
    ("down", Rounding::Down),
];

const PRECISIONS: [(&str, Precision); 4] = [
    ("day", Precision::Day),
    ("second", Precision::Second),
    ("millisecond", Precision::Millisecond),
    ("microsecond", Precision::Microsecond),
];

/// What the migration promises for a column, where that is less than every stored value.
#[derive(Clone, Debug)]
pub struct Agreement {
    /// The terms as they were typed, without `why`. Their place is that of the whole agreement.
    pub written: Located<String>,
    pub why: String,
    /// The terms that loosen equality. Its `null_is` and `map` are left empty, because their text
    /// can be read only once the column's types are known.
    pub leeway: Leeway,
    /// What the target holds where the source is NULL.
    pub null_is: Option<Located<String>>,
    /// Values of the source, each with the value that the target holds for it.
    pub map: Vec<(Located<String>, Located<String>)>,
    /// SQL that computes the target's value from the source: a `convert`, `uuid5` or `derive`.
    pub convert: Option<Sql>,
    /// Several rows of a lookup's table may have the same `take`.
    pub take_repeats: bool,
    /// The target may be NULL where the source's reference finds no row.
    pub dangling_is_null: bool,
    /// A source row whose reference finds no row need not arrive.
    pub dangling_is_dropped: bool,
    /// The column is not promised at all.
    pub unchecked: bool,
    /// The column's settings are vouched for, where they cannot be proved.
    pub lossless: bool,
}

impl Agreement {
    /// Its SQL, if that is a `derive`, which may lose information.
    pub fn derive(&self) -> Option<&Sql> {
        self.convert.as_ref().filter(|sql| sql.key == "derive")
    }

    pub(super) fn parse(section: Section) -> Result<Agreement> {
        let section = section.only(&KEYS)?;
        let agreement = Agreement {
            written: Located {
                value: section.written("why"),
                place: Some(section.place.clone()),
            },
            leeway: read_leeway(&section)?,
            null_is: section.literal("null_is")?,
            map: section.literals_by_name("map")?,
            convert: read_convert(&section)?,
            take_repeats: section.is_set("take_repeats")?,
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
}

fn read_leeway(section: &Section) -> Result<Leeway> {
    let rounding = section.choice("rounding", "rounding", &ROUNDINGS)?;
    let scale = section.number("scale", -100, 100)?;
    if rounding.is_some() && scale.is_none() {
        return Err(section.error("`rounding` needs a `scale` to round to"));
    }
    Ok(Leeway {
        scale: scale.map(|digits| Scale {
            digits: digits.value,
            rounding: rounding.unwrap_or(Rounding::HalfAway),
        }),
        within: read_distance(section, "within")?.map(|within| within.value),
        precision: section.choice("precision", "precision", &PRECISIONS)?,
        null_is_empty: section.is_set("null_is_empty")?,
        trim: section.is_set("trim")?,
        ignore_case: section.is_set("ignore_case")?,
        unordered: section.is_set("unordered")?,
        null_is: None,
        map: Vec::new(),
    })
}

/// Reads an agreement's `within` or a column's `tolerance`, which are written the same way.
pub(super) fn read_distance(section: &Section, key: &str) -> Result<Option<Located<Distance>>> {
    let Some(text) = section.literal(key)? else {
        return Ok(None);
    };
    let Some(distance) = Distance::parse(&text) else {
        return Err(text.error(format!("`{key}` cannot be `{text}`")).help(
            "write an amount (\"0.01\"), a percentage (\"0.5%\") \
             or a time (\"2s\"; also ns, us, ms, min, h, d)",
        ));
    };
    Ok(Some(text.with(distance)))
}

/// Reads `convert`, `derive`, or `uuid5`, which stands for a `convert` that is too long to write by
/// hand.
fn read_convert(section: &Section) -> Result<Option<Sql>> {
    if let Some(derive) = Sql::read(section, "derive")? {
        if section.has("convert") || section.has("uuid5") {
            let cause = "`derive` cannot stand beside `convert` or `uuid5`";
            return Err(derive.text.error(cause));
        }
        return Ok(Some(derive));
    }
    let Some(namespace) = section.text("uuid5")? else {
        return Sql::read(section, "convert");
    };
    match uuid::Uuid::try_parse(&namespace) {
        Ok(uuid) if !section.has("convert") => Ok(Some(Sql {
            key: "uuid5".to_owned(),
            text: namespace.with(uuid5_sql(uuid)),
            generic: true,
        })),
        _ => {
            let cause = "`uuid5` is the UUID of a namespace, and cannot stand beside `convert`";
            Err(namespace.error(cause))
        }
    }
}

/// Builds the SQL that computes the version 5 UUID of the text of `value`.
fn uuid5_sql(namespace: uuid::Uuid) -> String {
    let hex = namespace.simple();
    let hash = format!("sha1(unhex('{hex}') || encode(cast(value as varchar)))");
    // The UUID is the first 32 hex digits of the hash, except that the 13th digit is the version,
    // and the top two bits of the 17th are the variant.
    let variant =
        format!("substr('89ab89ab89ab89ab', strpos('0123456789abcdef', substr({hash}, 17, 1)), 1)");
    format!(
        "cast(substr({hash}, 1, 12) || '5' || substr({hash}, 14, 3) || {variant} \
         || substr({hash}, 18, 15) as uuid)"
    )
}
