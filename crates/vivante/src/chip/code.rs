//! What the architecture model's own code says about its chip table and its private structures.

use npuscope_binary::{
    code::{Constant, Excerpt, Role},
    elf::Elf,
};
use npuscope_ledger::{Fact, Hex, Source, Subject, ValidationState};
use serde::{Deserialize, Serialize};

use super::TableFact;

/// Looks a chip up in the table, and allocates the model's state.
const CREATE_MODEL: &str = "CreateAPModel";
/// Copies the caller's structures into the software model's context.
const INIT_LIBRARY: &str = "archSwLibInit";

/// A loop that steps by less does not walk over rows.
const SMALLEST_STRIDE: u64 = 160;
/// Five identity words and three more: the one structure whose size is the same in every build.
const IDENTITY_BYTES: u64 = 32;

/// The value of a `vivante.lookup` fact: the constants of the loops that search the chip table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LookupFact {
    /// The function that was read.
    pub function: String,
    /// What a loop adds to its row pointer.
    pub stride: u64,
    /// How many rows it visits; null if its bound could not be followed.
    pub rows: Option<u64>,
    /// The mask on revisions in the second pass; null if no loop has one.
    pub revision_mask: Option<Hex>,
}

impl LookupFact {
    /// The fact's name.
    pub const NAME: &str = "vivante.lookup";

    fn find(constants: &[Constant]) -> Option<Self> {
        let with_role = |role| constants.iter().filter(move |constant| constant.role == role);
        let steps = || with_role(Role::Step).filter(|step| step.value >= SMALLEST_STRIDE);
        let stride = steps().next()?.value;
        let walks_rows =
            |constant: &&Constant| steps().any(|step| step.value == stride && step.in_loop == constant.in_loop);
        Some(Self {
            function: CREATE_MODEL.into(),
            stride,
            rows: with_role(Role::Passes).find(walks_rows).map(|passes| passes.value),
            revision_mask: with_role(Role::Mask).find(|mask| mask.in_loop.is_some()).map(|mask| Hex(mask.value)),
        })
    }

    fn describes(&self, table: &TableFact) -> bool {
        table.stride.map(|stride| stride as u64) == Some(self.stride) && self.rows == Some(table.rows as u64)
    }
}

/// The value of a `vivante.structure_size` fact.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StructureFact {
    /// The function that was read.
    pub function: String,
    /// The instruction that allocates or copies.
    pub address: Hex,
    /// `allocated` or `copied`.
    pub action: String,
    /// The size.
    pub bytes: u64,
    /// Which structure it is, going by its place in the function; null where that does not tell.
    pub structure: Option<String>,
}

impl StructureFact {
    /// The fact's name.
    pub const NAME: &str = "vivante.structure_size";
}

/// Adds what the code of `subject` says to `facts`, its other facts, and corroborates each table that it describes.
pub fn add_code_evidence(subject: Subject, facts: &mut Vec<Fact>) {
    let Ok(elf) = Elf::parse(subject.bytes) else { return };
    let read = |name| Excerpt::of(&elf, name).ok().map(|code| (code.constants(), subject.source(code.range)));
    if let Some((constants, source)) = read(CREATE_MODEL) {
        if let Some(lookup) = LookupFact::find(&constants) {
            add_lookup(lookup, &source, facts);
        }
        let names = ["APM hardware info", "APM_IN_PARAM_T"];
        facts.extend(sizes(CREATE_MODEL, &constants, Role::Allocated, &names, &source));
    }
    if let Some((constants, source)) = read(INIT_LIBRARY) {
        let copied = constants.iter().filter(|constant| constant.role == Role::Copied).map(|copy| copy.value);
        // Some compilers move the small identity a word at a time, which leaves no size in the code.
        let names: &[_] = match copied.collect::<Vec<_>>()[..] {
            [_, _, IDENTITY_BYTES, _] => {
                &["arch_nn_config", "arch_drv_option", "archHAL_CHIPIDENTITY", "archNN_DATABASE_FEATURE"]
            }
            [_, _, last] if last != IDENTITY_BYTES => &["arch_nn_config", "arch_drv_option", "archNN_DATABASE_FEATURE"],
            _ => &[],
        };
        facts.extend(sizes(INIT_LIBRARY, &constants, Role::Copied, names, &source));
    }
}

fn add_lookup(lookup: LookupFact, code: &Source, facts: &mut Vec<Fact>) {
    let mut fact = Fact::read(LookupFact::NAME, &lookup, code.clone());
    for table in facts.iter_mut().filter(|fact| fact.name() == TableFact::NAME) {
        if table.value_as().is_some_and(|table| lookup.describes(&table)) {
            fact = fact.corroborated_by(table.sources()[0].clone());
            let note = format!("{CREATE_MODEL} steps by this stride over this many rows.");
            *table = table.clone().corroborated_by(code.clone()).note(note);
        }
    }
    if fact.validation_state() != ValidationState::Corroborated {
        fact = fact.note("No table found in this file has both this stride and this row count.");
    }
    facts.push(fact);
}

/// One fact for each block that `function` allocates or copies; the first ones take `names` in order.
fn sizes(function: &str, constants: &[Constant], role: Role, names: &[&str], code: &Source) -> Vec<Fact> {
    let blocks = constants.iter().filter(|constant| constant.role == role).enumerate().map(|(index, block)| {
        let value = StructureFact {
            function: function.into(),
            address: Hex(block.address),
            action: role.name().into(),
            bytes: block.value,
            structure: names.get(index).map(|name| (*name).into()),
        };
        let fact = Fact::read(StructureFact::NAME, value, code.clone())
            .note("True of this build only: the structure is private, and its size differs between builds.");
        if index < names.len() {
            fact.note("The structure's name is inferred from its place in the function.")
        } else {
            fact
        }
    });
    blocks.collect()
}
