//! Numbers with separators and a currency, such as `1.234,56` or `($1,234.56)`.

/// How numbers are written, as an example of 1234.56 or 1234 shows it.
#[derive(Clone, Debug, PartialEq)]
pub struct NumberFormat {
    thousands: Option<char>,
    point: char,
    /// What stands before and after each number, such as `$` or `EUR`.
    prefix: String,
    suffix: String,
}

impl NumberFormat {
    /// `None` if `example` is no way to write 1234.56 or 1234, or could be read in two ways.
    pub fn parse(example: &str) -> Option<NumberFormat> {
        let (prefix, rest) = example.split_once('1')?;
        let (thousands, rest) = rest.split_once("234")?;
        let thousands = if thousands.is_empty() {
            None
        } else {
            Some(thousands.parse::<char>().ok()?)
        };
        let (point, suffix) = match rest.split_at_checked(3) {
            Some((",56", suffix)) => (',', suffix),
            Some((".56", suffix)) => ('.', suffix),
            _ if thousands == Some('.') => (',', rest),
            _ => ('.', rest),
        };
        let is_unambiguous = thousands.is_none_or(|mark| mark != point && !mark.is_alphanumeric());
        // A sign or a digit there would be dropped from every number.
        let is_label =
            |text: &str| !text.contains(|c: char| c.is_numeric() || "+-\u{2212}()".contains(c));
        (is_unambiguous && is_label(prefix) && is_label(suffix)).then(|| NumberFormat {
            thousands,
            point,
            prefix: prefix.trim().to_owned(),
            suffix: suffix.trim().to_owned(),
        })
    }

    /// Rewrites a number in the usual spelling. `None` if it is not written in this format.
    pub fn to_usual(&self, text: &str) -> Option<String> {
        if self.prefix.is_empty() && self.suffix.is_empty() {
            return without_separators(text, self.thousands, self.point);
        }
        // An amount that is owed has a minus on either side of its currency, or brackets around it.
        let in_brackets = text
            .strip_prefix('(')
            .and_then(|rest| rest.strip_suffix(')'));
        let (sign, amount) = match in_brackets.or(text.strip_prefix('-')) {
            Some(amount) => ("-", amount),
            None => ("", text),
        };
        let number = amount
            .strip_prefix(&self.prefix)?
            .strip_suffix(&self.suffix)?;
        without_separators(
            &format!("{sign}{}", number.trim()),
            self.thousands,
            self.point,
        )
    }

    /// Writes a number that is in the usual spelling.
    pub fn spell(&self, usual: &str) -> String {
        let number = usual.replace('.', &self.point.to_string());
        format!("{}{number}{}", self.prefix, self.suffix)
    }
}

/// Rewrites a number in the usual spelling, so that `1.234,56` gives `1234.56`.
///
/// Gives `None` if the digits are not grouped in threes, or a stray `.` would pass for the point.
fn without_separators(text: &str, thousands: Option<char>, point: char) -> Option<String> {
    let (whole, fraction) = match text.split_once(point) {
        Some((whole, fraction)) => (whole, Some(fraction)),
        None => (text, None),
    };
    // Spreadsheets write the space between thousands as a no-break space.
    let is_separator = |c: char| {
        Some(c) == thousands || (thousands == Some(' ') && matches!(c, '\u{a0}' | '\u{202f}'))
    };
    let mut groups = whole.split(is_separator);
    let mut plain = groups.next()?.to_owned();
    let first_group_fits = (1..=3).contains(&plain.trim_start_matches('-').len());
    for group in groups {
        if !first_group_fits || group.len() != 3 {
            return None;
        }
        plain.push_str(group);
    }
    if plain.contains('.') {
        return None;
    }
    if let Some(fraction) = fraction {
        plain.push('.');
        plain.push_str(fraction);
    }
    Some(plain)
}

/// Rewrites a number without the spaces around it and the zeros before it, so that `-007` gives `-7`.
pub fn without_padding(text: &str) -> String {
    let text = text.trim_matches(' ');
    let (sign, mut digits) = match text.strip_prefix('-') {
        Some(digits) => ("-", digits),
        None => ("", text),
    };
    while let [b'0', b'0'..=b'9', ..] = digits.as_bytes() {
        digits = &digits[1..];
    }
    format!("{sign}{digits}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousands_come_in_groups_of_three() {
        let plain = |text: &str| without_separators(text, Some('.'), ',');
        assert_eq!(plain("-1.234,56").as_deref(), Some("-1234.56"));
        assert_eq!(plain("1234").as_deref(), Some("1234"));
        assert_eq!(plain("1.5"), None);
        assert_eq!(plain("1234.567"), None);
    }

    #[test]
    fn an_amount_has_just_the_currency_of_its_format() {
        let dollars = NumberFormat::parse("$1,234.56").unwrap();
        for owed in [
            "-$1,000.50",
            "$-1,000.50",
            "($1,000.50)",
            &dollars.spell("-1000.50"),
        ] {
            assert_eq!(dollars.to_usual(owed).as_deref(), Some("-1000.50"));
        }
        assert_eq!(dollars.to_usual("£5.00"), None);
        assert_eq!(dollars.to_usual("5.00"), None);
        let euros = NumberFormat::parse("1.234,56 €").unwrap();
        assert_eq!(euros.to_usual("-5,00\u{a0}€").as_deref(), Some("-5.00"));
        assert_eq!(NumberFormat::parse("-1234.56"), None);
        assert_eq!(NumberFormat::parse("1234.567"), None);
    }

    #[test]
    fn padding_never_takes_the_last_digit() {
        assert_eq!(
            ["000", " -007 ", "00.50", "10"].map(without_padding),
            ["0", "-7", "0.50", "10"]
        );
    }
}
