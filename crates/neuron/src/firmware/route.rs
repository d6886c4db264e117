//! The way that a POOL instruction takes through the firmware: the sequencer's table, then the kernel tables.

use std::{collections::BTreeSet, fmt, ops::Range, sync::LazyLock};

use serde::{Deserialize, Serialize};

use super::{Container, Core, EXTENDED_OPCODE, KernelKey, KernelLibrary, Role};
use crate::{
    Generation,
    isa::{ExtendedSpec, Opcode, Slot},
};

/// The byte of an extended instruction that holds its spec.
const SPEC_BYTE: usize = 12;
const CHANNELS_PER_CORE: usize = 16;
/// The opcodes that do the same work as a spec of the extended opcode.
const TWINS: [(u8, ExtendedSpec); 2] = [(0x78, ExtendedSpec::RAND_SET_STATE), (0x77, ExtendedSpec::RAND_GET_STATE)];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    table: Vec<Table>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    generations: Vec<Generation>,
    source: String,
    #[serde(default)]
    inferred: bool,
    legal: BTreeSet<u8>,
    libraries: Vec<Vec<u16>>,
}

static PUBLISHED: LazyLock<[PoolDispatch; Generation::ALL.len()]> = LazyLock::new(|| {
    let file: File = toml::from_str(PoolDispatch::DATA).expect("a test loads this file");
    Generation::ALL.map(|generation| {
        let table =
            file.table.iter().find(|table| table.generations.contains(&generation)).expect("a test checks this");
        let row = |library: usize, row: &u16| {
            let key = match row.to_be_bytes() {
                [0, opcode] => KernelKey { opcode, spec: 0 },
                [opcode, spec] => KernelKey { opcode, spec },
            };
            Route::Kernel { library: library as u32, key, address: None }
        };
        let rows = table
            .libraries
            .iter()
            .enumerate()
            .flat_map(|(library, rows)| rows.iter().map(move |key| row(library, key)));
        let published = Origin::Published(table.source.clone());
        let legal_origin = if table.inferred { Origin::Inferred(table.source.clone()) } else { published.clone() };
        PoolDispatch {
            generation,
            legal: table.legal.clone(),
            legal_origin,
            rows: rows.collect(),
            rows_origin: published,
        }
    })
});

/// Where one of the two tables comes from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    /// This source gives it.
    Published(String),
    /// It is reasoned from this source.
    Inferred(String),
    /// It was read from the user's firmware, in this range of the file.
    Carved(Range<usize>),
    /// It was recognised by its shape in this range of the user's firmware, and numbered by comparison.
    Recognised(Range<usize>),
}

/// Who runs a POOL instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// A pseudo instruction, which the runtime rewrites before any firmware sees it.
    Runtime,
    /// A row of a kernel table, whose function runs on the eight compute cores.
    Kernel {
        /// The number of the first library that has the key.
        library: u32,
        /// The row's key.
        key: KernelKey,
        /// The function's address, if the table was carved.
        address: Option<u32>,
    },
    /// A legal opcode without a row. That the firmware has it built in is inferred.
    BuiltIn {
        /// The kernel that does the same work, if there is one.
        like: Option<KernelKey>,
    },
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Runtime => f.write_str("runtime"),
            Self::BuiltIn { like: None } => f.write_str("built in (inferred)"),
            Self::BuiltIn { like: Some(key) } => write!(f, "built in (inferred), the same work as kernel {key}"),
            Self::Kernel { library, key, address } => {
                write!(f, "Q7 library {library}, kernel {key} {}", key.name())?;
                address.map_or(Ok(()), |address| write!(f, " at {address:#x}"))
            }
        }
    }
}

impl KernelKey {
    /// What the firmware looks an instruction up by.
    pub fn of(slot: &Slot) -> Self {
        Self { opcode: slot[0], spec: if slot[0] == EXTENDED_OPCODE { slot[SPEC_BYTE] } else { 0 } }
    }

    /// The name of the operation.
    pub fn name(self) -> String {
        if self.opcode == EXTENDED_OPCODE {
            ExtendedSpec(self.spec).to_string()
        } else {
            Opcode(self.opcode).to_string()
        }
    }
}

