//! A model, decoded once and ready to run any number of times.

use std::collections::HashMap;
use std::panic::resume_unwind;
use std::thread;

use npuscope_neuron::Engine;
use npuscope_neuron::firmware::PoolDispatch;
use npuscope_neuron::isa::{self, Condition, Instruction, Operands, Slot, Update, Wait};
use npuscope_neuron::neff::{Neff, TensorInfo};
use npuscope_tensor::TensorSpec;

use crate::decode::{Columns, Decoder, register_index};
use crate::fault::refuse;
use crate::layout::Layout;
use crate::ops::{self, Action, matmul};
use crate::semaphores::Registers;
use crate::{DeviceBuffer, Fault, Place, Problem, Site, Space};

/// One decoded instruction.
pub(crate) struct Step {
    pub waits: [Wait; 2],
    pub updates: [Update; 2],
    pub action: Action,
    /// The semantics that it relies on, and that no real file has checked.
    pub assumptions: Box<[&'static str]>,
}

/// The instructions of one engine.
pub(crate) struct Stream {
    pub core: usize,
    pub engine: Engine,
    pub steps: Vec<Step>,
    labels: HashMap<u32, usize>,
}

/// A decoded model.
pub struct Program {
    neff: Neff,
    dispatch: PoolDispatch,
    inputs: Vec<TensorSpec>,
    outputs: Vec<TensorSpec>,
    pub(crate) layout: Layout,
    /// By core, and then in the order of [`Engine::ALL`].
    pub(crate) streams: Vec<Stream>,
    /// For each on-chip block, a bit for each column that the program can reach.
    pub(crate) columns: Vec<u64>,
}

fn spec(tensor: &TensorInfo) -> Result<TensorSpec, Fault> {
    let bytes = |spec: &TensorSpec| spec.shape.iter().try_fold(spec.dtype.size(), |n, &axis| n.checked_mul(axis));
    tensor.spec().filter(|spec| bytes(spec).is_some_and(|bytes| bytes as u64 == tensor.bytes)).ok_or_else(|| {
        let TensorInfo { name, type_name, shape, bytes, .. } = tensor;
        Fault::Unsupported(format!("tensor {name:?} of type {type_name:?} and shape {shape:?} in {bytes} bytes"))
    })
}

impl Program {
    /// Decodes a model. An instruction that cannot run is no error here: it faults if a run reaches it.
    pub fn load(neff: Neff) -> Result<Self, Fault> {
        Self::load_with(neff, None)
    }

    /// Like [`Program::load`], with these tables for the Pool engine in place of its generation's published ones.
    pub fn load_with(neff: Neff, dispatch: Option<PoolDispatch>) -> Result<Self, Fault> {
        let known = neff.generation().and_then(|generation| Some((generation, generation.memory()?)));
        let (generation, memory) =
            known.ok_or_else(|| Fault::Unsupported(format!("the generation {:?}", neff.target)))?;
        let mut program = Self {
            dispatch: dispatch.unwrap_or_else(|| PoolDispatch::published(generation).clone()),
            inputs: neff.inputs().map(spec).collect::<Result<_, _>>()?,
            outputs: neff.outputs().map(spec).collect::<Result<_, _>>()?,
            layout: Layout::new(&neff, memory),
            streams: Vec::new(),
            columns: Vec::new(),
            neff,
        };
        let mut columns = vec![0; 2 * program.layout.cores];
        for core in 0..program.layout.cores {
            for (stream, reached) in program.decode_core(core) {
                columns[program.layout.block(Space::Sbuf(core))] |= reached.sbuf;
                columns[program.layout.block(Space::Psum(core))] |= reached.psum;
                program.streams.push(stream);
            }
        }
        Ok(Self { columns, ..program })
    }

    /// The model.
    pub fn neff(&self) -> &Neff {
        &self.neff
    }

    /// What [`Program::run`] takes, in order.
    pub fn inputs(&self) -> &[TensorSpec] {
        &self.inputs
    }

