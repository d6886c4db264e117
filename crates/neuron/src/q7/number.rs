//! Numbers as people who work with memory maps write them.

use npuscope_ledger::text::grouped;

const UNITS: [(&str, u32); 3] = [("GiB", 30), ("MiB", 20), ("KiB", 10)];

/// A decimal or `0x` number, with any underscores and an optional `K`, `M` or `G` (or `KiB` and so on).
pub fn parse_number(text: &str) -> Option<u64> {
    let unscaled = text.trim_end_matches(['K', 'M', 'G', 'k', 'm', 'g', 'i']);
    let unscaled = UNITS.iter().find_map(|(unit, _)| text.strip_suffix(unit)).unwrap_or(unscaled);
    let suffix = &text[unscaled.len()..];
    let shift = match suffix {
        "" => 0,
        _ => UNITS.iter().find(|(unit, _)| suffix == *unit || suffix.eq_ignore_ascii_case(&unit[..1]))?.1,
    };
    let hex = unscaled.strip_prefix("0x").or_else(|| unscaled.strip_prefix("0X"));
    let (digits, radix) = hex.map_or((unscaled, 10), |digits| (digits, 16));
    digits.chars().next()?.to_digit(radix)?;
    let push = |value: u64, digit: char| value.checked_mul(radix.into())?.checked_add(digit.to_digit(radix)?.into());
    digits.chars().filter(|c| *c != '_').try_fold(0, push)?.checked_mul(1 << shift)
}

/// A size, exactly: in the largest binary unit that divides it, or else in bytes.
pub fn binary_size(bytes: u64) -> String {
    match UNITS.iter().find(|(_, shift)| bytes > 0 && bytes.trailing_zeros() >= *shift) {
        Some((unit, shift)) => format!("{} {unit}", grouped(bytes >> shift)),
        None => format!("{} B", grouped(bytes)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_in_every_usual_spelling() {
        for text in ["16384", "0x4000", "0X40_00", "16K", "16k", "16KiB", "0x10K"] {
            assert_eq!(parse_number(text), Some(16384), "{text}");
        }
        assert_eq!(parse_number("0xB"), Some(11));
        for text in ["", "K", "0x", "_1", "1,024", "1KB", "1KK", "-1", "0x1_0000_0000_0000_0000", "99999999999G"] {
            assert_eq!(parse_number(text), None, "{text}");
        }
    }

    #[test]
    fn sizes_are_never_rounded() {
        assert_eq!([0, 0x850, 0x20_0000, 24 << 30].map(binary_size), ["0 B", "2,128 B", "2 MiB", "24 GiB"]);
    }
}
