//! The data of stored tensors.

use npuscope_ledger::text::{escapes_its_folder, grouped};
use tract_onnx::pb::{GraphProto, TensorProto};

use super::{ElementType, TensorType};
use crate::{OnnxError, Result};

const EXTERNAL_LOCATION: i32 = 1;

/// Where a tensor's data lies in a file beside the model.
pub(crate) struct External<'a> {
    pub file: &'a str,
    pub offset: usize,
}

/// Where the data of `tensor` is, unless the model holds it.
pub(crate) fn external(tensor: &TensorProto) -> Option<External<'_>> {
    let entry = |key| tensor.external_data.iter().find(|entry| entry.key == key).map(|entry| entry.value.as_str());
    (tensor.data_location == Some(EXTERNAL_LOCATION)).then(|| External {
        file: entry("location").unwrap_or_default(),
        offset: entry("offset").map_or(0, |offset| offset.parse().unwrap_or(usize::MAX)),
    })
}

/// The size of the data that the type and shape call for. It saturates; strings count as nothing.
pub(crate) fn byte_size(tensor: &TensorProto) -> usize {
    let bits = ElementType(tensor.data_type).bits().unwrap_or(0);
    TensorType::of_tensor(tensor).volume().unwrap_or(0).saturating_mul(bits.into()).div_ceil(8)
}

/// The initializers of `graph` and the tensors in its nodes' attributes, without those of the graphs inside it.
pub(crate) fn stored_tensors(graph: &GraphProto) -> impl Iterator<Item = &TensorProto> {
    let attributes = graph.node.iter().flat_map(|node| &node.attribute);
    graph.initializer.iter().chain(attributes.flat_map(|attribute| attribute.t.iter().chain(&attribute.tensors)))
}

/// Checks that a tensor has as much data as its shape calls for.
pub(super) fn validate(tensor: &TensorProto) -> Result<()> {
    let invalid = |problem: String| Err(OnnxError::Invalid(format!("tensor \"{}\" {problem}", tensor.name)));
    let element = ElementType(tensor.data_type);
    if tensor.dims.iter().any(|&size| size < 0) {
        return invalid(format!("has a negative size in its shape {:?}", tensor.dims));
    }
    if element.0 <= 0 {
        return invalid("has no element type".into());
    }
    if let Some(External { file, .. }) = external(tensor) {
        let outside = file.is_empty() || escapes_its_folder(file);
        return if outside { invalid(format!("is stored in \"{file}\", outside the model's folder")) } else { Ok(()) };
    }
    let Some(bits) = element.bits() else { return Ok(()) };
    let wanted = byte_size(tensor);
    // Outside `raw_data`, an item is one element, one byte of packed elements, or half a complex number.
    let items = tensor.int32_data.len() + tensor.int64_data.len() + tensor.uint64_data.len();
    let present = match tensor.raw_data.len() {
        0 => items * usize::from(bits.div_ceil(8)) + tensor.float_data.len() * 4 + tensor.double_data.len() * 8,
        raw => raw,
    };
    if present != wanted {
        let (wanted, present) = (grouped(wanted as u64), grouped(present as u64));
        return invalid(format!("is {element}{:?}, which takes {wanted} bytes, but holds {present}", tensor.dims));
    }
    Ok(())
}
