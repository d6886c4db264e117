//! The program of one physical core: `def.json` and the members that it names.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use serde_json::Value;

use super::dma::{self, Transfer};
use super::{Archive, Bytes, NeffError};
use crate::Engine;
use crate::isa::SLOT_BYTES;

/// The program of one physical core.
#[derive(Clone, Debug)]
pub struct Subgraph {
    /// `sg00` and so on.
    pub name: String,
    /// The member that defines it.
    pub definition: String,
    /// The instruction streams, in the order of [`Engine::ALL`].
    pub streams: [Stream; 5],
    /// Everything that DMA can address, sorted by id.
    pub variables: Vec<Variable>,
    /// The DMA queues, sorted by name.
    pub queues: Vec<Queue>,
    /// The transfers that `DmaTrigger` can start, sorted by queue and id.
    pub transfers: Vec<Transfer>,
    /// The activation table sets, in the order that `ActTableLoad` numbers them.
    pub activation_sets: Vec<String>,
    /// The custom-op code, sorted by Q7 core.
    pub libraries: Vec<CustomLibrary>,
}

/// The instructions of one engine.
#[derive(Clone, Debug, Default)]
pub struct Stream {
    /// The member that holds them. Empty if the engine has no stream.
    pub member: String,
    /// A whole number of 64-byte slots.
    pub code: Bytes,
    /// The members with one debug record per slot.
    pub(super) slot_debug: Vec<String>,
    /// The members with the compiler's own instructions, which those records point to.
    pub(super) backend_debug: Vec<String>,
}

/// A named piece of memory.
#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    /// Its name. Inputs and outputs of the same name in several subgraphs are the same memory.
    pub name: String,
    /// The number by which instructions name it.
    pub id: u32,
    /// Its size in bytes; 0 for the state buffer and for tables.
    pub size: u64,
    /// What it is.
    pub kind: VariableKind,
}

/// What a [`Variable`] is.
#[derive(Clone, Debug, PartialEq)]
pub enum VariableKind {
    /// SBUF itself.
    StateBuffer,
    /// An input tensor.
    Input,
    /// An output tensor.
    Output,
    /// A constant.
    Constant {
        /// The member that holds it.
        member: String,
        /// Its bytes, without the `.npy` header. At least [`Variable::size`] long.
        data: Bytes,
    },
    /// Scratch memory.
    Scratch {
        /// Its place in the subgraph's one scratch area, where variables with different lifetimes overlap.
        /// Without one, it has memory of its own.
        offset: Option<u64>,
    },
    /// Eight bytes that hold the device address of another variable.
    Pointer {
        /// The id of that variable.
        target: u32,
    },
    /// The variable ids that inline DMA selects by position.
    DgeTable(Vec<u32>),
    /// A type whose meaning is not known, such as those of collectives.
    Other(String),
}

/// A DMA queue.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Queue {
    /// The name by which `DmaTrigger` selects it.
    #[serde(skip)]
    pub name: String,
    /// `in`, `data`, `dynamic` and so on.
    #[serde(rename = "type", default)]
    pub kind: String,
    /// The [`Engine::key`] of the engine that feeds it.
    #[serde(default)]
    pub owner: String,
    /// The DMA engines that share each transfer. Each adds one to the transfer's semaphore.
    #[serde(default = "one")]
    pub num_queues: u32,
    /// The semaphores that its transfers count on.
    #[serde(default)]
    pub semaphore_set: Vec<u8>,
    /// Whether indirect copies use it.
    #[serde(default)]
    pub indirect_memcpy: bool,
}

fn one() -> u32 {
    1
}

/// The custom-op code for one Q7 core.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct CustomLibrary {
    /// The Q7 core that loads it.
    #[serde(default)]
    pub cpu_id: u32,
    /// The member that holds the ELF file, as a path in the archive.
    #[serde(rename = "library")]
    pub member: String,
    /// The number of cores that the operator uses.
    #[serde(default = "one")]
    pub total_cpus: u32,
    /// Its entry points.
    #[serde(default)]
    pub functions: Vec<CustomFunction>,
}

/// An entry point of a [`CustomLibrary`].
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct CustomFunction {
    /// Its symbol.
    pub name: String,
    /// The instruction that calls it.
    pub opcode: u8,
    /// The number by which that instruction selects it.
    pub sub_opcode: u8,
}

#[derive(Deserialize)]
struct Definition {
    var: BTreeMap<String, RawVariable>,
    #[serde(default)]
    dma_queue: Option<BTreeMap<String, Queue>>,
    ucode_lib: Option<String>,
    /// The keys that start with an engine's name.
    #[serde(flatten)]
    files: HashMap<String, Value>,
}

#[derive(Deserialize)]
struct RawVariable {
    var_id: u32,
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    size: u64,
    file_name: Option<String>,
    backing_variable_off: Option<u64>,
    referenced_var_id: Option<u32>,
    #[serde(default)]
    list: Vec<u32>,
}

#[derive(Deserialize)]
struct Libraries {
    ucode_lib: Vec<CustomLibrary>,
}

/// The members beside a `def.json`.
struct Folder<'a> {
    archive: &'a Archive,
    prefix: &'a str,
}

