//! Exact decimals of any width.

use std::fmt::Write;
use std::str::FromStr;

use bigdecimal::num_bigint::Sign;
use bigdecimal::{BigDecimal, Zero};

/// Text with more digits, or a larger exponent, is not read as a number. PostgreSQL's own limit is 147,455 digits.
pub const MAX_DIGITS: usize = 150_000;

/// `f32` or `f64`.
pub trait Float: ryu::Float + FromStr + Into<f64> {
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
/// Of two as short and as near, Ryu takes the even one, as PostgreSQL and Python do. Rust's own printing does not.
pub fn shortest<F: Float>(float: &F) -> Option<BigDecimal> {
    let text = (*float)
        .into()
        .is_finite()
        .then(|| ryu::Buffer::new().format_finite(*float).to_owned())?;
    text.strip_suffix(".0").unwrap_or(&text).parse().ok()
}

/// The float whose shortest decimal is `number`.
pub fn as_float<F: Float>(number: &BigDecimal) -> Option<F> {
    let float: F = nearest_float(number)?;
    (shortest(&float)? == *number).then_some(float)
}

/// As [`as_float`], but also for the digits that PostgreSQL prints in place of a shortest decimal that lies
/// exactly halfway between two floats, such as 9.999999999999999e22 for 1e23.
pub fn as_printed_float<F: Float>(number: &BigDecimal) -> Option<F> {
    let float: F = nearest_float(number)?;
    let short = shortest(&float)?;
    if short == *number {
        return Some(float);
    }
    let exact = |float: F| BigDecimal::try_from(float.into()).ok();
    let (own, (digits, exponent)) = (exact(float)?, significant(number));
    let halfway = float
        .neighbours()
        .into_iter()
        .filter_map(exact)
        .any(|other| other + &own == short.double());
    (halfway && (number - own).abs().double() <= scaled(1, digits.len() as i64 - exponent))
        .then_some(float)
}

pub fn nearest_float<F: FromStr>(number: &BigDecimal) -> Option<F> {
    let (digits, scale) = number.as_bigint_and_scale();
    format!("{digits}e{}", -scale).parse().ok()
}

/// `mantissa` × 10⁻ˢᶜᵃˡᵉ
pub fn scaled(mantissa: i128, scale: i64) -> BigDecimal {
    BigDecimal::new(mantissa.into(), scale)
}

/// Digits after the point, trailing zeros aside.
pub fn fraction_digits(number: &BigDecimal) -> i64 {
    let (digits, exponent) = significant(number);
    (digits.len() as i64 - exponent).max(0)
}

pub fn whole_digits(number: &BigDecimal) -> i64 {
    significant(number).1.max(0)
}

/// The digits without trailing zeros, and the power of ten by which `0.digits` is the number.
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

/// Writes text that is the same for equal numbers and sorts as they do.
pub fn write_ordered(number: &BigDecimal, out: &mut String) {
    // Keeps every exponent within `MAX_DIGITS` positive and seven digits wide.
    const BIAS: i64 = 5_000_000;
    let (digits, exponent) = significant(number);
    match number.sign() {
        Sign::NoSign => out.push('1'),
        Sign::Plus => _ = write!(out, "2{}{digits}", BIAS + exponent),
        Sign::Minus => {
            _ = write!(out, "0{}", BIAS - exponent);
            out.extend(digits.bytes().map(|digit| char::from(b'9' - digit + b'0')));
            out.push('~');
        }
    }
}

/// Reads a number as JSON spells it, or with no zero before the point. `007` and `+7` are not numbers.
pub fn parse(text: &str) -> Option<BigDecimal> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let small = exponent
        .parse::<i64>()
        .is_ok_and(|exponent| exponent.unsigned_abs() <= MAX_DIGITS as u64);
    (small && is_plain(mantissa)).then(|| text.parse().ok())?
}

/// Whether [`parse`] takes `text`, and it has no exponent.
pub fn is_plain(text: &str) -> bool {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let whole = |part: &str| digits(part) && (part == "0" || !part.starts_with('0'));
    text.len() <= MAX_DIGITS
        && match unsigned.split_once('.') {
            Some((before, after)) => (before.is_empty() || whole(before)) && digits(after),
            None => whole(unsigned),
        }
}
