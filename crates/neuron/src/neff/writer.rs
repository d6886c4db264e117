//! Writes NEFFs, for examples and test programs.

use std::collections::BTreeMap;
use std::io::{self, Write};

use npuscope_tensor::Dtype;
use serde_json::{Value, json};
use sirocco::{Format, deflate};
use zerocopy::IntoBytes;

use super::{Header, Role};
use crate::{CoreMemory, Engine, Generation};

/// Builds a NEFF that npuscope can load. It lacks the tables that the Neuron runtime would also need.
#[derive(Clone, Debug)]
pub struct NeffWriter {
    name: String,
    generation: Generation,
    features: u64,
    tensors: Vec<(Role, String, Dtype, Vec<usize>)>,
    aliases: BTreeMap<String, Value>,
    subgraphs: Vec<SubgraphWriter>,
    members: BTreeMap<String, Vec<u8>>,
}

/// Builds the program of one core. It has the variable `SB`, with id 0, and the model's tensors.
#[derive(Clone, Debug, Default)]
pub struct SubgraphWriter {
    code: [Vec<u8>; 5],
    variables: BTreeMap<String, Value>,
    queues: BTreeMap<String, Value>,
    transfers: Vec<Value>,
    files: BTreeMap<String, Vec<u8>>,
}

/// One side of a queued copy.
#[derive(Clone, Debug)]
pub struct Span {
    /// The variable's name.
    pub variable: String,
    /// The type of its elements.
    pub dtype: Dtype,
    /// Its first byte.
    pub offset: u64,
    /// Bytes in a run, then repeat counts.
    pub sizes: Vec<u64>,
    /// 1, then the distance in bytes for each repeat count.
    pub steps: Vec<i64>,
}

impl Span {
    /// `bytes` contiguous bytes of a variable in device memory.
    pub fn device(variable: &str, dtype: Dtype, offset: u64, bytes: u64) -> Self {
        Self { variable: variable.to_owned(), dtype, offset, sizes: vec![bytes], steps: vec![1] }
    }

    /// `bytes` bytes in each of `partitions` partitions of SBUF.
    pub fn sbuf(dtype: Dtype, address: u64, bytes: u64, partitions: u64) -> Self {
        let steps = vec![1, CoreMemory::SBUF_PARTITION_STEP.into()];
        Self { variable: "SB".to_owned(), dtype, offset: address, sizes: vec![bytes, partitions], steps }
    }

    /// Adds its fields to a descriptor, for the side `from` or `to`.
    pub fn describe(&self, side: &str, descriptor: &mut Value) {
        descriptor[side] = json!(self.variable);
        descriptor[format!("{side}_dtype")] = json!(self.dtype.name());
        descriptor[format!("{side}_off")] = json!(self.offset);
        descriptor[format!("{side}_sizes")] = json!(self.sizes);
        descriptor[format!("{side}_steps")] = json!(self.steps);
    }
}

impl SubgraphWriter {
    /// What a finished transfer adds to its semaphore.
    pub const DMA_INCREMENT: u32 = 16;

    /// Appends slots to the stream of `engine`.
    pub fn code(&mut self, engine: Engine, slots: &[u8]) -> &mut Self {
        self.code[engine as usize].extend_from_slice(slots);
        self
    }

    /// Adds a variable with these `def.json` fields, and returns its id.
    pub fn variable(&mut self, name: &str, mut fields: Value) -> u32 {
        let id = self.variables.len() as u32;
        fields["var_id"] = json!(id);
        self.variables.insert(name.to_owned(), fields);
        id
    }

    /// Adds a constant, and returns its id.
    pub fn constant(&mut self, name: &str, data: &[u8]) -> u32 {
        let file = format!("{name}.bin");
        self.files.insert(file.clone(), data.to_vec());
        self.variable(name, json!({"type": "file", "file_name": file, "size": data.len()}))
    }

    /// Adds a variable at `offset` in the scratch area, and returns its id.
    pub fn scratch(&mut self, name: &str, offset: u64, size: u64) -> u32 {
        self.variable(name, json!({"type": "virtual", "backing_variable_off": offset, "size": size}))
    }

    /// Declares a queue with these `def.json` fields. [`SubgraphWriter::transfer`] declares plain ones itself.
    pub fn queue(&mut self, name: &str, fields: Value) -> &mut Self {
        self.queues.insert(name.to_owned(), fields);
        self
    }

    /// Adds a transfer of these descriptors to `queue`, and returns the id for its `DmaTrigger`.
    pub fn transfer(&mut self, queue: &str, semaphore: u8, descriptors: Vec<Value>) -> u32 {
        let plain = || json!({"type": "data", "num_queues": Self::DMA_INCREMENT});
        self.queues.entry(queue.to_owned()).or_insert_with(plain);
        let id = self.transfers.len() as u32;
        self.transfers.push(json!({"queue": queue, "id": id, "semaphore": semaphore, "desc": descriptors}));
        id
    }

    /// Adds a transfer of one copy to `queue`, and returns the id for its `DmaTrigger`.
    pub fn copy(&mut self, queue: &str, semaphore: u8, from: &Span, to: &Span) -> u32 {
        let mut descriptor = json!({"op": if from.dtype == to.dtype { "copy" } else { "cast" }});
        from.describe("from", &mut descriptor);
        to.describe("to", &mut descriptor);
        self.transfer(queue, semaphore, vec![descriptor])
    }

