//! Stopping at an instruction, and reading on-chip memory there.

use std::ops::Range;

use npuscope_neuron::{Engine, isa};
use npuscope_simulator::{Place, Program, Snapshot, Space};
use npuscope_tensor::{Dtype, Tensor, TensorSpec, Tensors};

use super::NeffOptions;
use crate::{Error, Result, disasm::neff::subgraph_named};

/// Where to stop, and what to read.
pub(super) struct Stop {
    pub place: Place,
    dumps: Vec<Dump>,
}

/// The same bytes of some partitions.
struct Dump {
    name: String,
    space: Space,
    partitions: Range<usize>,
    bytes: Range<usize>,
    dtype: Dtype,
}

impl Stop {
    pub fn parse(options: &NeffOptions, program: &Program) -> Result<Option<Self>> {
        let Some(text) = &options.stop_at else {
            return if options.dumps.is_empty() { Ok(None) } else { Err(Error::usage("--dump needs --stop-at")) };
        };
        let place = parse_place(text, program)?;
        let everything = ["sbuf".to_owned(), "psum".to_owned()];
        let mut dumps: Vec<Dump> = Vec::new();
        for text in if options.dumps.is_empty() { &everything[..] } else { &options.dumps } {
            let mut dump = Dump::parse(text, place.core, program).map_err(|problem| {
                Error::usage(format!("--dump {text}: {problem}; an example is sbuf:0x4000+2048:float32:p0+32"))
            })?;
            // The names leave the addresses out, so that dumps of two builds can be compared.
            match dumps.iter().filter(|earlier| earlier.space == dump.space).count() {
                0 => {}
                earlier => dump.name += &(earlier + 1).to_string(),
            }
            dumps.push(dump);
        }
        Ok(Some(Self { place, dumps }))
    }

    pub fn specs(&self) -> Vec<TensorSpec> {
        self.dumps.iter().map(Dump::spec).collect()
    }

    pub fn read(&self, snapshot: &Snapshot) -> Result<Tensors> {
        let read = |dump: &Dump| {
            let TensorSpec { name, dtype, shape } = dump.spec();
            let mut tensor = Tensor::zeroed(dtype, &shape)?;
            for (row, partition) in tensor.data.chunks_mut(dump.bytes.len()).zip(dump.partitions.clone()) {
                row.copy_from_slice(
                    snapshot.read(dump.space, partition, dump.bytes.clone()).expect("the range was checked"),
                );
            }
            Ok((name, tensor))
        };
        self.dumps.iter().map(read).collect()
    }
}

fn parse_place(text: &str, program: &Program) -> Result<Place> {
    let malformed =
        || Error::usage(format!("--stop-at {text}: expected an engine and a slot, as in DVE:12 or sg01:PE:40"));
    let mut parts = text.trim().rsplitn(3, ':');
    let slot = parts.next().and_then(number).ok_or_else(malformed)?;
    let engine = parts.next().and_then(Engine::from_name).ok_or_else(malformed)?;
    let core = parts.next().map_or(Ok(0), |name| subgraph_named(program.neff(), name))?;
    match isa::slots(program.neff().subgraphs[core].code(engine)).len() {
        slots if slot < slots => Ok(Place { core, engine, slot }),
        slots => Err(Error::usage(format!("--stop-at {text}: {engine} has {slots} slots, numbered from 0"))),
    }
}

impl Dump {
    fn parse(text: &str, core: usize, program: &Program) -> std::result::Result<Self, String> {
        let memory = program.neff().generation().and_then(|it| it.memory()).ok_or("the memory sizes are not known")?;
        let text = text.trim().to_ascii_lowercase();
        let mut parts = text.split(':');
        let name = parts.next().unwrap_or_default();
        let (space, width) = match name {
            "sbuf" => (Space::Sbuf(core), memory.sbuf_partition_bytes as usize),
            "psum" => (Space::Psum(core), memory.psum_partition_bytes as usize),
            _ => return Err("the memory must be sbuf or psum".into()),
        };
        let mut dump =
            Self { name: name.into(), space, partitions: 0..isa::PARTITIONS, bytes: 0..width, dtype: Dtype::U8 };
        for part in parts {
            match (Dtype::from_name(part), part.strip_prefix('p').and_then(range), range(part)) {
                (Some(dtype), ..) => dump.dtype = dtype,
                (_, Some(partitions), _) => dump.partitions = partitions,
                (.., Some(bytes)) => dump.bytes = bytes,
                _ => return Err(format!("{part} is not OFFSET+BYTES, a type or pFIRST+COUNT")),
            }
        }
        if dump.bytes.end > width || dump.partitions.end > isa::PARTITIONS {
            return Err(format!("{name} has {} partitions of {width:#x} bytes", isa::PARTITIONS));
        }
        if !dump.bytes.len().is_multiple_of(dump.dtype.size()) {
            return Err(format!("{} bytes are not whole elements of {}", dump.bytes.len(), dump.dtype));
        }
        Ok(dump)
    }

    fn spec(&self) -> TensorSpec {
        let shape = vec![self.partitions.len(), self.bytes.len() / self.dtype.size()];
        TensorSpec { name: self.name.clone(), dtype: self.dtype, shape }
    }
}

/// `FIRST+COUNT`, where the count is not zero.
fn range(text: &str) -> Option<Range<usize>> {
    let (first, count) = text.split_once('+')?;
    let first = number(first)?;
    Some(first..first.checked_add(number(count)?)?).filter(|range| !range.is_empty())
}

fn number(text: &str) -> Option<usize> {
    text.strip_prefix("0x").map_or(text.parse(), |digits| usize::from_str_radix(digits, 16)).ok()
}
