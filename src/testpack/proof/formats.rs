//! Patterns that write a date or timestamp as text, and how much of it they keep.

use std::collections::BTreeSet;

use super::domain::{Form, Texts};
use crate::sql::Dialect;
use crate::value::moment;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Part {
    Year,
    Month,
    Day,
    DayOfYear,
    Hour,
    HourOf12,
    HalfOfDay,
    Minute,
    Second,
    /// Of a second, in steps of this many nanoseconds.
    Fraction(i128),
    /// It says nothing that a proof needs, as a weekday or UTC's offset does.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Width {
    Digits,
    /// As many digits as it needs.
    FewestDigits,
    Letters,
    Word,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Piece {
    Field(Part, Width),
    Literal(char),
}

/// Each field's spelling in DuckDB and in Spark, where it has one.
const FIELDS: [(&str, &str, Part, Width); 21] = [
    // Years before 0 and after 9999 have other widths.
    ("%Y", "yyyy", Part::Year, Width::FewestDigits),
    ("%m", "MM", Part::Month, Width::Digits),
    ("%-m", "M", Part::Month, Width::FewestDigits),
    ("%b", "MMM", Part::Month, Width::Letters),
    ("%B", "MMMM", Part::Month, Width::Word),
    ("%d", "dd", Part::Day, Width::Digits),
    ("%-d", "d", Part::Day, Width::FewestDigits),
    ("%j", "DDD", Part::DayOfYear, Width::Digits),
    ("%H", "HH", Part::Hour, Width::Digits),
    ("%-H", "H", Part::Hour, Width::FewestDigits),
    ("%I", "hh", Part::HourOf12, Width::Digits),
    ("%p", "a", Part::HalfOfDay, Width::Letters),
    ("%M", "mm", Part::Minute, Width::Digits),
    ("%S", "ss", Part::Second, Width::Digits),
    (
        "%g",
        "SSS",
        Part::Fraction(moment::MILLISECOND),
        Width::Digits,
    ),
    (
        "%f",
        "SSSSSS",
        Part::Fraction(moment::MICROSECOND),
        Width::Digits,
    ),
    ("%n", "SSSSSSSSS", Part::Fraction(1), Width::Digits),
    ("%a", "EEE", Part::Other, Width::Letters),
    ("%A", "EEEE", Part::Other, Width::Word),
    ("%z", "XXX", Part::Other, Width::Letters),
    ("%Z", "Z", Part::Other, Width::Letters),
];

const SHORTHANDS: [(&str, &str); 4] = [
    ("%T", "%H:%M:%S"),
    ("%X", "%H:%M:%S"),
    ("%x", "%Y-%m-%d"),
    ("%c", "%Y-%m-%d %H:%M:%S"),
];

#[derive(Debug)]
pub struct DateFormat(Vec<Piece>);

impl DateFormat {
    /// `None` if it has a field that is not known here.
    pub fn parse(format: &str, dialect: Dialect) -> Option<DateFormat> {
        match dialect {
            Dialect::DuckDb => strftime_pieces(format),
            Dialect::Spark => java_pieces(format),
        }
        .map(DateFormat)
    }

    /// The nanoseconds down to which its text gives the moment back. `None` if that does not even
    /// give the day.
    pub fn resolution(&self) -> Option<i128> {
        let has = |part: Part| {
            self.0
                .iter()
                .any(|piece| matches!(piece, Piece::Field(own, _) if *own == part))
        };
        let has_day =
            has(Part::Year) && (has(Part::Month) && has(Part::Day) || has(Part::DayOfYear));
        if !has_day || !self.is_unambiguous() {
            return None;
        }
        let units = [
            (
                has(Part::Hour) || has(Part::HourOf12) && has(Part::HalfOfDay),
                moment::HOUR,
            ),
            (has(Part::Minute), moment::MINUTE),
            (has(Part::Second), moment::SECOND),
        ];
        let mut resolution = moment::DAY;
        for (is_there, unit) in units {
            if !is_there {
                return Some(resolution);
            }
            resolution = unit;
        }
        let fractions = [1, moment::MICROSECOND, moment::MILLISECOND];
        Some(
            fractions
                .into_iter()
                .find(|unit| has(Part::Fraction(*unit)))
                .unwrap_or(resolution),
        )
    }

    /// Whether the text can be cut into its fields in only one way. `%-m%-d` gives 111 for two
    /// days.
    fn is_unambiguous(&self) -> bool {
        let varies =
            |piece: &Piece| matches!(piece, Piece::Field(_, Width::FewestDigits | Width::Word));
        let is_ended = |place: usize| match self.0.get(place + 1) {
            Some(Piece::Literal(next)) => !next.is_alphanumeric(),
            Some(Piece::Field(..)) => false,
            None => true,
        };
        let varying: Vec<usize> = (0..self.0.len())
            .filter(|&place| varies(&self.0[place]))
            .collect();
        varying.len() <= 1 || varying.into_iter().all(is_ended)
    }

    pub fn texts(&self) -> Texts {
        let mut alphabet: BTreeSet<char> = "+-0123456789".chars().collect();
        for piece in &self.0 {
            match piece {
                Piece::Literal(character) => _ = alphabet.insert(*character),
                Piece::Field(_, Width::Digits | Width::FewestDigits) => {}
                Piece::Field(_, Width::Letters | Width::Word) => return Texts::default(),
            }
        }
        let is_fixed_digits = |piece: &Piece| matches!(piece, Piece::Field(_, Width::Digits));
        let form = match &self.0[..] {
            [Piece::Field(Part::Year, _), rest @ ..] if rest.iter().all(is_fixed_digits) => {
                Form::DateDigits
            }
            _ => Form::Any,
        };
        Texts {
            shortest: self.0.len() as u64,
            alphabet: Some(alphabet),
            form,
            ..Texts::default()
        }
    }
}

fn strftime_pieces(format: &str) -> Option<Vec<Piece>> {
    let (mut pieces, mut rest) = (Vec::new(), format);
    while let Some(next) = rest.chars().next() {
        if let Some((spelling, _, part, width)) = FIELDS
            .iter()
            .find(|(spelling, ..)| rest.starts_with(spelling))
        {
            pieces.push(Piece::Field(*part, *width));
            rest = &rest[spelling.len()..];
        } else if let Some((short, long)) =
            SHORTHANDS.iter().find(|(short, _)| rest.starts_with(short))
        {
            pieces.extend(strftime_pieces(long)?);
            rest = &rest[short.len()..];
        } else if next == '%' {
            return None;
        } else {
            pieces.push(Piece::Literal(next));
            rest = &rest[next.len_utf8()..];
        }
    }
    Some(pieces)
}

fn java_pieces(format: &str) -> Option<Vec<Piece>> {
    let (mut pieces, mut rest) = (Vec::new(), format);
    while let Some(next) = rest.chars().next() {
        if next == '\'' {
            let (quoted, after) = rest[1..]
                .split_once('\'')
                .filter(|(quoted, _)| !quoted.is_empty())?;
            pieces.extend(quoted.chars().map(Piece::Literal));
            rest = Some(after).filter(|after| !after.starts_with('\''))?;
        } else if next.is_ascii_alphabetic() {
            let (letters, after) = rest.split_at(rest.len() - rest.trim_start_matches(next).len());
            let (_, _, part, width) = FIELDS
                .iter()
                .find(|(_, spelling, ..)| *spelling == letters)?;
            pieces.push(Piece::Field(*part, *width));
            rest = after;
        } else if "[]{}#".contains(next) {
            return None;
        } else {
            pieces.push(Piece::Literal(next));
            rest = &rest[next.len_utf8()..];
        }
    }
    Some(pieces)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_format_keeps_a_moment_down_to_its_first_missing_field() {
        let kept = |format: &str| DateFormat::parse(format, Dialect::DuckDb)?.resolution();
        assert_eq!(kept("%Y%m%d"), Some(moment::DAY));
        assert_eq!(kept("%-d/%-m/%Y %T.%g"), Some(moment::MILLISECOND));
        assert_eq!(kept("%Y-%j %I:%M:%S.%f"), Some(moment::DAY));
        assert_eq!(kept("%Y-%m-%d %H:%S.%f"), Some(moment::HOUR));
        for lossy in ["%Y-%m-%m", "%y-%m-%d", "%G-%m-%d", "%Y-%-m%-d", "%%Y-%m-%d"] {
            assert_eq!(kept(lossy), None, "{lossy}");
        }
        let kept = |format: &str| DateFormat::parse(format, Dialect::Spark)?.resolution();
        assert_eq!(
            kept("yyyy-MM-dd'T'HH:mm:ss.SSSSSS"),
            Some(moment::MICROSECOND)
        );
        assert_eq!(kept("yyyy-mm-dd"), None);
        assert_eq!(kept("'yyyy'-MM-dd"), None);
    }
}
