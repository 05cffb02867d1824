//! Decimals of up to 38 digits, which need no allocation. Nearly every number in real data is one.

/// `mantissa` × 10⁻ˢᶜᵃˡᵉ
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SmallDecimal {
    pub mantissa: i128,
    pub scale: i32,
}

/// Any number of this many digits fits the mantissa.
const MAX_DIGITS: usize = 38;

/// Up to this many digits are added up in 64 bits, which is several times quicker.
const MAX_DIGITS_IN_64_BITS: usize = 19;

impl SmallDecimal {
    /// Reads what [`super::number::parse`] reads, and with the same scale, unless it has an
    /// exponent or too many digits.
    #[inline]
    pub fn parse(text: &[u8]) -> Option<SmallDecimal> {
        let unsigned = text.strip_prefix(b"-").unwrap_or(text);
        let (whole, fraction) = match unsigned.iter().position(|byte| *byte == b'.') {
            Some(point) if point + 1 == unsigned.len() => return None,
            Some(point) => (&unsigned[..point], &unsigned[point + 1..]),
            None => (unsigned, &[][..]),
        };
        let digits = whole.len() + fraction.len();
        let has_leading_zero = whole.len() > 1 && whole[0] == b'0';
        if digits == 0 || digits > MAX_DIGITS || has_leading_zero {
            return None;
        }
        let magnitude: i128 = if digits <= MAX_DIGITS_IN_64_BITS {
            append_digits(append_digits(0u64, whole)?, fraction)?.into()
        } else {
            append_digits(append_digits(0i128, whole)?, fraction)?
        };
        let is_negative = unsigned.len() < text.len();
        Some(SmallDecimal {
            mantissa: if is_negative { -magnitude } else { magnitude },
            scale: fraction.len() as i32,
        })
    }

    /// The shortest decimal that reads back as `float`, unless that is written with an exponent.
    pub fn of_float(float: f64) -> Option<SmallDecimal> {
        SmallDecimal::parse(ryu::Buffer::new().format(float).as_bytes())
    }

    /// The same number with no zeros after its last fraction digit, and none in an exponent. Two
    /// numbers are equal exactly when these are. `None` if that takes too many digits.
    #[inline]
    pub fn normalized(mut self) -> Option<SmallDecimal> {
        if self.mantissa == 0 {
            self.scale = 0;
        } else if self.scale < 0 {
            let power = 10i128.checked_pow(self.scale.unsigned_abs())?;
            self.mantissa = self.mantissa.checked_mul(power)?;
            self.scale = 0;
        } else if let Ok(mut mantissa) = i64::try_from(self.mantissa) {
            // Dividing 128 bits takes a call.
            while self.scale > 0 && mantissa % 10 == 0 {
                mantissa /= 10;
                self.scale -= 1;
            }
            self.mantissa = mantissa.into();
        } else {
            while self.scale > 0 && self.mantissa % 10 == 0 {
                self.mantissa /= 10;
                self.scale -= 1;
            }
        }
        Some(self)
    }
}

/// `None` if one of `digits` is not a digit.
#[inline]
fn append_digits<N>(mut number: N, digits: &[u8]) -> Option<N>
where
    N: From<u8> + std::ops::Mul<Output = N> + std::ops::Add<Output = N>,
{
    for digit in digits {
        if !digit.is_ascii_digit() {
            return None;
        }
        number = number * N::from(10) + N::from(digit - b'0');
    }
    Some(number)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::number;

    #[test]
    fn text_reads_as_it_does_with_no_limit_of_digits() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut taken = 0;
        for _ in 0..50_000 {
            let length = if random.bool() {
                random.usize(..6)
            } else {
                random.usize(..42)
            };
            let alphabet = if length < 6 {
                "0019.-+e "
            } else {
                "00123456789999999999999."
            };
            let text: String = (0..length)
                .map(|_| random.choice(alphabet.as_bytes()).copied().unwrap() as char)
                .collect();
            let digits = text.bytes().filter(u8::is_ascii_digit).count();
            let Some(small) = SmallDecimal::parse(text.as_bytes()) else {
                assert!(!number::is_plain(&text) || digits > MAX_DIGITS, "{text}");
                continue;
            };
            let expected = number::parse(&text).unwrap().into_bigint_and_scale();
            assert_eq!(
                (small.mantissa.into(), i64::from(small.scale)),
                expected,
                "{text}"
            );
            taken += 1;
        }
        assert!(taken > 5000);
    }

    #[test]
    fn equal_numbers_are_normalized_alike() {
        let normalized = |mantissa, scale| SmallDecimal { mantissa, scale }.normalized();
        assert_eq!(normalized(1500, 3), normalized(15, 1));
        assert_eq!(normalized(15, -2), normalized(150_000, 2));
        assert_eq!(normalized(15 * 10i128.pow(30), 31), normalized(15, 1));
        assert_eq!(normalized(0, 4), normalized(0, -400));
        assert_ne!(normalized(150, 0), normalized(15, 0));
        assert_eq!(normalized(1, -39), None);
    }

    #[test]
    fn a_float_stands_for_its_shortest_decimal() {
        assert_eq!(
            SmallDecimal::of_float(0.1),
            Some(SmallDecimal {
                mantissa: 1,
                scale: 1
            })
        );
        assert_eq!(SmallDecimal::of_float(f64::NAN), None);
        assert_eq!(SmallDecimal::of_float(1e300), None);
    }
}
