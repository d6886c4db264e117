//! Protobuf framing: tells a model from other files, and bounds it before anything is allocated for it.

use npuscope_ledger::text::grouped;
use prost::encoding::{WireType, decode_key, decode_varint};

use crate::{OnnxError, Result};

/// Decoding makes up to 1 kB of a message that can be two bytes long.
const MOST_MESSAGES: usize = 2_000_000;
/// The main graph and the bodies of If, Loop and Scan inside each other.
const MOST_NESTED_GRAPHS: usize = 16;
/// Far beyond the newest IR version, yet few enough values for the first two bytes to turn most files away.
const HIGHEST_IR_VERSION: u8 = 30;

const IR_VERSION_KEY: u8 = 0x08;
const GRAPH_FIELD: u32 = 7;

/// The messages of onnx.proto that hold other messages.
#[derive(Clone, Copy, PartialEq)]
enum Message {
    Model,
    Training,
    Function,
    Graph,
    Node,
    Attribute,
    Tensor,
    SparseTensor,
    Annotation,
    ValueInfo,
    Type,
    TensorType,
    Shape,
    Other,
}

impl Message {
    fn child(self, field: u32) -> Option<Self> {
        Some(match (self, field) {
            (Self::Model, GRAPH_FIELD) | (Self::Training, 1 | 2) | (Self::Attribute, 6 | 11) => Self::Graph,
            (Self::Model, 20) => Self::Training,
            (Self::Model, 25) => Self::Function,
            (Self::Graph, 1) | (Self::Function, 7) => Self::Node,
            (Self::Node, 5) => Self::Attribute,
            (Self::Graph, 5) | (Self::Attribute, 5 | 10) | (Self::SparseTensor, 1 | 2) => Self::Tensor,
            (Self::Graph, 15) | (Self::Attribute, 22 | 23) => Self::SparseTensor,
            (Self::Graph, 14) => Self::Annotation,
            (Self::Graph, 11..=13) => Self::ValueInfo,
            (Self::ValueInfo, 2) | (Self::Attribute, 15) => Self::Type,
            (Self::Type, 1) => Self::TensorType,
            (Self::TensorType, 2) => Self::Shape,
            (Self::Model, 8 | 14) | (Self::Training, 3 | 4) | (Self::Function, 9) => Self::Other,
            (Self::Tensor, 13) | (Self::Annotation, 2) | (Self::Shape, 1) => Self::Other,
            _ => return None,
        })
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Graph => "the graph",
            Self::Node => "a node",
            Self::Attribute => "an attribute",
            Self::Tensor | Self::SparseTensor => "a tensor",
            _ => "a field",
        }
    }
}

/// A field's number, and the length of what follows its header.
struct Header {
    field: u32,
    wire: WireType,
    length: u64,
}

fn read_header(rest: &mut &[u8]) -> Option<Header> {
    let (field, wire) = decode_key(rest).ok()?;
    let length = match wire {
        WireType::Varint => decode_varint(rest).map(|_| 0).ok()?,
        WireType::ThirtyTwoBit => 4,
        WireType::SixtyFourBit => 8,
        WireType::LengthDelimited => decode_varint(rest).ok()?,
        WireType::StartGroup | WireType::EndGroup => return None,
    };
    Some(Header { field, wire, length })
}

/// Whether `head` starts like a model, which has no magic number: an IR version, the fields that precede the
/// graph in their order, and a graph that opens with a node, a name or an initializer.
pub fn is_model(head: &[u8]) -> bool {
    let [IR_VERSION_KEY, 1..=HIGHEST_IR_VERSION, rest @ ..] = head else { return false };
    let (mut rest, mut previous) = (rest, 1);
    while let Some(Header { field, wire, length }) = read_header(&mut rest) {
        let is_text_or_message = wire == WireType::LengthDelimited;
        match field {
            GRAPH_FIELD => return is_text_or_message && length > 0 && matches!(rest, [0x0a | 0x12 | 0x2a, ..]),
            // Some writers put the operator sets and the metadata first.
            8 | 14 if is_text_or_message => {}
            2..=6 if field > previous && is_text_or_message == (field != 5) => previous = field,
            _ => return false,
        }
        rest = rest.get(length as usize..).unwrap_or_default();
    }
    false
}

/// Checks that every message lies within its parent, and that there are not too many of them.
pub(super) fn survey(bytes: &[u8]) -> Result<()> {
    walk(bytes, 0, Message::Model, 0, &mut 0)
}

fn walk(bytes: &[u8], start: usize, message: Message, graphs: usize, seen: &mut usize) -> Result<()> {
    *seen += 1;
    if *seen > MOST_MESSAGES {
        let most = grouped(MOST_MESSAGES as u64);
        return Err(OnnxError::Limit(format!("the model has more than {most} nodes, attributes and other parts")));
    }
    if graphs > MOST_NESTED_GRAPHS {
        return Err(OnnxError::Limit(format!("graphs are nested more than {MOST_NESTED_GRAPHS} deep")));
    }
    let mut rest = bytes;
    while !rest.is_empty() {
        let position = |rest: &[u8]| start + bytes.len() - rest.len();
        let offset = position(rest);
        let Some(header) = read_header(&mut rest) else {
            return Err(OnnxError::Damaged { offset, problem: "no protobuf field starts here".into() });
        };
        let child = message.child(header.field).filter(|_| header.wire == WireType::LengthDelimited);
        let Some((body, after)) = usize::try_from(header.length).ok().and_then(|end| rest.split_at_checked(end)) else {
            let (what, wanted, left) = (child.map_or("a field", Message::noun), header.length, rest.len() as u64);
            let problem = format!("{what} is {} bytes long, but only {} follow", grouped(wanted), grouped(left));
            return Err(OnnxError::Damaged { offset, problem });
        };
        if let Some(child) = child {
            walk(body, position(rest), child, graphs + usize::from(child == Message::Graph), seen)?;
        }
        rest = after;
    }
    Ok(())
}
