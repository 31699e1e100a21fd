//! Unsigned LEB128. Every stored entry has lengths in this encoding, so it is written by hand and inlined.

/// Appends `number` to `output`.
#[inline]
pub fn write_u32(output: &mut Vec<u8>, mut number: u32) {
    while number >= 0x80 {
        output.push(number as u8 | 0x80);
        number >>= 7;
    }
    output.push(number as u8);
}

/// Removes one number from the front of `bytes`. Returns `None` if the number is truncated or exceeds `u32::MAX`.
#[inline(always)]
pub fn read_u32(bytes: &mut &[u8]) -> Option<u32> {
    let mut number = 0;
    for shift in [0, 7, 14, 21, 28] {
        let byte = *bytes.split_off_first()?;
        number |= u32::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return (shift < 28 || byte < 0x10).then_some(number);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    #[test]
    fn matches_postcard_encoding() {
        for number in (0..32).flat_map(|bit| [(1u32 << bit) - 1, 1 << bit]).chain([u32::MAX]) {
            let mut bytes = Vec::new();
            super::write_u32(&mut bytes, number);
            assert_eq!(bytes, postcard::to_vec(&number).unwrap());
            assert_eq!(super::read_u32(&mut &bytes[..]), Some(number));
            assert_eq!(super::read_u32(&mut &bytes[..bytes.len() - 1]), None);
        }
        assert_eq!(super::read_u32(&mut &[0xff, 0xff, 0xff, 0xff, 0x10][..]), None);
    }
}
