//! Gives each value of a model its type and shape, and folds what is constant.
//!
//! Nodes are taken one at a time, so that an operator which tract lacks costs only the shapes that depend on it.

mod step;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tract_onnx::pb::{GraphProto, NodeProto, TensorProto};
use tract_onnx::prelude::Tensor;

use crate::model::node::NodeExt;
use crate::{ElementType, Model, TensorType};
use step::Stepper;
pub(crate) use step::{TRACT, datum_type, element_type, tract_knows};

/// The place of a value in [`Graph::values`].
pub(crate) type ValueId = usize;

/// From this IR version on, an initializer that is also an input is only that input's default.
const OVERRIDABLE_SINCE_IR: i64 = 4;

/// When a value is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Origin {
    /// When the model runs.
    #[default]
    Variable,
    /// An initializer, or folded from initializers.
    Constant,
    /// An initializer that the caller may replace, and which ONNX Runtime therefore takes for a variable.
    Overridable,
}

/// Why a value's type or shape is not fixed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Doubt {
    /// It follows from the data that reach the named node.
    Data(String),
    /// It follows from a dynamic input.
    Input,
    /// Inference stopped at the named node.
    Lost(String),
}

/// A tensor that flows between nodes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Value {
    pub kind: TensorType,
    pub origin: Origin,
    pub doubt: Option<Doubt>,
    /// Its elements, if they are known and few.
    pub data: Option<Arc<Tensor>>,
    /// The place in [`Graph::nodes`] of the node that computes it.
    pub producer: Option<usize>,
    pub is_output: bool,
}

impl Value {
    /// Its elements as integers, if they are known.
    pub fn integers(&self) -> Option<Vec<i64>> {
        let data = self.data.as_ref()?.cast_to::<i64>().ok()?;
        Some(data.to_plain_array_view().ok()?.iter().copied().collect())
    }

    /// Its first element, if that is known.
    pub fn first_float(&self) -> Option<f64> {
        let data = self.data.as_ref()?.cast_to::<f64>().ok()?;
        data.to_plain_array_view().ok()?.first().copied()
    }
}

/// A node that is left after folding.
pub(crate) struct Node<'m> {
    pub proto: &'m NodeProto,
    /// `None` for an optional input that is left out.
    pub inputs: Vec<Option<ValueId>>,
    pub outputs: Vec<ValueId>,
    /// The values that its bodies read.
    pub captures: Vec<ValueId>,
    /// The If, Loop or Scan in whose body it is.
    pub parent: Option<&'m NodeProto>,
    /// What tract said, if it knows the operator but could not apply it.
    pub failure: Option<String>,
}

impl Node<'_> {
    pub fn input(&self, index: usize) -> Option<ValueId> {
        *self.inputs.get(index)?
    }

    /// Every value that it needs.
    pub fn reads(&self) -> impl Iterator<Item = ValueId> {
        self.inputs.iter().flatten().chain(&self.captures).copied()
    }
}

/// A model as an execution provider sees it.
#[derive(Default)]
pub(crate) struct Graph<'m> {
    pub values: Vec<Value>,
    /// The nodes in running order. Those of a body come before the node that holds it.
    pub nodes: Vec<Node<'m>>,
    /// How many nodes were folded into constants or dropped as doing nothing.
    pub folded: usize,
}

impl<'m> Graph<'m> {
    pub fn infer(model: &'m Model) -> Self {
        let mut walker = Walker { model, stepper: Stepper::new(model), graph: Self::default(), scopes: Vec::new() };
        for output in walker.walk(&model.graph, None) {
            walker.graph.values[output].is_output = true;
        }
        walker.graph
    }
}

struct Walker<'m> {
    model: &'m Model,
    stepper: Stepper<'m>,
    graph: Graph<'m>,
    scopes: Vec<HashMap<&'m str, ValueId>>,
}

/// What a graph states about its values.
struct Declarations<'m> {
    types: HashMap<&'m str, TensorType>,
    outputs: HashSet<&'m str>,
    /// The names that its nodes read.
    read: HashSet<&'m str>,
}

