//! PostgreSQL's types, and how each is asked for.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};

use encoding_rs::Encoding;
use tokio_postgres::Row;

use super::large_objects::{Access, CONTENT_FOLLOWS};
use super::literal::literal;
use super::session::{Session, get};
use crate::base::{Error, Result};
use crate::connect::{Column, Resolution};
use crate::value::{Digits, Type, Value, moment};

/// The binary forms that `decode` reads.
#[derive(Clone, Debug, PartialEq)]
pub enum Wire {
    Boolean,
    Integer,
    Oid,
    Real,
    Double,
    Numeric,
    Text,
    /// Text of a `char(n)`, which the server pads with spaces.
    Padded,
    Bytes,
    /// A cell as [`Access::cell`] sends it.
    LargeObject,
    Date,
    Time,
    Timestamp {
        zoned: bool,
    },
    Interval,
    Uuid,
    Json,
    Jsonb,
    Array(Box<Wire>),
    /// A form that has text, with that text in this encoding and not in UTF-8.
    Encoded(&'static Encoding, Box<Wire>),
}

impl Wire {
    /// This form, where all text comes in `encoding`.
    pub fn in_encoding(&self, encoding: &'static Encoding) -> Wire {
        match self {
            Wire::Text | Wire::Padded | Wire::Json | Wire::Jsonb => {
                Wire::Encoded(encoding, Box::new(self.clone()))
            }
            Wire::Array(element) => Wire::Array(Box::new(element.in_encoding(encoding))),
            other => other.clone(),
        }
    }
}

/// How a query selects a column, so that it arrives in a form that `decode` reads.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Fetch {
    AsStored,
    /// Cast to the built-in type of this name, or to an array of that type.
    Cast(&'static str),
    /// As text from the type's output function. A cast to text can differ from that, as `inet`'s
    /// does.
    Printed,
    /// As the whole number of cents that `money` stores, times the value of one.
    MoneyByItsBytes,
    LargeObject(Access),
}

/// A type of the server's: what its values are compared as, and how they are fetched.
#[derive(Clone, Debug)]
pub struct ServerType {
    pub value_type: Type,
    pub wire: Wire,
    fetch: Fetch,
    /// The type's name in SQL. For a domain it is that of the base type, since the domain's
    /// constraints could refuse a test value.
    pub base_name: String,
    resolution: Option<Resolution>,
}

impl ServerType {
    /// The type of an `oid` column whose cells are read as the large objects that they refer to.
    pub fn large_object(access: Access) -> ServerType {
        ServerType {
            value_type: Type::Binary,
            wire: Wire::LargeObject,
            fetch: Fetch::LargeObject(access),
            base_name: "bytea".to_owned(),
            resolution: None,
        }
    }

    fn array_of(element: ServerType) -> ServerType {
        // Printing would give the whole array as one text, so its elements are cast instead.
        let fetch = match element.fetch {
            Fetch::Printed => Fetch::Cast("text"),
            // The connection gate shows it if this server's cast does round.
            Fetch::MoneyByItsBytes => Fetch::Cast("numeric"),
            other => other,
        };
        ServerType {
            base_name: format!("{}[]", element.base_name),
            value_type: Type::Array(Box::new(element.value_type)),
            wire: Wire::Array(Box::new(element.wire)),
            fetch,
            resolution: element.resolution,
        }
    }

    /// Describes a column of this type. `declared` is the type as the server shows it.
    pub fn column(&self, name: String, declared: String) -> Column {
        Column {
            declared,
            resolution: self.resolution,
            ..Column::new(name, self.value_type.clone())
        }
    }

    /// SQL that has the server make a test value of type `base_name`.
    pub fn make(&self, value: &Value) -> String {
        format!("{}::{}", literal(value), self.base_name)
    }

    /// Like [`ServerType::select`], but for a test value of type `base_name` that no table holds.
    pub fn select_made_up(&self, value: &str) -> String {
        match self.fetch {
            Fetch::LargeObject(_) => {
                format!("pg_catalog.decode('{CONTENT_FOLLOWS:02x}', 'hex') || {value}")
            }
            _ => self.select(value),
        }
    }

