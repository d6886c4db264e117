//! Version 1's header and directory, which grew field by field. Layouts before 0x10009 follow TIM-VX's `nbg_parser`.

use zerocopy::{FromBytes, Immutable, KnownLayout, Unaligned, little_endian::U32};

use super::{
    Envelope, Memory, Nbg, Network, Promises, padded_name,
    table::{
        CONSTANTS, Damage, Entry, HARDWARE_INIT, LOAD_STATES, Promise, SHADER_CODE, Span, TableKind, WEIGHTS, take,
    },
};

/// The first versions to have the feature block, the VIP SRAM fields (and a uid for each layer), names for inputs
/// and outputs, and six dimensions.
const FEATURES: u32 = 0x1_0003;
const VIP_SRAM: u32 = 0x1_0008;
pub(super) const PORT_NAMES: u32 = 0x1_0004;
pub(super) const SIX_DIMENSIONS: u32 = 0x1_000b;
/// The newest version that was seen. Later ones are read on the assumption that they only append.
const NEWEST: u32 = 0x1_0020;

/// Where the feature block keeps the file's checksum.
pub(super) const CHECKSUM_OFFSET: usize =
    size_of::<Envelope>() + size_of::<Counts>() + std::mem::offset_of!(Features, checksum);

#[derive(FromBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct Counts {
    network_name: [u8; 64],
    layers: U32,
    operations: U32,
    inputs: U32,
    outputs: U32,
}

#[derive(FromBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct Features {
    flags: U32,
    pixel_pipes: U32,
    core_count: u8,
    unknown: [u8; 7],
    checksum: U32,
    reserved: [u8; 236],
}

#[derive(FromBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct Pool {
    size: U32,
    alignment: U32,
    base: U32,
}

#[derive(FromBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct Sram {
    base: U32,
    size: U32,
}

/// The stored checksum; zero if the version has none.
pub(super) fn stored_checksum(nbg: &Nbg) -> Option<u32> {
    let word = take::<U32>(nbg.bytes, &mut { CHECKSUM_OFFSET }, "header").ok()?;
    Some(if nbg.version >= FEATURES { word.get() } else { 0 })
}

pub(super) fn read_head(nbg: &mut Nbg) -> Result<Promises, Damage> {
    let (bytes, version) = (nbg.bytes, nbg.version);
    let offset = &mut size_of::<Envelope>();
    let counts = take::<Counts>(bytes, offset, "header")?;
    let features = (version >= FEATURES).then(|| take::<Features>(bytes, offset, "header")).transpose()?;
    let pool = take::<Pool>(bytes, offset, "header")?;
    let axi_sram = take::<Sram>(bytes, offset, "header")?;
    let vip_sram = (version >= VIP_SRAM).then(|| take::<Sram>(bytes, offset, "header")).transpose()?;
    let memory = Memory {
        pool: pool.size.get().into(),
        vip_sram: vip_sram.map(|sram| sram.size.get().into()),
        axi_sram: axi_sram.size.get().into(),
        cores: features.map(|features| features.core_count.into()).filter(|cores| *cores > 0),
    };
    nbg.network = Some(Network { name: padded_name(&counts.network_name), memory, range: 0..*offset });

    let entries = read_directory(bytes, offset, version)?;
    nbg.locate(entries, *offset);

    let port_size = match version {
        ..PORT_NAMES => Some(44),
        PORT_NAMES..SIX_DIMENSIONS => Some(108),
        SIX_DIMENSIONS..=NEWEST => Some(116),
        _ => None,
    };
    let layer_size = (version <= NEWEST).then_some(if version < VIP_SRAM { 72 } else { 76 });
    let operation_size = match version {
        0x1_0009..=0x1_000f => Some(24),
        0x1_0014 => Some(28),
        0x1_001e..=NEWEST => Some(32),
        _ => None,
    };
    let promise = |count: U32, record_size| Promise { count: Some(count.get()), record_size };
    Ok(Promises::from([
        (TableKind::Inputs, promise(counts.inputs, port_size)),
        (TableKind::Outputs, promise(counts.outputs, port_size)),
        (TableKind::Layers, promise(counts.layers, layer_size)),
        (TableKind::Operations, promise(counts.operations, operation_size)),
    ]))
}

fn read_directory(bytes: &[u8], offset: &mut usize, version: u32) -> Result<Vec<Entry>, Damage> {
    /// The fewest slots of any version, and several times the most.
    const PLAUSIBLE: std::ops::RangeInclusive<usize> = 9..=256;
    let slots = match version {
        0x1_0009..=0x1_000b => 12,
        0x1_000c => 15,
        0x1_000e => 16,
        0x1_000f => 17,
        0x1_0014 => 18,
        0x1_001e => 27,
        NEWEST => 68,
        // The input table, which the first slot points at, starts where the directory ends.
        _ => {
            let inputs = take::<Span>(bytes, &mut { *offset }, "directory")?.offset.get() as usize;
            let slots = inputs.saturating_sub(*offset) / size_of::<Span>();
            if !PLAUSIBLE.contains(&slots) {
                return Err(Damage::new(TableKind::Inputs, inputs, "does not follow the directory"));
            }
            slots
        }
    };
    let entry = |slot| {
        let span = take::<Span>(bytes, offset, "directory")?;
        Ok(Entry { kind: slot_kind(slot, version), offset: span.offset.get().into(), size: span.size.get().into() })
    };
    (0..slots as u32).map(entry).collect()
}

/// What a slot holds. Slots from 18 on were matched with version 2's sections by their contents.
fn slot_kind(slot: u32, version: u32) -> TableKind {
    use TableKind::*;
    match slot {
        0 => Inputs,
        1 => Outputs,
        2 => Layers,
        3 => Operations,
        4 => Index("load"),
        5 => Data("load"),
        6 => NnCommands,
        7 => TpCommands,
        8 => ShaderOperations,
        9 => Patches,
        10 => LayerParameters,
        11 => SoftwareOperations,
        12 => InitOperations,
        13 => Index(HARDWARE_INIT),
        14 => Data(HARDWARE_INIT),
        15 => ShaderParameters,
        _ if !(0x1_001e..=NEWEST).contains(&version) => Other(slot),
        18 => Data(SHADER_CODE),
        19 => Data(CONSTANTS),
        20 => Data(LOAD_STATES),
        22 => Index(WEIGHTS),
        23 => Data(WEIGHTS),
        24 => Index(SHADER_CODE),
        25 => Index(CONSTANTS),
        26 => Index(LOAD_STATES),
        _ => Other(slot),
    }
}
