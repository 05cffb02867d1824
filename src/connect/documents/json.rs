//! Extended JSON straight to cells, in one pass and with no tree of values in between.

use crate::base::{Error, Result};
use crate::rows::Encoder;
use crate::value::json::{JsonError, Token, Tokens};
use crate::value::{SmallDecimal, Value, extended, number};

fn not_json(cause: JsonError) -> Error {
    Error::new(format!("it is not JSON: {cause}"))
}

/// Writes the cell of the value that [`extended::parse`] gives for `text`.
pub fn encode(text: &str, out: &mut Encoder) -> Result<()> {
    let mut tokens = Tokens::new(text);
    encode_value(&mut tokens, 0, out)?;
    tokens.finish().map_err(not_json)
}

fn encode_value(tokens: &mut Tokens, depth: usize, out: &mut Encoder) -> Result<()> {
    match tokens.next(depth).map_err(not_json)? {
        Token::Null => out.null(),
        Token::Boolean(truth) => out.boolean(truth),
        Token::Text(text) => out.text(text),
        Token::Number(text) => match SmallDecimal::parse(text.as_bytes()) {
            Some(small) => out.decimal(small.mantissa, small.scale),
            None => {
                let number = number::parse(text).ok_or_else(|| not_json(JsonError::LongNumber))?;
                out.value(&Value::Number(number));
            }
        },
        Token::Array => {
            let array = out.open_array();
            let mut is_first = true;
            while tokens.has_item(is_first).map_err(not_json)? {
                encode_value(tokens, depth + 1, out)?;
                is_first = false;
            }
            out.close(array);
        }
        Token::Object => encode_object(tokens, depth, out)?,
    }
    Ok(())
}

fn encode_object(tokens: &mut Tokens, depth: usize, out: &mut Encoder) -> Result<()> {
    let start = tokens.position();
    let mut name = tokens.member_name(true).map_err(not_json)?;
    if name.is_some_and(|name| name.starts_with('$')) {
        // It may be a wrapper such as {"$oid": …}, which can be told only from the whole object.
        tokens.seek(start);
        out.value(&extended::from_json(
            tokens.value(depth).map_err(not_json)?,
        )?);
        return Ok(());
    }
    let object = out.open_object();
    while let Some(member) = name {
        out.text(member);
        encode_value(tokens, depth + 1, out)?;
        name = tokens.member_name(false).map_err(not_json)?;
    }
    out.close(object);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cell_holds_what_parsing_gives() {
        let text = r#" {"a": [1.50, -0.0, 1e3, null, {}], "b": { "$oid": "66aa00000000000000000001"},
            "c": {"$other": {"$numberLong": "7"}}, "d": {"e": true, "$oid": "\u00e9"}} "#;
        let mut out = Encoder::default();
        encode(text, &mut out).unwrap();
        let parsed = extended::parse(text).unwrap();
        assert_eq!(
            format!("{:?}", out.row().to_values()),
            format!("{:?}", [parsed])
        );
    }

    #[test]
    fn a_malformed_wrapper_or_trailing_text_is_refused() {
        for text in [
            r#"{"a": {"$oid": "zz"}}"#,
            r#"{"a": 1} x"#,
            r#"{"a": {"$date": 1}"#,
        ] {
            assert!(encode(text, &mut Encoder::default()).is_err(), "{text}");
        }
    }
}
