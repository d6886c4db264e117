//! How long an instruction is, which for bundles depends on how the core was configured.

use std::fmt;

/// One of the two ways in which Vision Q7 cores size a bundle whose first nibble is `0xf`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LengthRule {
    /// Cadence's `ncore2gp`: SUNDA's Q7 cores and custom operators, and the TH1520's DSP.
    A,
    /// MARIANA's Q7 cores, probably CAYMAN's, and Axera's DSP.
    B,
}

impl LengthRule {
    /// The length of the instruction or bundle that `bytes` starts with, which may be more than `bytes` holds.
    ///
    /// `None` if the bytes that decide it are missing, or select no format.
    pub fn length(self, bytes: &[u8]) -> Option<usize> {
        match bytes.first()? & 0xf {
            0xe => Some(16),
            0xf => match (self, bytes.get(3)? & 7) {
                (Self::A, 7) => None,
                (Self::A, 0 | 2 | 4 | 6) | (Self::B, 1 | 5) => Some(8),
                (Self::B, 3 | 7) => Some(10),
                _ => Some(16),
            },
            op0 => scalar_length(op0),
        }
    }
}

impl fmt::Display for LengthRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::A => "A",
            Self::B => "B",
        })
    }
}

/// The length of a scalar instruction, on which all cores agree; `None` for the first byte of a bundle.
pub(super) const fn scalar_length(first_byte: u8) -> Option<usize> {
    match first_byte & 0xf {
        0..=7 => Some(3),
        8..=0xd => Some(2),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::LengthRule::{A, B};

    #[test]
    fn the_rules_differ_only_on_the_fourth_byte_of_a_bundle() {
        let cases: [(&[u8], _, _); 8] = [
            (&[0x36], Some(3), Some(3)),
            (&[0x1d], Some(2), Some(2)),
            (&[0x2e], Some(16), Some(16)),
            (&[0x3f, 0x22, 0x42, 0x9d], Some(16), Some(8)),
            (&[0x3f, 0xf7, 0x42, 0x14], Some(8), Some(16)),
            (&[0x3f, 0, 0, 0x03], Some(16), Some(10)),
            (&[0x3f, 0, 0, 0x0f], None, Some(10)),
            (&[0x3f, 0, 0], None, None),
        ];
        for (bytes, by_a, by_b) in cases {
            assert_eq!((A.length(bytes), B.length(bytes)), (by_a, by_b), "{bytes:02x?}");
        }
    }
}
