//! The safetensors format: a length, a JSON table and the elements.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::file::{Entry, Layout};
use crate::write::write_elements;
use crate::{Dtype, Tensors};

#[derive(Serialize, Deserialize)]
struct Record {
    dtype: String,
    shape: Vec<usize>,
    data_offsets: [usize; 2],
}

pub(crate) fn is_at(file: &[u8]) -> bool {
    file.get(5..9) == Some(b"\0\0\0{")
}

pub(crate) fn entries(file: &[u8]) -> Result<Vec<Entry>, String> {
    let split =
        file.split_first_chunk().and_then(|(length, rest)| rest.split_at_checked(u64::from_le_bytes(*length) as usize));
    let (table, data) = split.ok_or("its safetensors table is cut short")?;
    let base = file.len() - data.len();
    let table: Map<String, Value> = serde_json::from_slice(table).map_err(|error| format!("its table: {error}"))?;
    let entry = |(name, record): (String, Value)| {
        let Record { dtype, shape, data_offsets: [first, end] } =
            serde_json::from_value(record).map_err(|error| format!("{name}: {error}"))?;
        let dtype =
            Dtype::from_safetensors_code(&dtype).ok_or_else(|| format!("{name}: unknown element type {dtype}"))?;
        data.get(first..end).ok_or_else(|| format!("{name}: bytes {first}..{end} are not in the file"))?;
        let layout = Layout { dtype, any_fp8: false, shape, big_endian: false, column_major: false };
        Ok(Entry { name, layout, range: base + first..base + end, header_bytes: 0, deflated: false, crc: None })
    };
    table.into_iter().filter(|(name, _)| name != "__metadata__").map(entry).collect()
}

pub(crate) fn write(tensors: &Tensors, mut out: impl Write) -> io::Result<()> {
    let stored = |dtype: Dtype| dtype.safetensors_code().map_or((Dtype::F32, "F32"), |code| (dtype, code));
    // Widest first, so that every tensor is aligned without gaps.
    let mut tensors: Vec<_> = tensors.iter().collect();
    tensors.sort_by_key(|(_, tensor)| std::cmp::Reverse(stored(tensor.dtype).0.size()));
    let mut table = Map::new();
    let mut end = 0;
    for (name, tensor) in &tensors {
        let (dtype, code) = stored(tensor.dtype);
        let data_offsets = [end, end + tensor.elements() * dtype.size()];
        end = data_offsets[1];
        let record = Record { dtype: code.to_owned(), shape: tensor.shape.clone(), data_offsets };
        table.insert(name.clone(), serde_json::to_value(record)?);
    }
    let mut table = serde_json::to_vec(&table)?;
    table.resize(table.len().next_multiple_of(8), b' ');
    out.write_all(&(table.len() as u64).to_le_bytes())?;
    out.write_all(&table)?;
    tensors.iter().try_for_each(|(_, tensor)| write_elements(tensor, stored(tensor.dtype).0, &mut out))?;
    out.flush()
}