/// Why the firmware would stop at an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum RouteFault {
    /// The sequencer has no slot for the opcode. It logs `Bad Opcode` and spins.
    #[error("bad opcode {:#04x} ({}): the POOL sequencer does not handle it", .0, Opcode(*.0))]
    BadOpcode(u8),
    /// The sequencer passes 0xf0 on, but no kernel table has the spec. The compute cores log `UNKNOWN EXTENDED OPCODE`.
    #[error("unknown extended opcode {0}: no kernel table has a row for 0xf0 with that spec")]
    UnknownExtended(u8),
}

/// Why a container cannot give the tables.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoDispatch {
    /// It has no images for the generation's POOL engine.
    #[error("it has no POOL firmware for {wanted}, only images for {found}")]
    Generation {
        /// The generation of the program.
        wanted: Generation,
        /// Those of the container.
        found: String,
    },
    /// It has images, in which no table was found.
    #[error("no dispatch table was found in its NX_POOL images for {0}")]
    Table(Generation),
}

/// The tables by which one generation's POOL engine routes instructions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PoolDispatch {
    /// The generation.
    pub generation: Generation,
    legal: BTreeSet<u8>,
    /// Where the list of legal opcodes comes from.
    pub legal_origin: Origin,
    /// Every [`Route::Kernel`], in library order.
    rows: Vec<Route>,
    /// Where the kernel tables come from.
    pub rows_origin: Origin,
}

impl PoolDispatch {
    /// The text of the built-in tables, for hashing.
    pub const DATA: &str = include_str!("../../data/pool-dispatch.toml");

