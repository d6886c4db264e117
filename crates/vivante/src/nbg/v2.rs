//! Version 2's header and directory of typed sections.
//!
//! The meanings of the fields follow `docs/npu/format/field-map.md` of XavierGeerinck/insta360-custom-firmware.

use zerocopy::{
    FromBytes, Immutable, KnownLayout, Unaligned,
    little_endian::{U32, U64},
};

use super::{
    Envelope, Memory, Nbg, Network, Promises, padded_name,
    table::{CONSTANTS, Damage, Entry, HARDWARE_INIT, LOAD_STATES, Promise, SHADER_CODE, TableKind, WEIGHTS, take},
};

/// Where the header keeps the file's checksum.
pub(super) const CHECKSUM_OFFSET: usize = size_of::<Envelope>() + std::mem::offset_of!(Header, checksum);
/// There are 41 types of section, and none is used twice.
const MOST_SECTIONS: u32 = 256;

#[derive(FromBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct Header {
    checksum: U32,
    file_size: U64,
    sub_header_offset: U32,
    sub_header_size: U32,
    sub_header_count: U32,
    reserved: [u8; 12],
}

#[derive(FromBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct SubHeader {
    directory_offset: U32,
    entry_size: U32,
    entry_count: U32,
}

#[derive(FromBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct Section {
    kind: U32,
    offset: U64,
    size: U64,
    address: U64,
    alignment: U32,
    record_size: U32,
    reserved: [u8; 8],
}

#[derive(FromBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct NetworkInfo {
    name: [u8; 64],
    inputs: U32,
    outputs: U32,
    layers: U32,
    absolute_operations: U32,
    /// More than the operation table holds.
    operations: U32,
    cores: U32,
}

pub(super) fn stored_checksum(nbg: &Nbg) -> Option<u32> {
    take::<U32>(nbg.bytes, &mut { CHECKSUM_OFFSET }, "header").ok().map(|word| word.get())
}

pub(super) fn read_head(nbg: &mut Nbg) -> Result<Promises, Damage> {
    let header = take::<Header>(nbg.bytes, &mut size_of::<Envelope>(), "header")?;
    let (sections, directory_end) = read_directory(nbg.bytes, header)?;
    let entry = |section: &&Section| Entry {
        kind: section_kind(section.kind.get()),
        offset: section.offset.get(),
        size: section.size.get(),
    };
    nbg.locate(sections.iter().map(entry).collect(), directory_end);
    // Bytes after the declared end are padding, as in a file read back from flash.
    let declared = header.file_size.get();
    let tables_end = nbg.tables.iter().map(|table| table.range.end as u64).max().unwrap_or(0);
    if nbg.damage.is_empty() && !(tables_end..=nbg.bytes.len() as u64).contains(&declared) {
        let problem = format!("gives the file's size as {declared}, but it has {} bytes", nbg.bytes.len());
        nbg.damage.push(Damage::new("header", 0, problem));
    }

    let info = read_info(nbg);
    let info = nbg.keep(info);
    let promise = |(kind, count): (TableKind, Option<U32>)| {
        let section = sections.iter().find(|section| section_kind(section.kind.get()) == kind);
        let record_size = section.map(|section| section.record_size.get() as usize);
        (kind, Promise { count: count.map(U32::get), record_size })
    };
    let counts = info.map(|info| {
        [
            (TableKind::Inputs, Some(info.inputs)),
            (TableKind::Outputs, Some(info.outputs)),
            (TableKind::Layers, Some(info.layers)),
            (TableKind::Operations, None),
        ]
    });
    Ok(counts.into_iter().flatten().map(promise).collect())
}

/// The length that the header declares, within what there is.
pub(super) fn declared_length(bytes: &[u8]) -> usize {
    let header = take::<Header>(bytes, &mut size_of::<Envelope>(), "header");
    let declared = header.ok().and_then(|header| usize::try_from(header.file_size.get()).ok());
    declared
        .filter(|length| (size_of::<Envelope>() + size_of::<Header>()..bytes.len()).contains(length))
        .unwrap_or(bytes.len())
}

fn read_directory<'a>(bytes: &'a [u8], header: &Header) -> Result<(Vec<&'a Section>, usize), Damage> {
    if header.sub_header_count != 1 {
        return Err(Damage::new("header", 0, format!("lists {} graphs, and not one", header.sub_header_count)));
    }
    let sub_header = take::<SubHeader>(bytes, &mut (header.sub_header_offset.get() as usize), "directory header")?;
    let (start, size) = (sub_header.directory_offset.get() as usize, sub_header.entry_size.get() as usize);
    let count = sub_header.entry_count.get();
    if size < size_of::<Section>() || count > MOST_SECTIONS {
        return Err(Damage::new("directory", start, format!("claims {count} entries of {size} bytes")));
    }
    let place = |index: u32| start.saturating_add(size.saturating_mul(index as usize));
    let sections = (0..count).map(|index| take(bytes, &mut place(index), "directory")).collect::<Result<_, _>>()?;
    Ok((sections, place(count)))
}

/// Reads the network info and the memory sections into `nbg.network`.
fn read_info<'a>(nbg: &mut Nbg<'a>) -> Result<&'a NetworkInfo, Option<Damage>> {
    let (start, bytes) = nbg.content(TableKind::NetworkInfo)?;
    let (info, _) = NetworkInfo::ref_from_prefix(bytes)
        .map_err(|_| Damage::new(TableKind::NetworkInfo, start, "is missing or too short"))?;
    // A section that is absent means that none of that memory is needed.
    let size = |kind| match nbg.content(kind)? {
        (_, []) => Ok(0),
        (_, &[a, b, c, d]) => Ok(u32::from_le_bytes([a, b, c, d]).into()),
        (start, bytes) => U64::read_from_prefix(bytes)
            .map(|(size, _)| size.get())
            .map_err(|_| Some(Damage::new(kind, start, "is too short"))),
    };
    let memory = Memory {
        pool: size(TableKind::MemoryPool)?,
        vip_sram: Some(size(TableKind::VipSram)?),
        axi_sram: size(TableKind::AxiSram)?,
        cores: Some(info.cores.get()),
    };
    let holds_it = |kind| matches!(kind, TableKind::MemoryPool | TableKind::VipSram | TableKind::AxiSram);
    let tables = nbg.tables.iter().filter(|table| holds_it(table.kind));
    let range = tables
        .fold(start..start + bytes.len(), |all, table| all.start.min(table.range.start)..all.end.max(table.range.end));
    nbg.network = Some(Network { name: padded_name(&info.name), memory, range });
    Ok(info)
}

/// What a section of type `number` holds.
pub(super) fn section_kind(number: u32) -> TableKind {
    use TableKind::*;
    match number {
        1 => Inputs,
        2 => Outputs,
        3 => Layers,
        4 => Operations,
        7 => NnCommands,
        8 => TpCommands,
        9 => ShaderOperations,
        10 => Patches,
        11 => LayerParameters,
        12 => SoftwareOperations,
        13 => InitOperations,
        14 => Index(HARDWARE_INIT),
        15 => Data(HARDWARE_INIT),
        16 => ShaderParameters,
        19 => Data(SHADER_CODE),
        20 => Data(CONSTANTS),
        21 => Data(LOAD_STATES),
        23 => Index(WEIGHTS),
        24 => Data(WEIGHTS),
        25 => Index(SHADER_CODE),
        26 => Index(CONSTANTS),
        27 => Index(LOAD_STATES),
        35 => NetworkInfo,
        37 => MemoryPool,
        38 => VipSram,
        39 => AxiSram,
        40 => Checksums,
        _ => Other(number),
    }
}
