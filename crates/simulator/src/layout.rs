//! Where each memory of a model lives in the host: one block for each SBUF, each PSUM and each device buffer.

use std::collections::HashMap;

use npuscope_neuron::CoreMemory;
use npuscope_neuron::isa::PARTITIONS;
use npuscope_neuron::neff::{Bytes, Neff, Variable, VariableKind};

use crate::Space;

/// Added to the size of a partition. An odd number of cache lines spreads a column of partitions over all cache sets.
const PARTITION_PADDING: usize = 33 * 64;
/// A variable's device address is its place in its subgraph's list, plus one, shifted by this many bits.
const ADDRESS_SHIFT: u32 = 40;

/// A separate piece of device memory.
#[derive(Clone, Debug)]
pub struct DeviceBuffer {
    /// The name of its variable. The area that a subgraph's scratch variables share is `<subgraph> scratch`.
    pub name: String,
    /// Its size.
    pub bytes: u64,
    pub(crate) content: Content,
}

/// What a device buffer holds at the start of a run.
#[derive(Clone, Debug)]
pub(crate) enum Content {
    Input,
    Constant(Bytes),
    Unwritten,
}

impl DeviceBuffer {
    /// Whether it holds an input or a constant at the start of a run.
    pub fn is_initialised(&self) -> bool {
        !matches!(self.content, Content::Unwritten)
    }
}

/// The place of a variable.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Home {
    pub space: Space,
    pub offset: u64,
}

/// The shape of an on-chip memory in the host.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Plane {
    /// The usable bytes of a partition.
    pub width: usize,
    /// The distance between partitions.
    pub pitch: usize,
}

impl Plane {
    fn new(width: u32) -> Self {
        Self { width: width as usize, pitch: width as usize + PARTITION_PADDING }
    }

    pub fn bytes(self) -> usize {
        self.pitch * PARTITIONS
    }
}

pub(crate) struct Layout {
    pub sbuf: Plane,
    pub psum: Plane,
    pub cores: usize,
    pub buffers: Vec<DeviceBuffer>,
    /// The buffer of each input and output.
    pub tensors: HashMap<String, usize>,
    /// For each core, the home of each variable that has memory.
    homes: Vec<Vec<Option<Home>>>,
}

impl Layout {
    pub fn new(neff: &Neff, memory: CoreMemory) -> Self {
        let mut layout = Self {
            sbuf: Plane::new(memory.sbuf_partition_bytes),
            psum: Plane::new(memory.psum_partition_bytes),
            cores: neff.subgraphs.len(),
            buffers: Vec::new(),
            tensors: HashMap::new(),
            homes: Vec::new(),
        };
        for input in neff.inputs() {
            let buffer = layout.add(&input.name, input.bytes, Content::Input);
            layout.tensors.insert(input.name.clone(), buffer);
        }
        for output in neff.outputs() {
            let shared = output.alias_of.as_ref().and_then(|input| layout.tensors.get(input).copied());
            let shared = shared.filter(|&buffer| layout.buffers[buffer].bytes == output.bytes);
            let buffer = shared.unwrap_or_else(|| layout.add(&output.name, output.bytes, Content::Unwritten));
            layout.tensors.insert(output.name.clone(), buffer);
        }
        for (core, subgraph) in neff.subgraphs.iter().enumerate() {
            let name = format!("{} scratch", subgraph.name);
            let scratch = Space::Device(layout.add(&name, subgraph.scratch_bytes(), Content::Unwritten));
            let mut home = |variable: &Variable| {
                let content = match &variable.kind {
                    VariableKind::StateBuffer => return Some(Home { space: Space::Sbuf(core), offset: 0 }),
                    &VariableKind::Scratch { offset: Some(offset) } => return Some(Home { space: scratch, offset }),
                    VariableKind::Input | VariableKind::Output => {
                        let buffer = *layout.tensors.get(&variable.name)?;
                        let fits = variable.size <= layout.buffers[buffer].bytes;
                        return fits.then_some(Home { space: Space::Device(buffer), offset: 0 });
                    }
                    VariableKind::DgeTable(_) | VariableKind::Other(_) => return None,
                    VariableKind::Scratch { offset: None } => Content::Unwritten,
                    VariableKind::Constant { data, .. } => Content::Constant(data.clone()),
                    VariableKind::Pointer { target } => {
                        let address = (subgraph.variable_index(*target)? as u64 + 1) << ADDRESS_SHIFT;
                        (variable.size <= 8).then(|| Content::Constant(address.to_le_bytes().to_vec().into()))?
                    }
                };
                Some(Home { space: Space::Device(layout.add(&variable.name, variable.size, content)), offset: 0 })
            };
            let homes = subgraph.variables.iter().map(&mut home).collect();
            layout.homes.push(homes);
        }
        layout
    }

    fn add(&mut self, name: &str, bytes: u64, content: Content) -> usize {
        self.buffers.push(DeviceBuffer { name: name.to_owned(), bytes, content });
        self.buffers.len() - 1
    }

    /// The home of the variable at this place in a core's list, unless it has no memory that is modelled.
    pub fn home(&self, core: usize, variable: usize) -> Option<Home> {
        self.homes[core].get(variable).copied().flatten()
    }

    /// The variable that a device address points into, by its place in the core's list, and the offset in it.
    pub fn locate(&self, core: usize, address: u64) -> Option<(usize, u64)> {
        let variable = ((address >> ADDRESS_SHIFT) as usize).checked_sub(1)?;
        (variable < self.homes[core].len()).then_some((variable, address & ((1 << ADDRESS_SHIFT) - 1)))
    }

    /// The index of a memory's block in the host.
    pub fn block(&self, space: Space) -> usize {
        match space {
            Space::Sbuf(core) => 2 * core,
            Space::Psum(core) => 2 * core + 1,
            Space::Device(buffer) => 2 * self.cores + buffer,
        }
    }

    /// The shape of an on-chip memory.
    pub fn plane(&self, space: Space) -> Option<Plane> {
        match space {
            Space::Sbuf(core) if core < self.cores => Some(self.sbuf),
            Space::Psum(core) if core < self.cores => Some(self.psum),
            _ => None,
        }
    }

    /// The inverse of [`Layout::block`].
    pub fn space(&self, block: usize) -> Space {
        match block.checked_sub(2 * self.cores) {
            Some(buffer) => Space::Device(buffer),
            None if block.is_multiple_of(2) => Space::Sbuf(block / 2),
            None => Space::Psum(block / 2),
        }
    }

    /// The host memory that a run needs.
    pub fn total_bytes(&self) -> u64 {
        let on_chip = (self.cores * (self.sbuf.bytes() + self.psum.bytes())) as u64;
        self.buffers.iter().fold(on_chip, |total, buffer| total.saturating_add(buffer.bytes))
    }
}