    /// The expression that sends `column` in the form of `wire`.
    pub fn select(&self, column: &str) -> String {
        match (self.fetch, &self.wire) {
            (Fetch::AsStored, _) => column.to_owned(),
            (Fetch::LargeObject(access), _) => access.cell(column),
            (Fetch::Cast(to), Wire::Array(_)) => format!("{column}::pg_catalog.{to}[]"),
            (Fetch::Cast(to), _) => format!("{column}::pg_catalog.{to}"),
            (Fetch::MoneyByItsBytes, _) => format!(
                "(('x' || pg_catalog.encode(pg_catalog.cash_send({column}), 'hex'))::bit(64)::pg_catalog.int8 \
                 * ('1e-' || pg_catalog.scale(0::pg_catalog.money::pg_catalog.numeric))::pg_catalog.numeric)"
            ),
            // `IS NULL` is also true of a composite whose fields are all NULL.
            (Fetch::Printed, _) => {
                format!(
                    "CASE WHEN pg_catalog.num_nulls({column}) = 0 \
                     THEN pg_catalog.format('%s', {column}) END"
                )
            }
        }
    }
}

/// How a built-in type is compared and sent. Returns `None` if there is no rule for it.
///
/// `modifier` encodes what the declaration has in brackets, as in `varchar(20)`. It is -1 if there
/// are none.
fn built_in(name: &str, modifier: i32) -> Option<(Type, Wire)> {
    let digits = Some(u8::try_from(modifier).unwrap_or(6));
    // The modifiers of text types and `numeric` are offset by 4, the size of a value's header.
    let length = u64::try_from(modifier - 4).ok();
    // A `numeric` has its precision in the high half, and a signed scale in the low 11 bits.
    let numeric = length.map(|bits| Digits {
        precision: (bits >> 16) as i64,
        scale: ((bits as i64 & 0x7ff) ^ 1024) - 1024,
    });
    Some(match name {
        "bool" => (Type::Boolean, Wire::Boolean),
        "int2" => (Type::signed(16), Wire::Integer),
        "int4" => (Type::signed(32), Wire::Integer),
        "int8" => (Type::signed(64), Wire::Integer),
        "oid" => (Type::unsigned(32), Wire::Oid),
        "float4" => (Type::Real, Wire::Real),
        "float8" => (Type::Float, Wire::Double),
        "numeric" => (Type::Decimal(numeric), Wire::Numeric),
        "money" => (
            Type::Decimal(Some(Digits {
                precision: 19,
                scale: 2,
            })),
            Wire::Numeric,
        ),
        "text" => (Type::TEXT, Wire::Text),
        "name" => (
            Type::Text {
                length: Some(63),
                padded: false,
            },
            Wire::Text,
        ),
        "varchar" => (
            Type::Text {
                length,
                padded: false,
            },
            Wire::Text,
        ),
        "bpchar" => (
            Type::Text {
                length,
                padded: true,
            },
            Wire::Padded,
        ),
        "bytea" => (Type::Binary, Wire::Bytes),
        "date" => (Type::Date, Wire::Date),
        "time" => (Type::Time { digits }, Wire::Time),
        "timestamp" => (
            Type::Timestamp {
                digits,
                zoned: false,
            },
            Wire::Timestamp { zoned: false },
        ),
        "timestamptz" => (
            Type::Timestamp {
                digits,
                zoned: true,
            },
            Wire::Timestamp { zoned: true },
        ),
        "interval" => (Type::Interval, Wire::Interval),
        "uuid" => (Type::Uuid, Wire::Uuid),
        "json" => (Type::Json, Wire::Json),
        "jsonb" => (Type::Json, Wire::Jsonb),
        _ => return None,
    })
}

/// What an interval or a `timetz` rounds to. Returns `None` for any other type.
fn resolution(name: &str, modifier: i32) -> Option<Resolution> {
    // An interval's modifier has a bit for each of its fields in the high half, and its fraction
    // digits in the low. The fields are listed here from the smallest up.
    const FIELDS: [(i32, &str); 6] = [
        (12, "second"),
        (11, "minute"),
        (10, "hour"),
        (3, "day"),
        (1, "month"),
        (2, "year"),
    ];
    let fraction = Resolution::Time(moment::tick(Some((modifier & 0xffff).min(6) as u8)));
    match name {
        "timetz" => Some(fraction),
        "interval" => {
            let field_bits = modifier >> 16;
            let smallest = FIELDS
                .into_iter()
                .find(|(bit, _)| field_bits & (1 << bit) != 0);
            let by_field = smallest.and_then(|(_, field)| Resolution::of_interval_field(field));
            Some(by_field.unwrap_or(fraction))
        }
        _ => None,
    }
}

/// A type's oid and modifier.
type TypeId = (u32, i32);

/// The types that were looked up so far.
pub struct Types {
    known: Mutex<HashMap<TypeId, ServerType>>,
    /// Until a late release of each version before 12, a cast of large `money` lost its cents.
    rounds_money: bool,
}

impl Types {
    pub fn new(version_number: i32) -> Types {
        Types {
            known: Mutex::default(),
            rounds_money: version_number < 120_000,
        }
    }
    fn cache(&self) -> MutexGuard<'_, HashMap<TypeId, ServerType>> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns a type, asking the server only the first time.
    pub fn get(&self, session: &Session, oid: u32, modifier: i32) -> Result<ServerType> {
        self.load(session, &[(oid, modifier)])?;
        let found = self.cache().get(&(oid, modifier)).cloned();
        found.ok_or_else(|| Error::new("the server's catalog lacks the type of a column"))
    }

