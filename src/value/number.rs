//! Exact decimals of any width: parsing them, ordering them as text, and converting floats.

use std::fmt::Write;
use std::str::FromStr;

use bigdecimal::num_bigint::Sign;
use bigdecimal::{BigDecimal, Zero};

/// Text with more digits, or a larger exponent, is not read as a number. PostgreSQL's own limit is
/// 147,455 digits.
pub const MAX_DIGITS: usize = 150_000;

/// `f32` or `f64`.
pub trait Float: ryu::Float + FromStr + Into<f64> {
    /// The floats just below and just above this one.
    fn neighbours(self) -> [Self; 2];
}

impl Float for f32 {
    fn neighbours(self) -> [f32; 2] {
        [self.next_down(), self.next_up()]
    }
}

impl Float for f64 {
    fn neighbours(self) -> [f64; 2] {
        [self.next_down(), self.next_up()]
    }
}

/// The shortest decimal that reads back as this float, or `None` for NaN and the infinities.
///
/// Of two decimals that are equally short and equally near, Ryu takes the even one, as PostgreSQL
/// and Python do. Rust's own printing does not.
pub fn shortest<F: Float>(float: &F) -> Option<BigDecimal> {
    let wide: f64 = (*float).into();
    if !wide.is_finite() {
        return None;
    }
    let mut buffer = ryu::Buffer::new();
    let text = buffer.format_finite(*float);
    text.strip_suffix(".0").unwrap_or(text).parse().ok()
}

/// The float whose shortest decimal is `number`, if there is one.
pub fn as_float<F: Float>(number: &BigDecimal) -> Option<F> {
    let float: F = nearest_float(number)?;
    (shortest(&float)? == *number).then_some(float)
}

/// Like [`as_float`], but also takes the digits that PostgreSQL prints for the float.
///
/// Those differ where the shortest decimal lies exactly halfway between two floats: PostgreSQL
/// prints 9.999999999999999e22 for 1e23.
pub fn as_printed_float<F: Float>(number: &BigDecimal) -> Option<F> {
    let float: F = nearest_float(number)?;
    let short = shortest(&float)?;
    if short == *number {
        return Some(float);
    }
    let exact = |float: F| BigDecimal::try_from(float.into()).ok();
    let float_value = exact(float)?;
    let shortest_is_halfway = float
        .neighbours()
        .into_iter()
        .filter_map(exact)
        .any(|neighbour| neighbour + &float_value == short.double());
    if !shortest_is_halfway {
        return None;
    }
    // `number` has to be the float's value to within half a unit of its own last digit.
    let (digits, exponent) = significant(number);
    let last_digit_unit = scaled(1, digits.len() as i64 - exponent);
    let error = (number - float_value).abs();
    (error.double() <= last_digit_unit).then_some(float)
}

/// The float nearest to `number`, which need not equal it.
pub fn nearest_float<F: FromStr>(number: &BigDecimal) -> Option<F> {
    let (digits, scale) = number.as_bigint_and_scale();
    format!("{digits}e{}", -scale).parse().ok()
}

/// The decimal `mantissa` × 10⁻ˢᶜᵃˡᵉ, so `scaled(15, 1)` is 1.5.
pub fn scaled(mantissa: i128, scale: i64) -> BigDecimal {
    BigDecimal::new(mantissa.into(), scale)
}

/// The number of digits after the point, without trailing zeros.
pub fn fraction_digits(number: &BigDecimal) -> i64 {
    let (digits, exponent) = significant(number);
    (digits.len() as i64 - exponent).max(0)
}

/// The number of digits before the point, without leading zeros.
pub fn whole_digits(number: &BigDecimal) -> i64 {
    significant(number).1.max(0)
}

/// The digits without trailing zeros, and the power of ten that turns `0.digits` into the number.
///
/// For example, 12.50 gives `("125", 2)`, and zero gives `("", 0)`. The sign is left out.
pub fn significant(number: &BigDecimal) -> (String, i64) {
    if number.is_zero() {
        return (String::new(), 0);
    }
    let (mantissa, scale) = number.as_bigint_and_scale();
    let mut digits = match u64::try_from(mantissa.magnitude()) {
        Ok(small) => small.to_string(),
        Err(_) => mantissa.magnitude().to_string(),
    };
    let exponent = digits.len() as i64 - scale;
    digits.truncate(digits.trim_end_matches('0').len());
    (digits, exponent)
}

/// The number with no trailing zeros and no exponent.
pub fn minimal(number: &BigDecimal) -> BigDecimal {
    number.with_scale(fraction_digits(number))
}

/// Writes text that is the same for equal numbers, and sorts as the numbers do.
///
/// The text is `0`, `1` or `2` for a negative number, zero or a positive number, then the exponent,
/// then the significant digits.
pub fn write_ordered(number: &BigDecimal, out: &mut String) {
    // The bias makes every exponent within `MAX_DIGITS` positive, and seven digits wide.
    const BIAS: i64 = 5_000_000;
    let (digits, exponent) = significant(number);
    match number.sign() {
        Sign::NoSign => out.push('1'),
        Sign::Plus => _ = write!(out, "2{}{digits}", BIAS + exponent),
        Sign::Minus => {
            // A larger magnitude has to sort first, so the exponent and digits are inverted. The
            // final `~` sorts after every digit, which puts -0.1 after -0.12.
            _ = write!(out, "0{}", BIAS - exponent);
            out.extend(digits.bytes().map(|digit| char::from(b'9' - digit + b'0')));
            out.push('~');
        }
    }
}

/// Reads a number as JSON spells it, or with no zero before the point, as in `.5`.
///
/// `007` and `+7` are not numbers.
pub fn parse(text: &str) -> Option<BigDecimal> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let exponent: i64 = exponent.parse().ok()?;
    if exponent.unsigned_abs() > MAX_DIGITS as u64 || !is_plain(mantissa) {
        return None;
    }
    text.parse().ok()
}

/// Whether [`parse`] takes `text`, and it has no exponent.
pub fn is_plain(text: &str) -> bool {
    if text.len() > MAX_DIGITS {
        return false;
    }
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    match unsigned.split_once('.') {
        Some((before, after)) => (before.is_empty() || is_whole(before)) && is_digits(after),
        None => is_whole(unsigned),
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether `text` is digits with no needless zero in front.
fn is_whole(text: &str) -> bool {
    is_digits(text) && (text == "0" || !text.starts_with('0'))
}

#[cfg(test)]
mod tests {
    use super::{parse, write_ordered};

    fn ordered(text: &str) -> String {
        let mut out = String::new();
        write_ordered(&parse(text).unwrap(), &mut out);
        out
    }

    #[test]
    fn ordered_text_sorts_as_the_numbers_do() {
        let ascending = ["-10", "-0.12", "-0.1", "0", "0.1", "0.12", "9", "10"].map(ordered);
        assert!(ascending.windows(2).all(|pair| pair[0] < pair[1]));
        assert_eq!(ordered("100.00"), ordered("1e2"));
    }

    #[test]
    fn text_that_only_looks_like_a_number_is_refused() {
        for text in ["007", "+7", "7.", "-", "", "1e", "1e150001"] {
            assert!(parse(text).is_none(), "{text}");
        }
    }
}