impl<'m> Walker<'m> {
    /// Adds the nodes of `graph` and returns its outputs.
    fn walk(&mut self, graph: &'m GraphProto, parent: Option<&'m NodeProto>) -> Vec<ValueId> {
        self.scopes.push(HashMap::new());
        self.define_sources(graph);
        let infos = graph.value_info.iter().chain(&graph.output);
        let declarations = Declarations {
            types: infos.map(|info| (info.name.as_str(), TensorType::declared(info))).collect(),
            outputs: graph.output.iter().map(|output| output.name.as_str()).collect(),
            read: graph.node.iter().flat_map(|node| &node.input).map(String::as_str).collect(),
        };
        for node in &graph.node {
            self.add(node, parent, &declarations);
        }
        let outputs = graph.output.iter().filter_map(|output| self.find(&output.name)).collect();
        self.scopes.pop();
        outputs
    }

    fn define_sources(&mut self, graph: &'m GraphProto) {
        for input in &graph.input {
            let kind = TensorType::declared(input);
            let doubt = kind.volume().is_none().then_some(Doubt::Input);
            self.define(&input.name, Value { kind, doubt, ..Value::default() });
        }
        for tensor in &graph.initializer {
            let is_input = self.scopes.last().is_some_and(|scope| scope.contains_key(tensor.name.as_str()));
            let overridable = is_input && self.model.header.ir_version >= OVERRIDABLE_SINCE_IR;
            let origin = if overridable { Origin::Overridable } else { Origin::Constant };
            let value = Value { origin, ..self.constant(tensor) };
            self.define(&tensor.name, value);
        }
        for sparse in &graph.sparse_initializer {
            if let Some(values) = &sparse.values {
                let sizes = sparse.dims.iter().map(|&size| size as usize);
                let kind = TensorType::fixed(ElementType(values.data_type), sizes);
                self.define(&values.name, Value { kind, origin: Origin::Constant, ..Value::default() });
            }
        }
    }

    fn constant(&self, tensor: &TensorProto) -> Value {
        let (kind, data) = (TensorType::of_tensor(tensor), self.stepper.load(tensor));
        Value { kind, data, origin: Origin::Constant, ..Value::default() }
    }

    fn define(&mut self, name: &'m str, value: Value) -> ValueId {
        self.graph.values.push(value);
        let id = self.graph.values.len() - 1;
        self.alias(name, id);
        id
    }

    fn alias(&mut self, name: &'m str, id: ValueId) {
        self.scopes.last_mut().expect("a graph is being walked").insert(name, id);
    }

    fn find(&self, name: &str) -> Option<ValueId> {
        self.scopes.iter().rev().find_map(|scope| scope.get(name).copied()).filter(|_| !name.is_empty())
    }

    fn add(&mut self, proto: &'m NodeProto, parent: Option<&'m NodeProto>, declarations: &Declarations) {
        let inputs = proto.input.iter().map(|name| self.find(name)).collect();
        let mut node = Node { proto, inputs, outputs: Vec::new(), captures: Vec::new(), parent, failure: None };
        if let Some(results) = self.shortcut(&node, declarations) {
            proto.output.iter().zip(results).for_each(|(name, id)| self.alias(name, id));
            self.graph.folded += 1;
            return;
        }
        let results = if proto.bodies().next().is_some() {
            self.enter_bodies(&mut node)
        } else {
            let inputs: Vec<_> = node.inputs.iter().map(|id| id.map(|id| &self.graph.values[id])).collect();
            self.stepper.step(proto, &inputs).unwrap_or_else(|failure| {
                node.failure = Some(failure);
                None
            })
        };
        let inherited = node.reads().filter_map(|id| self.graph.values[id].doubt.clone()).max();
        let own = || {
            let place = format!("{} ({})", proto.label(), proto.op_type);
            if results.is_some() { Doubt::Data(place) } else { Doubt::Lost(place) }
        };
        let doubt = inherited.unwrap_or_else(own);
        let folds = self.folds(&node);
        let mut results = results.into_iter().flatten();
        for name in proto.output.iter().filter(|name| !name.is_empty()) {
            let mut value = results.next().unwrap_or_default();
            if let Some(declared) = declarations.types.get(name.as_str()) {
                complete(&mut value.kind, declared);
            }
            let is_fixed = value.kind.volume().is_some() && value.kind.element != ElementType::UNKNOWN;
            // The shape of a dynamic tensor is a fixed-size list, yet whatever is shaped by it is dynamic too.
            let hands_on = value.data.is_none() && value.kind.element == ElementType::I64 && doubt == Doubt::Input;
            value.doubt = (!is_fixed || hands_on).then(|| doubt.clone());
            value.origin = if folds { Origin::Constant } else { Origin::Variable };
            value.producer = (!folds).then_some(self.graph.nodes.len());
            node.outputs.push(self.define(name, value));
        }
        if folds {
            self.graph.folded += 1;
        } else {
            self.graph.nodes.push(node);
        }
    }