impl Subgraph {
    pub(super) fn read(archive: &Archive, name: &str, member: &str) -> Result<Self, NeffError> {
        let folder = Folder { archive, prefix: &member[..member.rfind('/').map_or(0, |slash| slash + 1)] };
        let Definition { var, dma_queue, ucode_lib, files } = archive.json(member)?;
        let listed = |engine: Engine, suffix: &str| folder.paths(files.get(&format!("{}{suffix}", engine.key())));

        let mut variables =
            var.into_iter().map(|(name, raw)| folder.variable(name, raw)).collect::<Result<Vec<_>, _>>()?;
        variables.sort_by_key(|variable| variable.id);
        if let Some([a, b]) = variables.array_windows().find(|[a, b]| a.id == b.id) {
            return Err(NeffError::member(member, format!("{} and {} both have id {}", a.name, b.name, a.id)));
        }
        let queues: Vec<_> = dma_queue.into_iter().flatten().map(|(name, queue)| Queue { name, ..queue }).collect();

        let mut streams = <[Stream; 5]>::default();
        let (mut transfers, mut activation_sets) = (Vec::new(), Vec::new());
        let names = dma::Names::new(&variables, &queues);
        for (engine, stream) in Engine::ALL.into_iter().zip(&mut streams) {
            if let Some(member) = listed(engine, "_instr").pop() {
                let (slot_debug, backend_debug) = (listed(engine, "_asm_dbg"), listed(engine, "_dbg"));
                *stream = Stream { code: folder.code(&member)?, member, slot_debug, backend_debug };
            }
            if let Some(member) = listed(engine, "").pop() {
                let file: dma::EngineFile = archive.json(&member)?;
                for transfer in file.dma {
                    transfers.push(names.resolve(transfer).map_err(|problem| NeffError::member(&member, problem))?);
                }
                activation_sets.extend(file.activation_function_sets);
            }
        }
        transfers.sort_by_key(|transfer| (transfer.queue, transfer.id));

        let libraries = ucode_lib.map_or(Ok(Vec::new()), |file| folder.libraries(&file))?;
        let (name, definition) = (name.to_owned(), member.to_owned());
        Ok(Self { name, definition, streams, variables, queues, transfers, activation_sets, libraries })
    }

    /// The slots of `engine`.
    pub fn code(&self, engine: Engine) -> &[u8] {
        &self.streams[engine as usize].code
    }

    /// The place in [`Subgraph::variables`] of the variable with this id.
    pub fn variable_index(&self, id: u32) -> Option<usize> {
        self.variables.binary_search_by_key(&id, |variable| variable.id).ok()
    }

    /// The place in [`Subgraph::transfers`] of the transfer that a `DmaTrigger` names.
    pub fn transfer_index(&self, queue: &str, id: u32) -> Option<usize> {
        let queue = self.queues.binary_search_by_key(&queue, |queue| &queue.name).ok()?;
        self.transfers.binary_search_by_key(&(queue, id), |transfer| (transfer.queue, transfer.id)).ok()
    }

    /// The size of the area that the [`VariableKind::Scratch`] variables with an offset share.
    pub fn scratch_bytes(&self) -> u64 {
        let end = |variable: &Variable| match variable.kind {
            VariableKind::Scratch { offset: Some(offset) } => offset.saturating_add(variable.size),
            _ => 0,
        };
        self.variables.iter().map(end).max().unwrap_or(0)
    }
}

impl Folder<'_> {
    fn path(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    /// The paths for a value that is one file name or a list of them.
    fn paths(&self, names: Option<&Value>) -> Vec<String> {
        let names = match names {
            Some(Value::Array(list)) => list.as_slice(),
            other => other.map(std::slice::from_ref).unwrap_or_default(),
        };
        names.iter().filter_map(Value::as_str).map(|name| self.path(name)).collect()
    }

    fn code(&self, member: &str) -> Result<Bytes, NeffError> {
        let code = self.archive.require(member)?;
        if code.len() % SLOT_BYTES != 0 {
            return Err(NeffError::member(member, format!("{} bytes are not whole 64-byte instructions", code.len())));
        }
        Ok(code.clone())
    }

    fn variable(&self, name: String, raw: RawVariable) -> Result<Variable, NeffError> {
        let kind = match (raw.kind.as_str(), raw.file_name, raw.referenced_var_id) {
            ("state-buffer", ..) => VariableKind::StateBuffer,
            ("input", ..) => VariableKind::Input,
            ("output", ..) => VariableKind::Output,
            ("file", Some(file), _) => self.constant(&file, raw.size)?,
            ("virtual", ..) => VariableKind::Scratch { offset: raw.backing_variable_off },
            ("tmp-buf", ..) => VariableKind::Scratch { offset: None },
            ("pointer", _, Some(target)) => VariableKind::Pointer { target },
            ("dge-table", ..) => VariableKind::DgeTable(raw.list),
            _ => VariableKind::Other(raw.kind),
        };
        Ok(Variable { name, id: raw.var_id, size: raw.size, kind })
    }

    fn constant(&self, file: &str, size: u64) -> Result<VariableKind, NeffError> {
        let member = self.path(file);
        let content = self.archive.require(&member)?;
        let start = if file.ends_with(".npy") { npuscope_tensor::npy::data_offset(content) } else { Some(0) };
        match start.and_then(|start| content.skip(start)) {
            Some(data) if data.len() as u64 >= size => Ok(VariableKind::Constant { member, data }),
            _ => Err(NeffError::member(&member, format!("it does not hold the {size} bytes of its constant"))),
        }
    }

    fn libraries(&self, file: &str) -> Result<Vec<CustomLibrary>, NeffError> {
        let mut libraries = self.archive.json::<Libraries>(&self.path(file))?.ucode_lib;
        libraries.iter_mut().for_each(|library| library.member = self.path(&library.member));
        libraries.sort_by_key(|library| library.cpu_id);
        Ok(libraries)
    }
}
