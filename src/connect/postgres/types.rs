//! PostgreSQL's types, and how each is asked for.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use super::large_objects::{Access, CONTENT_FOLLOWS};
use super::session::{Session, get};
use crate::base::Result;
use crate::connect::{Column, Resolution};
use crate::value::{Digits, Type, moment};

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
    Padded,
    Bytes,
    /// As [`Access::cell`] sends it.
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
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fetch {
    AsStored,
    Cast(&'static str),
    /// By the type's output function. A cast to text can differ from it, as `inet`'s does.
    Printed,
    LargeObject(Access),
}

#[derive(Clone, Debug)]
pub struct ServerType {
    pub value_type: Type,
    pub wire: Wire,
    fetch: Fetch,
    /// Its name under any domain, whose constraints could refuse a test value.
    pub base_name: String,
    resolution: Option<Resolution>,
}

impl ServerType {
    pub fn large_object(access: Access) -> ServerType {
        let (fetch, base_name) = (Fetch::LargeObject(access), "bytea".to_owned());
        ServerType {
            value_type: Type::Binary,
            wire: Wire::LargeObject,
            fetch,
            base_name,
            resolution: None,
        }
    }

    pub fn column(&self, name: String, declared: String) -> Column {
        Column {
            declared,
            resolution: self.resolution,
            ..Column::new(name, self.value_type.clone())
        }
    }

    /// As [`ServerType::select`], for a value of `base_name` that no table holds.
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
            // `IS NULL` is also true of a composite whose fields are all NULL.
            (Fetch::Printed, _) => {
                format!(
                    "CASE WHEN pg_catalog.num_nulls({column}) = 0 THEN pg_catalog.format('%s', {column}) END"
                )
            }
        }
    }
}

fn built_in(name: &str, modifier: i32) -> Option<(Type, Wire)> {
    let digits = Some(u8::try_from(modifier).unwrap_or(6));
    let length = u64::try_from(modifier - 4).ok();
    // The low 11 bits are a signed scale.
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

/// What an interval or a `timetz` rounds to.
fn resolution(name: &str, modifier: i32) -> Option<Resolution> {
    // An interval's modifier has a bit for each of its fields in the high half, and its fraction digits in the low.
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
            let smallest = FIELDS
                .into_iter()
                .find(|(bit, _)| modifier >> 16 & 1 << bit != 0);
            Some(
                smallest
                    .and_then(|(_, field)| Resolution::of_interval_field(field))
                    .unwrap_or(fraction),
            )
        }
        _ => None,
    }
}

#[derive(Default)]
pub struct Types(Mutex<HashMap<(u32, i32), ServerType>>);

impl Types {
    pub fn get(&self, session: &Session, oid: u32, modifier: i32) -> Result<ServerType> {
        let known = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(found) = known().get(&(oid, modifier)) {
            return Ok(found.clone());
        }
        let found = self.look_up(session, oid, modifier)?;
        known().insert((oid, modifier), found.clone());
        Ok(found)
    }

    fn look_up(&self, session: &Session, oid: u32, modifier: i32) -> Result<ServerType> {
        const TYPE: &str = "
            SELECT CASE WHEN typnamespace = 'pg_catalog'::pg_catalog.regnamespace THEN typname::text ELSE '' END,
                   typcategory::text, typbasetype, typtypmod,
                   (SELECT e.oid FROM pg_catalog.pg_type e WHERE e.typarray = t.oid),
                   ARRAY(SELECT enumlabel::text FROM pg_catalog.pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder),
                   pg_catalog.format_type(t.oid, CASE WHEN typname = 'interval' THEN -1 ELSE $2 END)
            FROM pg_catalog.pg_type t WHERE t.oid = $1";
        let row = session.one(TYPE, &[&oid, &modifier])?;
        let (name, base_name): (String, String) = (get(&row, 0)?, get(&row, 6)?);
        let resolution = resolution(&name, modifier);
        let text = |value_type, fetch| ServerType {
            value_type,
            wire: Wire::Text,
            fetch,
            base_name: base_name.clone(),
            resolution,
        };
        if let Some((value_type, wire)) = built_in(&name, modifier) {
            let fetch = if name == "money" {
                Fetch::Cast("numeric")
            } else {
                Fetch::AsStored
            };
            return Ok(ServerType {
                value_type,
                wire,
                fetch,
                base_name,
                resolution,
            });
        }
        Ok(
            match (
                get::<String>(&row, 1)?.as_str(),
                get::<u32>(&row, 2)?,
                get::<Option<u32>>(&row, 4)?,
            ) {
                (_, base @ 1.., _) => self.get(session, base, get(&row, 3)?)?,
                (_, _, Some(element)) => match self.get(session, element, modifier)? {
                    ServerType {
                        wire: Wire::Array(_),
                        fetch: Fetch::Cast(_),
                        ..
                    } => text(Type::ServerText, Fetch::Printed),
                    element => ServerType {
                        base_name: format!("{}[]", element.base_name),
                        value_type: Type::Array(Box::new(element.value_type)),
                        wire: Wire::Array(Box::new(element.wire)),
                        fetch: if element.fetch == Fetch::Printed {
                            Fetch::Cast("text")
                        } else {
                            element.fetch
                        },
                        resolution: element.resolution,
                    },
                },
                ("E", ..) => text(
                    Type::Enum(get::<Vec<String>>(&row, 5)?.into()),
                    Fetch::AsStored,
                ),
                ("S", ..) => text(Type::TEXT, Fetch::Printed),
                _ => text(Type::ServerText, Fetch::Printed),
            },
        )
    }
}
