//! Values that stay text until they are needed.

use std::str::FromStr;

use jiter::{Jiter, JiterError, Peek};

/// A valid JSON value as the file has it, or nothing for a key that is absent.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub(crate) struct Raw<'a>(pub &'a [u8]);

impl<'a> Raw<'a> {
    /// Moves past the parser's next value.
    #[inline]
    pub(crate) fn next(parser: &mut Jiter<'a>) -> Result<Self, JiterError> {
        let peek = parser.peek()?;
        let start = parser.current_index();
        match peek {
            Peek::String => drop(parser.known_bytes()?),
            _ if peek.is_num() => drop(parser.known_number_bytes(peek)?),
            _ => parser.known_skip(peek)?,
        }
        Ok(Self(parser.slice_to_current(start)))
    }

    pub(crate) fn is_absent(self) -> bool {
        self.0.is_empty()
    }

    /// Without quotes or a final `.0`, since producers and scripts write the same number with and without them.
    #[inline]
    pub(crate) fn bare(self) -> &'a [u8] {
        match self.0 {
            [b'"', inside @ .., b'"'] => inside,
            [whole @ .., b'.', b'0'] => whole,
            other => other,
        }
    }

    /// With escapes resolved and invalid UTF-8 replaced.
    pub(crate) fn text(self) -> String {
        let valid = String::from_utf8_lossy(self.0);
        match Jiter::new(valid.as_bytes()).next_str() {
            Ok(text) => text.to_owned(),
            Err(_) => String::from_utf8_lossy(self.bare()).into_owned(),
        }
    }

    pub(crate) fn number<T: FromStr>(self) -> Option<T> {
        str::from_utf8(self.bare()).ok()?.parse().ok()
    }

    /// The keys and values of an object. Anything else has none.
    pub(crate) fn members(self) -> impl Iterator<Item = (Raw<'a>, Raw<'a>)> {
        let mut parser = Jiter::new(self.0).with_allow_inf_nan();
        let mut is_first = true;
        std::iter::from_fn(move || {
            let start = parser.current_index();
            let is_first = std::mem::take(&mut is_first);
            let length = if is_first { parser.next_object_bytes() } else { parser.next_key_bytes() }.ok()??.len();
            let with_punctuation = parser.slice_to_current(start);
            let quote = memchr::memchr(b'"', with_punctuation)?;
            let key = Self(with_punctuation.get(quote..quote + length + 2)?);
            Some((key, Self::next(&mut parser).ok()?))
        })
    }

    /// The value of one key of an object.
    pub(crate) fn get(self, key: &str) -> Raw<'a> {
        self.members().find(|(own, _)| own.bare() == key.as_bytes()).map_or_else(Raw::default, |(_, value)| value)
    }

    /// The elements of an array. Anything else has none.
    pub(crate) fn elements(self) -> impl Iterator<Item = Raw<'a>> {
        let mut parser = Jiter::new(self.0).with_allow_inf_nan();
        let mut is_first = true;
        std::iter::from_fn(move || {
            if std::mem::take(&mut is_first) { parser.next_array() } else { parser.array_step() }.ok()??;
            Self::next(&mut parser).ok()
        })
    }

    /// Microseconds as the nearest nanosecond. A double would round a date to a quarter of a microsecond.
    pub(crate) fn nanoseconds(self) -> Option<i64> {
        let (is_negative, unsigned) = match self.bare() {
            [b'-', rest @ ..] => (true, rest),
            other => (false, other),
        };
        let (decimal, exponent) = match unsigned.iter().position(|byte| byte.eq_ignore_ascii_case(&b'e')) {
            Some(mark) => (&unsigned[..mark], Raw(&unsigned[mark + 1..]).number::<i16>()?),
            None => (unsigned, 0),
        };
        let (whole, fraction) = match decimal.iter().position(|&byte| byte == b'.') {
            Some(point) => (&decimal[..point], &decimal[point + 1..]),
            None => (decimal, &[][..]),
        };
        if whole.is_empty() {
            return None;
        }
        // How many more digits are whole nanoseconds. The one after them rounds.
        let mut wanted = whole.len() as i64 + 3 + i64::from(exponent);
        let mut nanoseconds: i64 = 0;
        for &byte in whole.iter().chain(fraction) {
            let digit = i64::from(char::from(byte).to_digit(10)?);
            match wanted {
                1.. => nanoseconds = nanoseconds.checked_mul(10)?.checked_add(digit)?,
                0 => nanoseconds = nanoseconds.checked_add(i64::from(digit >= 5))?,
                _ => {}
            }
            wanted -= 1;
        }
        if wanted > 0 && nanoseconds > 0 {
            nanoseconds = nanoseconds.checked_mul(10_i64.checked_pow(wanted as u32)?)?;
        }
        Some(if is_negative { -nanoseconds } else { nanoseconds })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_exact_decimals() {
        let expected = [
            ("1712195495519689.047", Some(1_712_195_495_519_689_047)),
            ("\"12\"", Some(12_000)),
            ("-0.5", Some(-500)),
            ("1e-06", Some(0)),
            ("0.0005", Some(1)),
            ("1.5E+3", Some(1_500_000)),
            ("1e30", None),
            ("null", None),
            ("", None),
        ];
        for (text, nanoseconds) in expected {
            assert_eq!(Raw(text.as_bytes()).nanoseconds(), nanoseconds, "{text}");
        }
    }

    #[test]
    fn a_whole_number_may_have_quotes_or_a_point() {
        assert_eq!(["7", "\"7\"", "7.0"].map(|text| Raw(text.as_bytes()).number()), [Some(7_u32); 3]);
    }

    #[test]
    fn members_and_elements_keep_their_text() {
        let object = Raw(br#"{ "a" : [1, "x\"y"], "b\u00e9": {} }"#);
        assert_eq!(object.members().map(|(key, _)| key.text()).collect::<Vec<_>>(), ["a", "bé"]);
        assert_eq!(object.get("a").elements().map(Raw::text).collect::<Vec<_>>(), ["1", "x\"y"]);
        assert!(object.get("c").is_absent());
    }
}