    /// Asks the server about those of `types` that are new, in one query.
    pub fn load(&self, session: &Session, types: &[TypeId]) -> Result<()> {
        const TYPES: &str = "
            SELECT CASE WHEN typnamespace = 'pg_catalog'::pg_catalog.regnamespace \
                THEN typname::text ELSE '' END,
                   typcategory::text, typbasetype, typtypmod,
                   (SELECT e.oid FROM pg_catalog.pg_type e WHERE e.typarray = t.oid),
                   ARRAY(SELECT enumlabel::text FROM pg_catalog.pg_enum WHERE enumtypid = t.oid \
                       ORDER BY enumsortorder),
                   pg_catalog.format_type(t.oid, CASE WHEN typname = 'interval' THEN -1 ELSE modifier END),
                   t.oid, modifier
            FROM ROWS FROM (pg_catalog.unnest($1), pg_catalog.unnest($2)) AS asked (type, modifier)
                JOIN pg_catalog.pg_type t ON t.oid = asked.type";
        let new = types.iter().copied();
        let new: BTreeSet<TypeId> = new.filter(|id| !self.cache().contains_key(id)).collect();
        if new.is_empty() {
            return Ok(());
        }
        let (oids, modifiers): (Vec<u32>, Vec<i32>) = new.into_iter().unzip();
        for row in session.query(TYPES, &[&oids, &modifiers])? {
            let (oid, modifier) = (get(&row, 7)?, get(&row, 8)?);
            let found = self.read(session, row, modifier)?;
            self.cache().insert((oid, modifier), found);
        }
        Ok(())
    }

    /// Decodes a row of the query in [`Types::load`].
    fn read(&self, session: &Session, row: Row, modifier: i32) -> Result<ServerType> {
        // The name is empty unless the type is built in.
        let name: String = get(&row, 0)?;
        let base_name: String = get(&row, 6)?;
        let resolution = resolution(&name, modifier);
        if let Some((value_type, wire)) = built_in(&name, modifier) {
            let fetch = match name.as_str() {
                "money" if self.rounds_money => Fetch::MoneyByItsBytes,
                "money" => Fetch::Cast("numeric"),
                _ => Fetch::AsStored,
            };
            return Ok(ServerType {
                value_type,
                wire,
                fetch,
                base_name,
                resolution,
            });
        }

        let category: String = get(&row, 1)?;
        let domain_base_oid: u32 = get(&row, 2)?;
        let element_oid: Option<u32> = get(&row, 4)?;
        if domain_base_oid != 0 {
            let base_modifier: i32 = get(&row, 3)?;
            return self.get(session, domain_base_oid, base_modifier);
        }
        let sent_as_text = |value_type, fetch| ServerType {
            value_type,
            wire: Wire::Text,
            fetch,
            base_name: base_name.clone(),
            resolution,
        };
        if let Some(element_oid) = element_oid {
            let element = self.get(session, element_oid, modifier)?;
            // One cast cannot reach the elements of arrays inside an array.
            if matches!(element.wire, Wire::Array(_)) && matches!(element.fetch, Fetch::Cast(_)) {
                return Ok(sent_as_text(Type::ServerText, Fetch::Printed));
            }
            return Ok(ServerType::array_of(element));
        }
        // The category is `E` for an enum, and `S` for a string type such as `citext`.
        Ok(match category.as_str() {
            "E" => {
                let labels: Vec<String> = get(&row, 5)?;
                sent_as_text(Type::Enum(labels.into()), Fetch::AsStored)
            }
            "S" => sent_as_text(Type::TEXT, Fetch::Printed),
            _ => sent_as_text(Type::ServerText, Fetch::Printed),
        })
    }
}
