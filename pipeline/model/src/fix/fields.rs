//! Walks the fields of one message, without copying.

use super::SOH;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Field<'a> {
    pub tag: u32,
    pub value: &'a [u8],
}

/// Where in a message, counted in bytes from 0, the fields stop making sense.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("expected a tag number and `=` at byte {0}")]
    Tag(usize),
    #[error("the data field at byte {0} does not have the length that was given for it")]
    Data(usize),
}

/// It ends after the first error.
#[derive(Debug, Clone)]
pub struct Fields<'a> {
    message: &'a [u8],
    at: usize,
    delimiter: u8,
    /// The tag and length of the data field that the last field announced.
    data: Option<(u32, usize)>,
}

/// The fields in order. The delimiter is SOH or `|`, whichever ends the first field.
#[inline]
pub fn fields(message: &[u8]) -> Fields<'_> {
    let delimiter = message.iter().copied().find(|byte| matches!(*byte, SOH | b'|')).unwrap_or(SOH);
    Fields { message, at: 0, delimiter, data: None }
}

/// The value of the first field with this tag.
#[inline]
pub fn find(message: &[u8], tag: u32) -> Option<&[u8]> {
    fields(message).map_while(Result::ok).find(|field| field.tag == tag).map(|field| field.value)
}

/// A value of 1 to 18 digits and nothing else, so it also fits an `i64`.
#[inline]
pub fn number(value: &[u8]) -> Option<u64> {
    let digit = |sum: u64, byte: &u8| byte.is_ascii_digit().then(|| sum * 10 + u64::from(byte - b'0'));
    (1..=18).contains(&value.len()).then(|| value.iter().try_fold(0, digit))?
}

/// The data field, which may hold the delimiter, whose length this tag gives.
#[inline]
fn data_tag(length_tag: u32) -> Option<u32> {
    match length_tag {
        93 => Some(89),
        90 | 95 | 212 | 348 | 350 | 352 | 354 | 356 | 358 | 360 | 362 | 364 | 445 | 618 | 621 | 1184
        | 1277 | 1280 | 1282 | 1397 | 1401 | 1403 | 1468 => Some(length_tag + 1),
        _ => None,
    }
}

impl<'a> Fields<'a> {
    #[inline]
    fn read(&mut self) -> Result<Field<'a>, Malformed> {
        let start = std::mem::replace(&mut self.at, self.message.len());
        let rest = &self.message[start..];
        let (mut tag, mut digits) = (0, 0);
        while let Some(digit @ b'0'..=b'9') = rest.get(digits).filter(|_| digits < 9) {
            (tag, digits) = (tag * 10 + u32::from(digit - b'0'), digits + 1);
        }
        if digits == 0 || rest.get(digits) != Some(&b'=') {
            return Err(Malformed::Tag(start));
        }
        let rest = &rest[digits + 1..];
        let length = match self.data.take() {
            Some((data, length)) if data == tag && rest.get(length) == Some(&self.delimiter) => length,
            Some((data, _)) if data == tag => return Err(Malformed::Data(start)),
            // Values are too short for a vectorised search to pay.
            _ => rest.iter().position(|byte| *byte == self.delimiter).unwrap_or(rest.len()),
        };
        let value = &rest[..length];
        self.data = data_tag(tag).and_then(|data| Some((data, usize::try_from(number(value)?).ok()?)));
        self.at = start + digits + length + 2;
        Ok(Field { tag, value })
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = Result<Field<'a>, Malformed>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        (self.at < self.message.len()).then(|| self.read())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_data_field_may_hold_the_delimiter() {
        let message = b"8=FIX.4.4|95=6|96=|55=no|55=yes|58=|10=000";
        assert_eq!(find(message, 96), Some(&b"|55=no"[..]));
        assert_eq!(find(message, 55), Some(&b"yes"[..]));
        assert_eq!(
            fields(message).map(|field| field.unwrap().tag).collect::<Vec<_>>(),
            [8, 95, 96, 55, 58, 10]
        );
    }

    #[test]
    fn a_bar_is_text_where_soh_delimits() {
        assert_eq!(find(b"8=FIX.4.4\x0158=a|b\x01", 58), Some(&b"a|b"[..]));
    }

    #[test]
    fn the_first_error_is_placed_and_final() {
        let last = |message: &'static str| fields(message.as_bytes()).last().unwrap();
        assert_eq!(last("8=F|x=1|55=A|"), Err(Malformed::Tag(4)));
        assert_eq!(last("8=F|99999999999=1|"), Err(Malformed::Tag(4)));
        assert_eq!(last("95=999999999999|96=a|55=A|"), Err(Malformed::Data(16)));
    }
}
