//! Walking raw BSON. The shape and the cells are taken from its bytes, with no tree of values built
//! first.

use bytes::Buf;

use super::shape::Shape;
use crate::base::{Error, Result};
use crate::rows::Encoder;
use crate::value::{Kind, MAX_DEPTH, Value, extended, moment, number};

const DOUBLE: u8 = 0x01;
const STRING: u8 = 0x02;
const DOCUMENT: u8 = 0x03;
const ARRAY: u8 = 0x04;
const BINARY: u8 = 0x05;
const UNDEFINED: u8 = 0x06;
const OBJECT_ID: u8 = 0x07;
const BOOLEAN: u8 = 0x08;
const DATE: u8 = 0x09;
const NULL: u8 = 0x0a;
const REGEX: u8 = 0x0b;
const POINTER: u8 = 0x0c;
const CODE: u8 = 0x0d;
const SYMBOL: u8 = 0x0e;
const CODE_WITH_SCOPE: u8 = 0x0f;
const INT32: u8 = 0x10;
const TIMESTAMP: u8 = 0x11;
const INT64: u8 = 0x12;
const DECIMAL: u8 = 0x13;
const MAX_KEY: u8 = 0x7f;
const MIN_KEY: u8 = 0xff;

fn malformed() -> Error {
    Error::new("it is not valid BSON, or holds text that is not UTF-8")
}

fn deeper(depth: usize) -> Result<usize> {
    if depth < MAX_DEPTH {
        Ok(depth + 1)
    } else {
        Err(Error::new(format!(
            "nesting is deeper than the limit of {MAX_DEPTH} levels"
        )))
    }
}

#[derive(Clone, Copy)]
struct Element<'a> {
    tag: u8,
    body: &'a [u8],
}

/// A document's members, in order.
struct Members<'a>(&'a [u8]);

impl<'a> Members<'a> {
    #[inline]
    pub fn of(document: &'a [u8]) -> Result<Members<'a>> {
        match document {
            [_, _, _, _, inner @ .., 0] if length(document) == Some(document.len()) => {
                Ok(Members(inner))
            }
            _ => Err(malformed()),
        }
    }

    #[inline(always)]
    fn read(&mut self) -> Option<(&'a str, Element<'a>)> {
        let tag = *self.0.split_off_first()?;
        let name = c_string(&mut self.0)?;
        let size = match tag {
            UNDEFINED | NULL | MIN_KEY | MAX_KEY => 0,
            BOOLEAN => 1,
            INT32 => 4,
            DOUBLE | DATE | TIMESTAMP | INT64 => 8,
            OBJECT_ID => 12,
            DECIMAL => 16,
            DOCUMENT | ARRAY | CODE_WITH_SCOPE => length(self.0)?,
            STRING | CODE | SYMBOL => 4 + length(self.0)?,
            BINARY => 5 + length(self.0)?,
            POINTER => 16 + length(self.0)?,
            REGEX => memchr::memchr_iter(0, self.0).nth(1)? + 1,
            _ => return None,
        };
        Some((
            name,
            Element {
                tag,
                body: self.0.split_off(..size)?,
            },
        ))
    }
}

impl<'a> Iterator for Members<'a> {
    type Item = Result<(&'a str, Element<'a>)>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        (!self.0.is_empty()).then(|| self.read().ok_or_else(malformed))
    }
}

#[inline]
fn length(mut bytes: &[u8]) -> Option<usize> {
    bytes.try_get_i32_le().ok()?.try_into().ok()
}

#[inline]
fn c_string<'a>(bytes: &mut &'a [u8]) -> Option<&'a str> {
    let text = bytes.split_off(..bytes.iter().position(|byte| *byte == 0)?)?;
    bytes.advance(1);
    if text.is_ascii() {
        // SAFETY: ASCII is UTF-8. For names this short, the general check costs more than the rest
        // of reading a member.
        return Some(unsafe { std::str::from_utf8_unchecked(text) });
    }
    std::str::from_utf8(text).ok()
}

#[inline]
fn string<'a>(bytes: &mut &'a [u8]) -> Option<&'a str> {
    simdutf8::basic::from_utf8(bytes.split_off(..4 + length(bytes)?)?[4..].strip_suffix(&[0])?).ok()
}

/// A finite Decimal128's mantissa and scale.
#[inline]
fn decimal(bits: u128) -> Option<(i128, i64)> {
    const BIAS: i64 = 6176;
    let (exponent, mantissa) = match bits >> 125 & 3 {
        3 if bits >> 123 & 3 == 3 => return None,
        3 => (bits >> 111, 0),
        _ => (bits >> 113, (bits & ((1 << 113) - 1)) as i128),
    };
    // The standard reads a mantissa of more than 34 digits as zero.
    let mantissa = if mantissa < 10i128.pow(34) {
        mantissa
    } else {
        0
    };
    Some((
        if bits >> 127 == 1 {
            -mantissa
        } else {
            mantissa
        },
        BIAS - (exponent & 0x3fff) as i64,
    ))
}

/// Writes a document as one cell.
pub fn encode(document: &[u8], out: &mut Encoder) -> Result<()> {
    Element {
        tag: DOCUMENT,
        body: document,
    }
    .encode(out, 0)
}

/// Adds a document to a shape, and checks all of its bytes.
pub fn add_to_shape(document: &[u8], shape: &mut Shape, nodes: &mut usize) -> Result<()> {
    Element {
        tag: DOCUMENT,
        body: document,
    }
    .add_to(shape, nodes, 0)
}