    /// What [`Program::run`] gives, in order.
    pub fn outputs(&self) -> &[TensorSpec] {
        &self.outputs
    }

    /// The pieces of device memory, which [`Space::Device`] indexes.
    pub fn buffers(&self) -> &[DeviceBuffer] {
        &self.layout.buffers
    }

    /// The index in [`Program::buffers`] of an input or output. An aliased output shares its input's.
    pub fn tensor_buffer(&self, name: &str) -> Option<usize> {
        self.layout.tensors.get(name).copied()
    }

    /// The number of instructions in all streams.
    pub fn slots(&self) -> u64 {
        self.streams.iter().map(|stream| stream.steps.len() as u64).sum()
    }

    /// Every instruction that is known to fault if a run reaches it.
    pub fn problems(&self) -> impl Iterator<Item = (Place, &Problem)> {
        self.streams.iter().flat_map(|stream| {
            stream.steps.iter().enumerate().filter_map(|(slot, step)| match &step.action {
                Action::Fault(problem) => Some((stream.place(slot), &**problem)),
                _ => None,
            })
        })
    }

    /// An instruction as the file gives it.
    ///
    /// # Panics
    ///
    /// If the model has no instruction at `place`.
    pub fn instruction(&self, place: Place) -> Instruction {
        Instruction::decode(&self.code(place.core, place.engine)[place.slot])
    }

    /// Describes an instruction.
    ///
    /// # Panics
    ///
    /// If the model has no instruction at `place`.
    pub fn site(&self, place: Place) -> Site {
        let instruction = self.instruction(place);
        let subgraph = self.neff.subgraphs[place.core].name.clone();
        Site { place, subgraph, opcode: instruction.opcode().to_string(), text: instruction.to_string() }
    }

    pub(crate) fn fault(&self, place: Place, problem: Problem) -> Fault {
        Fault::Instruction { site: Box::new(self.site(place)), problem }
    }

    fn code(&self, core: usize, engine: Engine) -> &[Slot] {
        isa::slots(self.neff.subgraphs[core].code(engine))
    }

    fn decoder<'a>(&'a self, place: Place, labels: &'a HashMap<u32, usize>) -> Decoder<'a> {
        Decoder {
            neff: &self.neff,
            layout: &self.layout,
            dispatch: &self.dispatch,
            place,
            labels,
            registers: None,
            needs_registers: false,
            assumptions: Vec::new(),
            reached: Columns::default(),
            transfers: HashMap::new(),
        }
    }

    /// The PE array's stream is about as much work as the others together, and a long one gets its own thread.
    fn decode_core(&self, core: usize) -> [(Stream, Columns); Engine::ALL.len()] {
        const LONG: usize = 2000;
        let [pe, others @ ..] = Engine::ALL;
        thread::scope(|scope| {
            let decode = move |engine| self.decode_stream(core, engine);
            let spawn = || thread::Builder::new().spawn_scoped(scope, move || decode(pe)).ok();
            let helper = (self.code(core, pe).len() >= LONG).then(spawn).flatten();
            let [activation, pool, dve, sp] = others.map(decode);
            let pe =
                helper.map_or_else(|| decode(pe), |helper| helper.join().unwrap_or_else(|panic| resume_unwind(panic)));
            [pe, activation, pool, dve, sp]
        })
    }

    fn decode_stream(&self, core: usize, engine: Engine) -> (Stream, Columns) {
        let code = self.code(core, engine);
        let (labels, mut steps) = (labels(code), Vec::with_capacity(code.len()));
        let mut decoder = self.decoder(Place { core, engine, slot: 0 }, &labels);
        while let Some(slot) = code.get(steps.len()) {
            let instruction = Instruction::decode(slot);
            let fused = matmul::fuse_fp32_halves(&instruction, &code[steps.len() + 1..]);
            let mut push = |instruction: &Instruction, is_absorbed: bool| {
                decoder.place.slot = steps.len();
                let step = decode_step(instruction, &code[steps.len()], &mut decoder);
                steps.push(if is_absorbed { Step { action: step.action.observed_only(), ..step } } else { step });
            };
            match &fused {
                Some(fused) => fused.iter().for_each(|(instruction, is_absorbed)| push(instruction, *is_absorbed)),
                None => push(&instruction, false),
            }
        }
        // An address in a register can be anywhere.
        let is_open = steps.iter().any(|step| matches!(step.action, Action::DecodeLate));
        let reached = if is_open { Columns { sbuf: u64::MAX, psum: u64::MAX } } else { decoder.reached };
        (Stream { core, engine, steps, labels }, reached)
    }

