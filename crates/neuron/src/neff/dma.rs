//! The queued DMA transfers, which each engine's JSON file lists.

use std::borrow::Cow;
use std::collections::HashMap;

use npuscope_tensor::Dtype;
use serde::Deserialize;

use super::{Queue, Variable};

/// What one `DmaTrigger` starts.
#[derive(Clone, Debug, PartialEq)]
pub struct Transfer {
    /// Its queue's place in [`Subgraph::queues`](super::Subgraph::queues).
    pub queue: usize,
    /// Its number in that queue.
    pub id: u32,
    /// The semaphore that grows by the queue's `num_queues` on completion.
    pub semaphore: Option<u8>,
    /// The copies, in order.
    pub descriptors: Vec<Descriptor>,
}

/// One copy. The two sides pair up as flat streams of elements.
#[derive(Clone, Debug, PartialEq)]
pub struct Descriptor {
    /// What happens on the way.
    pub op: DmaOp,
    /// What is read: exactly one region, except for [`DmaOp::Sum`] and [`DmaOp::Unknown`].
    pub sources: Vec<Region>,
    /// What is written.
    pub destination: Region,
}

/// What a [`Descriptor`] does with the data.
#[derive(Clone, Debug, PartialEq)]
pub enum DmaOp {
    /// Moves it, converting each element if the two types differ.
    Copy,
    /// Adds the sources, each times its scale.
    Sum {
        /// One factor per source.
        scales: Vec<f32>,
    },
    /// Reads the source as tiles and transposes each.
    Transpose {
        /// Rows of a source tile.
        rows: u64,
        /// Columns of a source tile.
        columns: u64,
        /// Bytes in an element.
        element_bytes: u64,
    },
    /// An operation or an element type whose meaning is not known, by name.
    Unknown(String),
}

/// A strided part of a variable. It has not been checked against the variable's size.
#[derive(Clone, Debug, PartialEq)]
pub struct Region {
    /// Its variable's place in [`Subgraph::variables`](super::Subgraph::variables).
    pub variable: usize,
    /// The type of its elements.
    pub dtype: Dtype,
    /// Its first byte. In SBUF, this is an address.
    pub offset: u64,
    /// Innermost first, and never empty. The first counts bytes, and the others repeat it.
    pub dimensions: Vec<Dimension>,
}

/// One level of a [`Region`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dimension {
    /// The distance between repeats, in bytes.
    pub step: i64,
    /// The number of repeats.
    pub count: u64,
}

impl Region {
    /// The number of bytes that it moves, unless that overflows.
    pub fn bytes(&self) -> Option<u64> {
        self.dimensions.iter().try_fold(1u64, |bytes, dimension| bytes.checked_mul(dimension.count))
    }
}

/// A string that is borrowed from the JSON text unless it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Deserialize)]
pub(super) struct EngineFile<'a> {
    #[serde(borrow, default)]
    pub dma: Vec<RawTransfer<'a>>,
    #[serde(default)]
    pub activation_function_sets: Vec<String>,
}

#[derive(Deserialize)]
pub(super) struct RawTransfer<'a> {
    #[serde(borrow)]
    queue: Option<Text<'a>>,
    id: u32,
    semaphore: Option<u8>,
    #[serde(default)]
    desc: Vec<RawDescriptor<'a>>,
}

/// A descriptor, or an entry of its `from_arr`, which has the `from` fields and a scale.
#[derive(Default, Deserialize)]
#[serde(default)]
struct RawDescriptor<'a> {
    #[serde(borrow)]
    op: Option<Text<'a>>,
    from: Option<Text<'a>>,
    from_dtype: Option<Text<'a>>,
    from_off: u64,
    from_sizes: Vec<u64>,
    from_steps: Vec<i64>,
    from_arr: Vec<RawDescriptor<'a>>,
    scale: Option<f32>,
    to: Option<Text<'a>>,
    to_dtype: Option<Text<'a>>,
    to_off: u64,
    to_sizes: Vec<u64>,
    to_steps: Vec<i64>,
    transpose_op: Option<Text<'a>>,
    transpose_shape: Vec<u64>,
    transpose_element_size: u64,
}