impl Element<'_> {
    pub fn value(self, depth: usize) -> Result<Value> {
        let Element { tag, mut body } = self;
        let members = |body| {
            Members::of(body)?
                .map(|member| {
                    member.and_then(|(name, element)| {
                        Ok((name.to_owned(), element.value(deeper(depth)?)?))
                    })
                })
                .collect::<Result<Vec<_>>>()
        };
        match tag {
            DOCUMENT => members(body).map(Value::Object),
            ARRAY => Ok(Value::Array(
                members(body)?.into_iter().map(|(_, item)| item).collect(),
            )),
            CODE_WITH_SCOPE => {
                let code = body
                    .split_off(..4)
                    .and_then(|_| string(&mut body))
                    .ok_or_else(malformed)?;
                Ok(extended::code_with_scope(
                    code,
                    Value::Object(members(body)?),
                ))
            }
            _ => self.scalar().ok_or_else(malformed),
        }
    }

    fn scalar(self) -> Option<Value> {
        let Element { tag, mut body } = self;
        Some(match tag {
            DOUBLE => Value::Float(body.try_get_f64_le().ok()?),
            STRING => Value::text(string(&mut body)?),
            BINARY => {
                let (subtype, mut bytes) = body.get(4..)?.split_first()?;
                if *subtype == extended::OLD_BYTES_SUBTYPE
                    && bytes.try_get_u32_le().ok()? as usize != bytes.len()
                {
                    return None;
                }
                extended::binary(bytes, *subtype)
            }
            UNDEFINED => extended::undefined(),
            OBJECT_ID => Value::ObjectId(body.try_into().ok()?),
            BOOLEAN => Value::Boolean(body.first().filter(|byte| **byte <= 1)? == &1),
            DATE => Value::Instant(i128::from(body.try_get_i64_le().ok()?) * moment::MILLISECOND),
            NULL => Value::Null,
            REGEX => extended::regex(c_string(&mut body)?, c_string(&mut body)?),
            POINTER => {
                extended::pointer(string(&mut body)?, Value::ObjectId(body.try_into().ok()?))
            }
            CODE => extended::code(string(&mut body)?),
            SYMBOL => extended::symbol(string(&mut body)?),
            INT32 => Value::integer(body.try_get_i32_le().ok()?),
            TIMESTAMP => body
                .try_get_u64_le()
                .ok()
                .map(|bits| extended::timestamp((bits >> 32) as u32, bits as u32))?,
            INT64 => Value::integer(body.try_get_i64_le().ok()?),
            DECIMAL => match body.try_get_u128_le().ok()? {
                bits if let Some((mantissa, scale)) = decimal(bits) => {
                    Value::Number(number::scaled(mantissa, scale))
                }
                bits if bits >> 122 & 1 == 1 => Value::Float(f64::NAN),
                bits => Value::Float(if bits >> 127 == 1 {
                    f64::NEG_INFINITY
                } else {
                    f64::INFINITY
                }),
            },
            MIN_KEY => extended::min_key(),
            MAX_KEY => extended::max_key(),
            _ => return None,
        })
    }

    fn add_to(self, shape: &mut Shape, nodes: &mut usize, depth: usize) -> Result<()> {
        let Element { tag, mut body } = self;
        match tag {
            DOCUMENT => {
                shape.count(Kind::Object, false);
                for (guess, member) in Members::of(body)?.enumerate() {
                    match member? {
                        (name, element)
                            if let Some(own) = shape.member(name.as_bytes(), guess, nodes)? =>
                        {
                            element.add_to(own, nodes, deeper(depth)?)?
                        }
                        (_, element) => _ = element.value(deeper(depth)?)?,
                    }
                }
            }
            ARRAY => {
                shape.count(Kind::Array, false);
                shape.filled_arrays += u64::from(body.len() > 5);
                Members::of(body)?.try_for_each(|item| {
                    item?.1.add_to(
                        shape.elements.get_or_insert_default(),
                        nodes,
                        deeper(depth)?,
                    )
                })?;
            }
            STRING => string(&mut body)
                .map(|_| shape.count(Kind::Text, false))
                .ok_or_else(malformed)?,
            INT32 | INT64 => shape.count(Kind::Number, false),
            DECIMAL => shape.count(Kind::Number, true),
            _ => shape.count(self.value(depth)?.kind(), false),
        }
        Ok(())
    }

    /// Writes the cell of what [`Element::value`] gives.
    fn encode(self, out: &mut Encoder, depth: usize) -> Result<()> {
        let Element { tag, mut body } = self;
        match tag {
            DOCUMENT => {
                let object = out.open_object();
                for member in Members::of(body)? {
                    let (name, element) = member?;
                    out.text(name);
                    element.encode(out, deeper(depth)?)?;
                }
                out.close(object);
            }
            ARRAY => {
                let array = out.open_array();
                for item in Members::of(body)? {
                    item?.1.encode(out, deeper(depth)?)?;
                }
                out.close(array);
            }
            STRING => out.text(string(&mut body).ok_or_else(malformed)?),
            INT32 if let Ok(integer) = body.try_get_i32_le() => out.integer(integer.into()),
            INT64 if let Ok(integer) = body.try_get_i64_le() => out.integer(integer),
            DOUBLE if let Ok(float) = body.try_get_f64_le() => out.float(float),
            DATE if let Ok(millis) = body.try_get_i64_le() => {
                out.timestamp(i128::from(millis) * 1000, true)
            }
            DECIMAL
                if let Some((mantissa, scale)) = body.try_get_u128_le().ok().and_then(decimal) =>
            {
                out.decimal(mantissa, scale as i32)
            }
            _ => out.value(&self.value(depth)?),
        }
        Ok(())
    }
}
