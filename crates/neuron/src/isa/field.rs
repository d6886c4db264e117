//! How one value is read from a slot, written to it and printed, and the macros that build layouts from such values.

use std::fmt::{self, Write};

/// A little-endian value at a fixed place in a slot.
pub(super) trait Field: Sized {
    const SIZE: usize;

    /// Reads from the start of `bytes`.
    fn read(bytes: &[u8]) -> Self;

    /// Writes to the start of `bytes`.
    fn write(&self, bytes: &mut [u8]);

    fn print(&self, out: &mut dyn Write) -> fmt::Result;
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Field for $number {
            const SIZE: usize = size_of::<Self>();

            #[inline]
            fn read(bytes: &[u8]) -> Self {
                Self::from_le_bytes(*bytes.first_chunk().expect("layouts fit their slot"))
            }

            fn write(&self, bytes: &mut [u8]) {
                bytes[..Self::SIZE].copy_from_slice(&self.to_le_bytes());
            }

            fn print(&self, out: &mut dyn Write) -> fmt::Result {
                write!(out, "{self:?}")
            }
        }
    )*};
}

numbers!(u8, u16, u32, u64, i16, i32, f32);

impl<T: Field, const N: usize> Field for [T; N] {
    const SIZE: usize = N * T::SIZE;

    #[inline]
    fn read(bytes: &[u8]) -> Self {
        std::array::from_fn(|index| T::read(&bytes[index * T::SIZE..]))
    }

    fn write(&self, bytes: &mut [u8]) {
        for (item, bytes) in self.iter().zip(bytes.chunks_mut(T::SIZE)) {
            item.write(bytes);
        }
    }

    fn print(&self, out: &mut dyn Write) -> fmt::Result {
        for (index, item) in self.iter().enumerate() {
            out.write_char(if index == 0 { '[' } else { ',' })?;
            item.print(out)?;
        }
        out.write_char(']')
    }
}

/// Makes a one-field wrapper a [`Field`] that prints through `Display`.
macro_rules! transparent_field {
    ($name:ident($inner:ty)) => {
        impl $crate::isa::field::Field for $name {
            const SIZE: usize = <$inner as $crate::isa::field::Field>::SIZE;

            #[inline]
            fn read(bytes: &[u8]) -> Self {
                Self($crate::isa::field::Field::read(bytes))
            }

            fn write(&self, bytes: &mut [u8]) {
                $crate::isa::field::Field::write(&self.0, bytes);
            }

            fn print(&self, out: &mut dyn std::fmt::Write) -> std::fmt::Result {
                write!(out, "{self}")
            }
        }
    };
}

/// Declares one-byte enumerations. They are open: a file may hold a value that has no name.
macro_rules! codes {
    ($($(#[$doc:meta])* $name:ident { $($constant:ident = $value:literal),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name(pub u8);

        impl $name {
            $(#[doc = concat!("Code ", $value, ".")] pub const $constant: Self = Self($value);)*

            /// The constant's name, if this value has one.
            pub fn name(self) -> Option<&'static str> {
                match self.0 {
                    $($value => Some(stringify!($constant)),)*
                    _ => None,
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match self.name() {
                    Some(name) => f.write_str(&name.to_ascii_lowercase()),
                    None => write!(f, "{}", self.0),
                }
            }
        }

        $crate::isa::field::transparent_field!($name(u8));
    )*};
}

/// Declares slot layouts. A field is `byte offset => name: type, "meaning";`.
macro_rules! layouts {
    ($($(#[$doc:meta])* $name:ident { $($at:literal => $field:ident: $type:ty, $meaning:literal;)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        pub struct $name {
            $(#[doc = $meaning] pub $field: $type,)*
        }

        const _: () = assert!($crate::isa::field::are_disjoint(&[$(($at, <$type as $crate::isa::field::Field>::SIZE)),*]));

        impl $name {
            #[inline]
            pub(in $crate::isa) fn decode(slot: &$crate::isa::Slot) -> Self {
                Self { $($field: $crate::isa::field::Field::read(&slot[$at..]),)* }
            }

            pub(in $crate::isa) fn encode(&self, slot: &mut $crate::isa::Slot) {
                $($crate::isa::field::Field::write(&self.$field, &mut slot[$at..]);)*
            }

            pub(in $crate::isa) fn print(&self, out: &mut dyn std::fmt::Write) -> std::fmt::Result {
                $(
                    out.write_str(concat!(" ", stringify!($field), "="))?;
                    $crate::isa::field::Field::print(&self.$field, out)?;
                )*
                Ok(())
            }

            /// One bit for each byte of the slot that a field covers.
            pub(in $crate::isa) const COVERED: u64 =
                0 $(| $crate::isa::field::byte_mask($at, <$type as $crate::isa::field::Field>::SIZE))*;
        }
    )*};
}

pub(super) use {codes, layouts, transparent_field};

/// The opcode, length and events come before any operand.
pub(super) const HEADER_BYTES: usize = 12;

/// One bit for each of `size` bytes from offset `at`.
pub(super) const fn byte_mask(at: usize, size: usize) -> u64 {
    assert!(at + size <= super::SLOT_BYTES);
    ((1 << size) - 1) << at
}

/// Whether `(offset, size)` fields overlap neither the header nor each other.
pub(super) const fn are_disjoint(mut fields: &[(usize, usize)]) -> bool {
    let mut taken = byte_mask(0, HEADER_BYTES);
    while let [(at, size), rest @ ..] = fields {
        if taken & byte_mask(*at, *size) != 0 {
            return false;
        }
        taken |= byte_mask(*at, *size);
        fields = rest;
    }
    true
}