    /// The outputs of a node that needs no inference: a constant, a node that hands its input on, or an If whose
    /// condition is constant, which ONNX Runtime replaces by one branch.
    fn shortcut(&mut self, node: &Node<'m>, declarations: &Declarations) -> Option<Vec<ValueId>> {
        let proto = node.proto;
        if proto.is("Constant") {
            let value = self.constant(proto.attribute("value")?.t.as_ref()?);
            return Some(vec![self.define(proto.output.first()?, value)]);
        }
        let id = node.input(0)?;
        let input = &self.graph.values[id];
        if proto.is("If") && input.origin == Origin::Constant {
            let taken = if input.integers()?.first()? != &0 { "then_branch" } else { "else_branch" };
            let branch = proto.attribute(taken)?.g.as_ref().filter(|body| body.output.len() == proto.output.len())?;
            return Some(self.walk(branch, node.parent));
        }
        let is_inner = || proto.output.iter().all(|name| !declarations.outputs.contains(name.as_str()));
        let drops_nothing = proto.is("Dropout")
            && node.input(2).is_none_or(|training| self.graph.values[training].integers() == Some(vec![0]))
            && proto.output.get(1).is_none_or(|mask| !declarations.read.contains(mask.as_str()));
        let casts_nothing = proto.is("Cast") && proto.int("to", -1) == i64::from(input.kind.element.0);
        (proto.is("Identity") || ((drops_nothing || casts_nothing) && is_inner())).then(|| vec![id])
    }

    /// Walks the bodies. The outputs of an If are known as far as its branches agree.
    fn enter_bodies(&mut self, node: &mut Node<'m>) -> Option<Vec<Value>> {
        let (first_value, first_node) = (self.graph.values.len(), self.graph.nodes.len());
        let results: Vec<_> = node.proto.bodies().map(|body| self.walk(body, Some(node.proto))).collect();
        let read = self.graph.nodes[first_node..].iter().flat_map(Node::reads).chain(results.iter().flatten().copied());
        node.captures = read.filter(|&id| id < first_value).collect();
        node.captures.sort_unstable();
        node.captures.dedup();
        let [then, otherwise] = &results[..] else { return None };
        let agreed = |(&then, &otherwise): (&ValueId, &ValueId)| {
            let (mut kind, other) = (self.graph.values[then].kind.clone(), &self.graph.values[otherwise].kind);
            kind.shape = kind.shape.filter(|shape| Some(shape) == other.shape.as_ref());
            Value { kind, ..Value::default() }
        };
        Some(then.iter().zip(otherwise).map(agreed).collect())
    }

    /// Whether ONNX Runtime computes the node when it loads the model. It keeps DequantizeLinear for its group.
    fn folds(&self, node: &Node) -> bool {
        let (proto, values) = (node.proto, &self.graph.values);
        if proto.is("Shape") || proto.is("Size") {
            return node.input(0).is_some_and(|id| values[id].kind.volume().is_some());
        }
        let is_random = proto.op_type.starts_with("Random") || proto.is("Multinomial") || proto.is("Bernoulli");
        let stays = is_random || proto.op_type == "DequantizeLinear" || proto.bodies().next().is_some();
        let has_inputs = !node.inputs.is_empty() || proto.is("Constant");
        !stays && has_inputs && node.reads().all(|id| values[id].origin == Origin::Constant)
    }
}

/// Fills in from the model's own declaration what inference left open.
fn complete(inferred: &mut TensorType, declared: &TensorType) {
    if inferred.element == ElementType::UNKNOWN {
        inferred.element = declared.element;
    }
    if inferred.shape.is_none() || (inferred.volume().is_none() && declared.volume().is_some()) {
        inferred.shape.clone_from(&declared.shape);
    }
}