    /// Adds a member beside `def.json`. One called `ucode_lib.json` becomes the list of custom-op libraries.
    pub fn file(&mut self, name: &str, data: &[u8]) -> &mut Self {
        self.files.insert(name.to_owned(), data.to_vec());
        self
    }

    fn members(&self) -> BTreeMap<String, Vec<u8>> {
        let mut members = self.files.clone();
        let mut definition = json!({"var": self.variables, "dma_queue": self.queues});
        if members.contains_key("ucode_lib.json") {
            definition["ucode_lib"] = json!("ucode_lib.json");
        }
        for engine in Engine::ALL {
            let (list, stream) = (format!("{engine}.json"), format!("{engine}.bin"));
            definition[engine.key()] = json!(list);
            definition[format!("{}_instr", engine.key())] = json!(stream);
            let transfers = if engine == Engine::Sp { self.transfers.as_slice() } else { &[] };
            members.insert(list, json!({"dma": transfers}).to_string().into());
            members.insert(stream, self.code[engine as usize].clone());
        }
        members.insert("def.json".to_owned(), definition.to_string().into());
        members
    }
}

impl NeffWriter {
    /// An empty model.
    pub fn new(name: &str, generation: Generation) -> Self {
        let (aliases, members) = Default::default();
        Self { name: name.to_owned(), generation, features: 0, tensors: vec![], aliases, subgraphs: vec![], members }
    }

    /// Declares an input. Tensors get the ids 1, 2... in order, and must be declared before the first subgraph.
    pub fn input(&mut self, name: &str, dtype: Dtype, shape: &[usize]) -> &mut Self {
        self.tensors.push((Role::Input, name.to_owned(), dtype, shape.to_vec()));
        self
    }

    /// Declares an output; see [`NeffWriter::input`].
    pub fn output(&mut self, name: &str, dtype: Dtype, shape: &[usize]) -> &mut Self {
        self.tensors.push((Role::Output, name.to_owned(), dtype, shape.to_vec()));
        self
    }

    /// Makes `output` share the memory of `input`.
    pub fn alias(&mut self, input: &str, output: &str) -> &mut Self {
        self.aliases.insert(input.to_owned(), json!({"must_alias": [output]}));
        self
    }

    /// Sets the feature word.
    pub fn features(&mut self, word: u64) -> &mut Self {
        self.features = word;
        self
    }

    /// Adds a member, or replaces one that would be generated.
    pub fn member(&mut self, name: &str, data: &[u8]) -> &mut Self {
        self.members.insert(name.to_owned(), data.to_vec());
        self
    }

    /// Adds the program of another core.
    pub fn subgraph(&mut self) -> &mut SubgraphWriter {
        let mut subgraph = SubgraphWriter::default();
        subgraph.variable("SB", json!({"type": "state-buffer"}));
        for (role, name, dtype, shape) in &self.tensors {
            let kind = if *role == Role::Input { "input" } else { "output" };
            subgraph.variable(name, json!({"type": kind, "size": shape.iter().product::<usize>() * dtype.size()}));
        }
        self.subgraphs.push_mut(subgraph)
    }

    /// The file. The same calls give the same bytes.
    pub fn finish(&self) -> Vec<u8> {
        let payload = pack(&self.all_members()).expect("writing to memory succeeds");
        let header = Header::describing(&payload, &self.name, self.features, self.subgraphs.len() as u32);
        [header.as_bytes(), &payload].concat()
    }

    fn all_members(&self) -> BTreeMap<String, Vec<u8>> {
        let mut members = BTreeMap::new();
        let mut graphs = Vec::new();
        for (index, subgraph) in self.subgraphs.iter().enumerate() {
            let name = format!("sg{index:02}");
            members.extend(subgraph.members().into_iter().map(|(file, data)| (format!("{name}/{file}"), data)));
            graphs.push(json!({"name": name, "definition": format!("{name}/def.json")}));
        }
        let (nodes, (types, shapes)): (Vec<_>, (Vec<_>, Vec<_>)) = self
            .tensors
            .iter()
            .map(|(_, name, dtype, shape)| (json!({"output_names": [name]}), (dtype.name(), shape)))
            .unzip();
        let attrs = json!({"shape": ["list_shape", shapes], "dltype": ["list_str", types]});
        let metadata = json!({"signatures": {"default": {"inputs": self.aliases}}});
        let documents = [
            ("info.json", json!({"name": self.name, "tool_version": "npuscope"})),
            (super::KELF, json!({"target": self.generation, "graphs": graphs})),
            ("neff.json", json!({"nodes": nodes, "attrs": attrs, "metadata": metadata})),
        ];
        members.extend(documents.map(|(name, document)| (name.to_owned(), document.to_string().into())));
        members.extend(self.members.clone());
        members
    }
}

fn pack(members: &BTreeMap<String, Vec<u8>>) -> io::Result<Vec<u8>> {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, data) in members {
        let mut header = tar::Header::new_ustar();
        header.set_size(data.len() as u64);
        header.set_mode(0o644);
        tar.append_data(&mut header, name, data.as_slice())?;
    }
    let mut gzip = deflate::Writer::new(Format::Gzip, deflate::Level::default(), Vec::new());
    gzip.write_all(&tar.into_inner()?)?;
    gzip.finish()
}