fn text<'a>(field: &'a Option<Text>) -> Option<&'a str> {
    field.as_ref().map(|text| &*text.0)
}

impl RawDescriptor<'_> {
    fn sources(&self) -> &[Self] {
        if self.from_arr.is_empty() { std::slice::from_ref(self) } else { &self.from_arr }
    }

    fn operation(&self) -> DmaOp {
        let mut types = self.sources().iter().map(|source| &source.from_dtype).chain([&self.to_dtype]).filter_map(text);
        if let Some(name) = types.find(|name| Dtype::from_name(name).is_none()) {
            return DmaOp::Unknown(format!("element type {name}"));
        }
        let single = self.sources().len() == 1;
        match (text(&self.op), text(&self.transpose_op), self.transpose_shape.as_slice()) {
            (None | Some("copy" | "transpose"), Some("WZXY"), &[_, _, rows, columns]) if single => {
                DmaOp::Transpose { rows, columns, element_bytes: self.transpose_element_size }
            }
            (_, Some(order), _) => DmaOp::Unknown(format!("transpose {order}")),
            (None | Some("copy" | "cast"), ..) if single => DmaOp::Copy,
            (Some("fma" | "add"), ..) => {
                DmaOp::Sum { scales: self.sources().iter().map(|source| source.scale.unwrap_or(1.0)).collect() }
            }
            (op, ..) => DmaOp::Unknown(format!("{} of {} sources", op.unwrap_or("copy"), self.sources().len())),
        }
    }
}

/// Turns the names in a transfer into places in a subgraph's lists.
pub(super) struct Names<'a> {
    variables: HashMap<&'a str, usize>,
    queues: &'a [Queue],
}

impl<'a> Names<'a> {
    pub fn new(variables: &'a [Variable], queues: &'a [Queue]) -> Self {
        Self { variables: variables.iter().map(|variable| variable.name.as_str()).zip(0..).collect(), queues }
    }

    pub fn resolve(&self, raw: RawTransfer) -> Result<Transfer, String> {
        let name = text(&raw.queue).unwrap_or_default();
        let place = |problem| format!("transfer {} of queue {name:?}: {problem}", raw.id);
        let queue = self.queues.binary_search_by_key(&name, |queue| &queue.name);
        let queue = queue.map_err(|_| place("the subgraph has no such queue".to_owned()))?;
        let descriptors = raw.desc.iter().map(|raw| self.descriptor(raw)).collect::<Result<_, _>>().map_err(place)?;
        Ok(Transfer { queue, id: raw.id, semaphore: raw.semaphore, descriptors })
    }

    fn descriptor(&self, raw: &RawDescriptor) -> Result<Descriptor, String> {
        let source =
            |it: &RawDescriptor| self.region(&it.from, &it.from_dtype, it.from_off, &it.from_sizes, &it.from_steps);
        Ok(Descriptor {
            op: raw.operation(),
            sources: raw.sources().iter().map(source).collect::<Result<_, _>>()?,
            destination: self.region(&raw.to, &raw.to_dtype, raw.to_off, &raw.to_sizes, &raw.to_steps)?,
        })
    }

    fn region(
        &self,
        name: &Option<Text>,
        dtype: &Option<Text>,
        offset: u64,
        sizes: &[u64],
        steps: &[i64],
    ) -> Result<Region, String> {
        let name = text(name).unwrap_or_default();
        let variable = *self.variables.get(name).ok_or_else(|| format!("the subgraph has no variable {name:?}"))?;
        if sizes.is_empty() || sizes.len() != steps.len() {
            return Err(format!("{name} has {} sizes and {} steps", sizes.len(), steps.len()));
        }
        let dimensions = sizes.iter().zip(steps).map(|(&count, &step)| Dimension { step, count }).collect();
        Ok(Region { variable, dtype: text(dtype).and_then(Dtype::from_name).unwrap_or(Dtype::U8), offset, dimensions })
    }
}
