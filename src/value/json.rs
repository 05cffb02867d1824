//! JSON to values and back, keeping every digit and every repeated member.

use std::fmt;

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, LinePosition, Peek};

use super::{MAX_DEPTH, Value, number};

/// Why text is not JSON that can be compared.
#[derive(Debug)]
pub enum JsonError {
    /// What is wrong, and where.
    Syntax(String),
    TooDeep,
    LongNumber,
}

impl fmt::Display for JsonError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            JsonError::Syntax(cause) => f.write_str(cause),
            JsonError::TooDeep => {
                write!(f, "nesting is deeper than the limit of {MAX_DEPTH} levels")
            }
            JsonError::LongNumber => write!(
                f,
                "a number is past the limit of {} digits",
                number::MAX_DIGITS
            ),
        }
    }
}

/// The start of a JSON value. For a scalar, that is all of it.
pub enum Token<'a> {
    Null,
    Boolean(bool),
    /// As it is written, so that no digit is lost.
    Number(&'a str),
    Text(&'a str),
    Array,
    Object,
}

/// Reads JSON text token by token, in one pass.
pub struct Tokens<'a> {
    text: &'a str,
    /// It reads `text` from the byte `offset` on.
    parser: Jiter<'a>,
    offset: usize,
}

fn syntax_error(text: &str, offset: usize, error: JiterError) -> JsonError {
    let position = LinePosition::find(text.as_bytes(), offset + error.index);
    JsonError::Syntax(format!("{} at {position}", error.error_type))
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Tokens<'a> {
        Tokens {
            text,
            parser: Jiter::new(text.as_bytes()),
            offset: 0,
        }
    }

    /// The byte of the text at which reading goes on.
    pub fn position(&self) -> usize {
        self.offset + self.parser.current_index()
    }

    /// Goes on reading at the byte `position`.
    pub fn seek(&mut self, position: usize) {
        self.parser = Jiter::new(&self.text.as_bytes()[position..]);
        self.offset = position;
    }

    /// The next value's start. `depth` is the number of arrays and objects around it.
    #[inline]
    pub fn next(&mut self, depth: usize) -> Result<Token<'_>, JsonError> {
        let (text, offset) = (self.text, self.offset);
        let wrong = |error| syntax_error(text, offset, error);
        match self.parser.peek().map_err(wrong)? {
            Peek::Array | Peek::Object if depth >= MAX_DEPTH => Err(JsonError::TooDeep),
            Peek::Array => Ok(Token::Array),
            Peek::Object => Ok(Token::Object),
            Peek::String => self.parser.known_str().map(Token::Text).map_err(wrong),
            Peek::Null => self
                .parser
                .known_null()
                .map(|()| Token::Null)
                .map_err(wrong),
            peek @ (Peek::True | Peek::False) => self
                .parser
                .known_bool(peek)
                .map(Token::Boolean)
                .map_err(wrong),
            peek => self.number(peek).map(Token::Number),
        }
    }

    #[inline]
    fn number(&mut self, peek: Peek) -> Result<&'a str, JsonError> {
        const TOO_LONG: JiterErrorType = JiterErrorType::JsonError(JsonErrorType::NumberOutOfRange);
        let start = self.position();
        match self.parser.known_number_bytes(peek).map(drop) {
            Ok(()) => {}
            // The parser stops at 4,300 digits, and PostgreSQL writes far longer numbers.
            Err(error) if error.error_type == TOO_LONG => {
                let is_in_number = |byte: &u8| byte.is_ascii_digit() || b"+-.eE".contains(byte);
                let length = self.text[start..].bytes().take_while(is_in_number).count();
                self.seek(start + length);
            }
            Err(error) => return Err(syntax_error(self.text, self.offset, error)),
        }
        Ok(&self.text[start..self.position()])
    }

    /// Whether the array has another item. `is_first` is true right after [`Token::Array`].
    #[inline]
    pub fn has_item(&mut self, is_first: bool) -> Result<bool, JsonError> {
        let item = if is_first {
            self.parser.known_array()
        } else {
            self.parser.array_step()
        };
        item.map(|item| item.is_some())
            .map_err(|error| syntax_error(self.text, self.offset, error))
    }

    /// The name of the object's next member. `is_first` is true right after [`Token::Object`].
    #[inline]
    pub fn member_name(&mut self, is_first: bool) -> Result<Option<&str>, JsonError> {
        let name = if is_first {
            self.parser.known_object()
        } else {
            self.parser.next_key()
        };
        name.map_err(|error| syntax_error(self.text, self.offset, error))
    }

    /// The next value, whole.
    pub fn value(&mut self, depth: usize) -> Result<Value, JsonError> {
        Ok(match self.next(depth)? {
            Token::Null => Value::Null,
            Token::Boolean(truth) => Value::Boolean(truth),
            Token::Number(text) => Value::Number(number::parse(text).ok_or(JsonError::LongNumber)?),
            Token::Text(text) => Value::text(text),
            Token::Array => {
                let mut items = Vec::new();
                while self.has_item(items.is_empty())? {
                    items.push(self.value(depth + 1)?);
                }
                Value::Array(items)
            }
            Token::Object => {
                let mut members = Vec::new();
                while let Some(name) = self.member_name(members.is_empty())? {
                    members.push((name.to_owned(), self.value(depth + 1)?));
                }
                Value::Object(members)
            }
        })
    }

    /// Fails unless only white space is left.
    pub fn finish(mut self) -> Result<(), JsonError> {
        self.parser
            .finish()
            .map_err(|error| syntax_error(self.text, self.offset, error))
    }
}