    /// The built-in tables.
    pub fn published(generation: Generation) -> &'static Self {
        &PUBLISHED[generation as usize]
    }

    /// The tables in a user's firmware.
    ///
    /// The built-in ones stand in for SUNDA's sequencer, which has no table, and for kernel libraries that the
    /// container leaves to another file.
    pub fn carved(container: &Container, generation: Generation) -> Result<Self, NoDispatch> {
        let version = |core: &Core| Generation::from_name(core.generation).map(Generation::core_version);
        let pool = || {
            container.cores().filter(|core| core.engine == "POOL" && version(core) == Some(generation.core_version()))
        };
        let exact = pool().find(|core| Generation::from_name(core.generation) == Some(generation));
        let absent = || NoDispatch::Generation { wanted: generation, found: container.generations().join(", ") };
        let name = exact.or_else(|| pool().next()).ok_or_else(absent)?.generation;
        let cores = || pool().filter(|core| core.generation == name);

        let mut dispatch = Self::published(generation).clone();
        let builds: Vec<_> = cores().flat_map(|core| core.sequencers()).collect();
        let tables = builds.iter().filter_map(|build| Some((build, build.numbered_table()?)));
        // A table with its site is the surer one. Among those, the runtime loads the PERF build by default.
        match tables.min_by_key(|(build, table)| (table.site.is_none(), build.variant != "PERF")) {
            Some((build, table)) => {
                let range = build.data.range.start + table.table.start..build.data.range.start + table.table.end;
                dispatch.legal = table.handled().unwrap_or_default();
                dispatch.legal_origin =
                    if table.site.is_some() { Origin::Carved(range) } else { Origin::Recognised(range) };
            }
            None if generation == Generation::Sunda => {}
            None => return Err(NoDispatch::Table(generation)),
        }

        let (mut rows, mut extent) = (Vec::new(), None::<Range<usize>>);
        for (name, image) in cores().flat_map(|core| core.images()) {
            let Role::Library(library) = name.role else { continue };
            let kernels = KernelLibrary::parse(image.bytes).map(|library| library.kernels).unwrap_or_default();
            rows.extend(kernels.iter().map(|row| Route::Kernel {
                library,
                key: row.key(),
                address: Some(row.address.0 as u32),
            }));
            let all = extent.get_or_insert(image.range.clone());
            *all = all.start.min(image.range.start)..all.end.max(image.range.end);
        }
        Ok(match extent {
            Some(extent) => Self { rows, rows_origin: Origin::Carved(extent), ..dispatch },
            None => dispatch,
        })
    }

    /// The opcodes that the sequencer accepts.
    pub fn legal(&self) -> impl Iterator<Item = u8> {
        self.legal.iter().copied()
    }

    /// The key of each row of the kernel tables, in library order.
    pub fn keys(&self) -> impl Iterator<Item = KernelKey> {
        self.rows.iter().filter_map(|row| if let Route::Kernel { key, .. } = row { Some(*key) } else { None })
    }

    /// Routes one instruction of the POOL engine's stream.
    pub fn route(&self, slot: &Slot) -> Result<Route, RouteFault> {
        let opcode = slot[0];
        if Opcode(opcode).is_pseudo() {
            return Ok(Route::Runtime);
        }
        if !self.legal.contains(&opcode) {
            return Err(RouteFault::BadOpcode(opcode));
        }
        let wanted = KernelKey::of(slot);
        match self.keys().position(|key| key == wanted) {
            Some(row) => Ok(self.rows[row]),
            None if opcode == EXTENDED_OPCODE => Err(RouteFault::UnknownExtended(wanted.spec)),
            None => {
                let twin = TWINS
                    .iter()
                    .find(|twin| twin.0 == opcode)
                    .map(|twin| KernelKey { opcode: EXTENDED_OPCODE, spec: twin.1.0 });
                Ok(Route::BuiltIn { like: twin.filter(|twin| self.keys().any(|key| key == *twin)) })
            }
        }
    }

    /// The partitions that each compute core serves, for the cores that serve any of `partitions`.
    pub fn split(partitions: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
        let cores = partitions.start / CHANNELS_PER_CORE..partitions.end.div_ceil(CHANNELS_PER_CORE);
        let share = move |core: usize| {
            partitions.start.max(core * CHANNELS_PER_CORE)..partitions.end.min((core + 1) * CHANNELS_PER_CORE)
        };
        cores.map(move |core| (core, share(core))).filter(|(_, share)| !share.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn route(generation: Generation, opcode: u8, byte_12: u8) -> Result<String, RouteFault> {
        let mut slot = [0; 64];
        (slot[0], slot[12]) = (opcode, byte_12);
        PoolDispatch::published(generation).route(&slot).map(|route| route.to_string())
    }

    #[test]
    fn every_generation_has_tables_whose_rows_are_legal() {
        for generation in Generation::ALL {
            let dispatch = PoolDispatch::published(generation);
            assert!(dispatch.keys().all(|key| dispatch.legal.contains(&key.opcode)), "{generation}");
            assert!(dispatch.legal().all(|opcode| Opcode(opcode).name().is_some() && !Opcode(opcode).is_pseudo()));
        }
        assert_eq!(PoolDispatch::published(Generation::Cayman).legal().count(), 55);
    }

    #[test]
    fn the_first_matching_row_wins_and_only_0xf0_has_a_spec() {
        assert_eq!(route(Generation::Cayman, 0x7e, 9).unwrap(), "Q7 library 0, kernel 0x7e Iota");
        assert!(route(Generation::Cayman, 0xf0, 7).unwrap().starts_with("Q7 library 3, kernel 0xf0/7"));
        assert_eq!(route(Generation::Cayman, 0x49, 0).unwrap(), "built in (inferred)");
        assert_eq!(route(Generation::Cayman, 0x78, 0).unwrap(), "built in (inferred), the same work as kernel 0xf0/3");
        assert_eq!(route(Generation::Sunda, 0x49, 0).unwrap(), "Q7 library 0, kernel 0x49 Memset");
        assert_eq!(route(Generation::Cayman, 0xd4, 0).unwrap(), "runtime");
    }

    #[test]
    fn the_two_faults_are_distinct() {
        assert_eq!(route(Generation::Cayman, 0x42, 0), Err(RouteFault::BadOpcode(0x42)));
        assert_eq!(route(Generation::Cayman, 0xf0, 5), Err(RouteFault::UnknownExtended(5)));
        assert_eq!(route(Generation::Cayman, 0x85, 0), Err(RouteFault::BadOpcode(0x85)));
        assert_eq!(route(Generation::Sunda, 0xf2, 0), Err(RouteFault::BadOpcode(0xf2)));
        assert!(route(Generation::Sunda, 0x85, 0).is_ok());
    }

    #[test]
    fn each_core_serves_sixteen_partitions() {
        assert_eq!(PoolDispatch::split(0..128).count(), 8);
        assert_eq!(PoolDispatch::split(32..52).collect::<Vec<_>>(), [(2, 32..48), (3, 48..52)]);
    }
}
