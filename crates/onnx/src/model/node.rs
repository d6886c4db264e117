//! Reading a node's name and attributes.

use tract_onnx::pb::{AttributeProto, GraphProto, NodeProto};

/// Whether `domain` is ONNX's own, which has two spellings.
pub(crate) fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

/// Accessors for the decoded protobuf message.
pub(crate) trait NodeExt {
    /// Its name or, since many have none, that of its first output.
    fn label(&self) -> &str;
    /// Its operator, after the domain unless that is ONNX's own.
    fn operator(&self) -> String;
    /// Whether it is the standard operator `op`.
    fn is(&self, op: &str) -> bool;
    fn attribute(&self, name: &str) -> Option<&AttributeProto>;
    /// The bodies of an If, Loop or Scan.
    fn bodies(&self) -> impl Iterator<Item = &GraphProto>;

    fn int(&self, name: &str, default: i64) -> i64 {
        self.attribute(name).map_or(default, |attribute| attribute.i)
    }

    fn float(&self, name: &str, default: f32) -> f32 {
        self.attribute(name).map_or(default, |attribute| attribute.f)
    }

    fn ints(&self, name: &str) -> &[i64] {
        self.attribute(name).map_or(&[], |attribute| &attribute.ints)
    }

    fn text<'a>(&'a self, name: &str, default: &'a str) -> &'a str {
        self.attribute(name).and_then(|attribute| str::from_utf8(&attribute.s).ok()).unwrap_or(default)
    }
}

impl NodeExt for NodeProto {
    fn label(&self) -> &str {
        [&self.name].into_iter().chain(&self.output).find(|name| !name.is_empty()).unwrap_or(&self.op_type)
    }

    fn operator(&self) -> String {
        if is_standard(&self.domain) { self.op_type.clone() } else { format!("{}.{}", self.domain, self.op_type) }
    }

    fn is(&self, op: &str) -> bool {
        self.op_type == op && is_standard(&self.domain)
    }

    fn attribute(&self, name: &str) -> Option<&AttributeProto> {
        self.attribute.iter().find(|attribute| attribute.name == name)
    }

    fn bodies(&self) -> impl Iterator<Item = &GraphProto> {
        self.attribute.iter().flat_map(|attribute| attribute.g.iter().chain(&attribute.graphs))
    }
}

/// Like [`NodeExt::bodies`], for changing them.
pub(crate) fn bodies_mut(attributes: &mut [AttributeProto]) -> impl Iterator<Item = &mut GraphProto> {
    attributes.iter_mut().flat_map(|attribute| attribute.g.iter_mut().chain(&mut attribute.graphs))
}

/// `graph` and all the graphs inside it.
pub(crate) fn all_graphs(graph: &GraphProto) -> Vec<&GraphProto> {
    let inner = graph.node.iter().flat_map(NodeExt::bodies).flat_map(all_graphs);
    [graph].into_iter().chain(inner).collect()
}