pub fn parse(text: &str) -> Result<Value, JsonError> {
    let mut tokens = Tokens::new(text);
    let value = tokens.value(0)?;
    tokens.finish()?;
    Ok(value)
}

/// JSON for `value`. What JSON has no type for is written as a string of its usual spelling.
pub fn spell(value: &Value) -> String {
    spell_with(value, &|_| None)
}

/// As [`spell`], but `special` may give the JSON for a value first.
pub fn spell_with(value: &Value, special: &dyn Fn(&Value) -> Option<String>) -> String {
    let mut out = String::new();
    write(value, special, &mut out);
    out
}

pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn write(value: &Value, special: &dyn Fn(&Value) -> Option<String>, out: &mut String) {
    if let Some(text) = special(value) {
        return out.push_str(&text);
    }
    match value {
        Value::Null | Value::Absent => out.push_str("null"),
        Value::Json(inner) => write(inner, special, out),
        Value::Array(items) => {
            out.push('[');
            for (index, item) in items.iter().enumerate() {
                out.push_str(if index > 0 { "," } else { "" });
                write(item, special, out);
            }
            out.push(']');
        }
        Value::Object(members) => {
            out.push('{');
            for (index, (name, member)) in members.iter().enumerate() {
                out.push_str(if index > 0 { "," } else { "" });
                out.push_str(&quoted(name));
                out.push(':');
                write(member, special, out);
            }
            out.push('}');
        }
        Value::Boolean(_) | Value::Number(_) => out.push_str(&value.to_string()),
        Value::Real(real) if real.is_finite() => out.push_str(&value.to_string()),
        Value::Float(float) if float.is_finite() => out.push_str(&value.to_string()),
        other => out.push_str(&quoted(&other.to_string())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_digit_and_every_repeated_member_is_kept() {
        let long = "7".repeat(20_000);
        for text in [
            r#"{"a":1.10,"a":[0.1000000000000000000001,{}]}"#,
            &format!("[{long},1]"),
        ] {
            assert_eq!(spell(&parse(text).unwrap()), text);
        }
    }

    #[test]
    fn what_is_not_json_is_refused() {
        for text in [
            "",
            "[1,]",
            "{\"a\":1,}",
            "1 2",
            "01",
            "NaN",
            "1.",
            "\"\\ud800\"",
            "[1",
        ] {
            assert!(matches!(parse(text), Err(JsonError::Syntax(_))), "{text}");
        }
        assert!(matches!(
            parse(&"[".repeat(MAX_DEPTH + 1)),
            Err(JsonError::TooDeep)
        ));
        assert!(matches!(parse("1e999999"), Err(JsonError::LongNumber)));
    }
}
