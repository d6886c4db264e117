//! The names of firmware images: `<generation>_<class>_<engine>_<variant>_<region>`.

use std::fmt;

use crate::Generation;

/// Opens the name of a variant that loads its kernel libraries at run time.
pub(super) const DYNAMIC_KERNEL_LOAD: &str = "DYNAMIC_KERNEL_LOAD";

/// What an image is to its core.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    /// Instruction RAM, loaded at address 0.
    Iram,
    /// Data RAM, loaded at [`DRAM_ADDRESS`](super::DRAM_ADDRESS).
    Dram,
    /// System RAM.
    Sram,
    /// External RAM.
    Extram,
    /// The opcodes that the profiler matches.
    Cam,
    /// What the profiler does on a match.
    Table,
    /// The kernel library with this number.
    Library(u32),
    /// That library's JSON manifest.
    Manifest(u32),
}

impl Role {
    const PLAIN: [Self; 6] = [Self::Iram, Self::Dram, Self::Sram, Self::Extram, Self::Cam, Self::Table];

    /// Splits the end of a name into the variant and the role.
    fn split(text: &str) -> Option<(&str, Self)> {
        if let Some((variant, library)) = text.split_once("_EXTISA_") {
            return match library.split_once('_')? {
                (number, "SO") => Some((variant, Self::Library(number.parse().ok()?))),
                (number, "JSON") => Some((variant, Self::Manifest(number.parse().ok()?))),
                _ => None,
            };
        }
        let (variant, word) = text.rsplit_once('_')?;
        Some((variant, Self::PLAIN.into_iter().find(|role| role.to_string() == word)?))
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Iram => f.write_str("IRAM"),
            Self::Dram => f.write_str("DRAM"),
            Self::Sram => f.write_str("SRAM"),
            Self::Extram => f.write_str("EXTRAM"),
            Self::Cam => f.write_str("CAM"),
            Self::Table => f.write_str("TABLE"),
            Self::Library(number) => write!(f, "EXTISA_{number}_SO"),
            Self::Manifest(number) => write!(f, "EXTISA_{number}_JSON"),
        }
    }
}

/// An image's name, taken apart. The parts stay text, so that a later release's generations and variants read too.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ImageName {
    /// Such as `MARIANA_PLUS`.
    pub generation: String,
    /// The class and the engine, such as `NX_POOL` (a sequencer) or `Q7_POOL` (the compute cores).
    pub core: String,
    /// The build, such as `DEBUG` or `DYNAMIC_KERNEL_LOAD_PERF`; `PROF` for the profiler's tables.
    pub variant: String,
    /// What the image is to its core.
    pub role: Role,
}

impl ImageName {
    /// Takes a name such as `CAYMAN_NX_POOL_DEBUG_IRAM` apart.
    pub fn parse(name: &str) -> Option<Self> {
        let class_at = ["_NX_", "_Q7_"].into_iter().filter_map(|class| name.find(class)).min()?;
        let (generation, rest) = (&name[..class_at], &name[class_at + 1..]);
        let (core, rest) = rest.split_at(rest.match_indices('_').nth(1)?.0);
        let (variant, role) = Role::split(&rest[1..])?;
        let is_word = |byte: u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_';
        (name.bytes().all(is_word) && !generation.is_empty() && !variant.is_empty()).then(|| Self {
            generation: generation.into(),
            core: core.into(),
            variant: variant.into(),
            role,
        })
    }

    /// The name of the image in an object file called `img_<name>_contents.c.o` or `hwdecode_<name>_contents.c.o`.
    pub fn of_object(path: &str) -> Option<Self> {
        let file = path.rsplit('/').next()?;
        let name = file.strip_prefix("img_").or_else(|| file.strip_prefix("hwdecode_"))?;
        Self::parse(name.strip_suffix("_contents.c.o")?)
    }

    /// The name of the image in a file that is called after it, whatever its extension or its number as a repeat.
    pub fn of_file(path: &str) -> Option<Self> {
        Self::parse(path.rsplit(['/', ':']).next()?.split(['.', '#']).next()?)
    }

    /// The engine, such as `POOL`.
    pub fn engine(&self) -> &str {
        self.core.split_once('_').map_or("", |(_, engine)| engine)
    }

    /// Orders generations from the oldest to the newest, unknown ones last, and then by core, variant and role.
    pub(super) fn order(&self) -> impl Ord + use<> {
        let age = Generation::from_name(&self.generation).map_or(usize::MAX, |generation| generation as usize);
        (age, self.generation.clone(), self.core.clone(), self.variant.clone(), self.role)
    }
}

impl fmt::Display for ImageName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}_{}_{}", self.generation, self.core, self.variant, self.role)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_may_hold_underscores() {
        let name = ImageName::parse("MARIANA_PLUS_Q7_POOL_DYNAMIC_KERNEL_LOAD_DEBUG_DRAM").unwrap();
        assert_eq!(
            [&name.generation, &name.core, &name.variant],
            ["MARIANA_PLUS", "Q7_POOL", "DYNAMIC_KERNEL_LOAD_DEBUG"]
        );
        assert_eq!((name.engine(), name.role), ("POOL", Role::Dram));
    }

    #[test]
    fn names_read_back_as_written() {
        for text in ["SUNDA_Q7_POOL_RELEASE_EXTISA_15_JSON", "CAYMAN_NX_PE_PROF_CAM", "LATER_NX_SP_FAST_EXTRAM"] {
            assert_eq!(ImageName::parse(text).unwrap().to_string(), text);
        }
    }

    #[test]
    fn other_symbols_are_not_image_names() {
        for text in
            ["", "main", "_NX_POOL_PERF_IRAM", "CAYMAN_NX_POOL_IRAM", "CAYMAN_NX_POOL_PERF_ROM", "a/b_NX_PE_PERF_IRAM"]
        {
            assert_eq!(ImageName::parse(text), None, "{text}");
        }
    }
}