    /// Decodes something in the middle of a run, when the registers are known.
    pub(crate) fn with_decoder<R>(
        &self,
        place: Place,
        registers: &Registers,
        decode: impl FnOnce(&mut Decoder) -> R,
    ) -> R {
        let labels = &self.streams[place.stream()].labels;
        decode(&mut Decoder { registers: Some(registers), ..self.decoder(place, labels) })
    }

    /// Decodes an instruction whose operands depend on registers.
    pub(crate) fn decode_late(&self, place: Place, registers: &Registers) -> Step {
        let slot = &self.code(place.core, place.engine)[place.slot];
        self.with_decoder(place, registers, |decoder| decode_step(&Instruction::decode(slot), slot, decoder))
    }
}

fn decode_step(instruction: &Instruction, slot: &Slot, decoder: &mut Decoder) -> Step {
    decoder.needs_registers = false;
    decoder.assume_if(instruction.stray_byte(slot).is_some(), "operand bytes of unknown meaning ignored");
    let (waits, updates, action) = match decode_events(instruction, decoder) {
        Ok((waits, updates)) if decoder.place.engine == Engine::Pool => {
            (waits, updates, ops::pool::decode(instruction, slot, decoder))
        }
        Ok((waits, updates)) => (waits, updates, ops::decode(instruction, decoder)),
        Err(problem) => (Default::default(), Default::default(), Err(problem)),
    };
    let action = match action {
        _ if decoder.needs_registers => Action::DecodeLate,
        Ok(action) => action,
        Err(problem) => Action::Fault(Box::new(problem)),
    };
    Step { waits, updates, action, assumptions: std::mem::take(&mut decoder.assumptions).into() }
}

impl Stream {
    pub fn place(&self, slot: usize) -> Place {
        Place { core: self.core, engine: self.engine, slot }
    }
}

fn labels(code: &[Slot]) -> HashMap<u32, usize> {
    let label = |(slot, bytes): (usize, &Slot)| match Instruction::decode(bytes).operands {
        Operands::PseudoBranchLabel(label) => Some((label.label, slot)),
        _ => None,
    };
    code.iter().enumerate().filter(|(_, bytes)| isa::Opcode(bytes[0]).is_pseudo()).filter_map(label).collect()
}

fn decode_events(instruction: &Instruction, decoder: &mut Decoder) -> Result<([Wait; 2], [Update; 2]), Problem> {
    let (mut waits, mut updates) = <([Wait; 2], [Update; 2])>::default();
    for (slot, wait) in waits.iter_mut().zip(instruction.waits()) {
        match wait.condition() {
            None => refuse!(Unsupported, "wait mode {}", wait.mode),
            Some(Condition::Semaphore { in_register: true, .. }) => _ = register_index(wait.value)?,
            Some(_) => {}
        }
        decoder.assume_if(wait.mode != Wait::AT_LEAST, "waits other than semaphore >= value");
        *slot = wait;
    }
    for (slot, update) in updates.iter_mut().zip(instruction.updates()) {
        if update.effect().is_none() {
            refuse!(Unsupported, "update mode {}", update.mode);
        }
        if update.in_register() {
            register_index(update.value)?;
        }
        let is_checked = update == instruction.update && update.mode == Update::INCREMENT_ON_COMPLETION;
        decoder.assume_if(!is_checked, "updates other than one increment on completion");
        *slot = update;
    }
    Ok((waits, updates))
}
