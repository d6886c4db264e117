//! Which binaries take the chip from the environment, what they can build, and whether they can be loaded.

use npuscope_ledger::{ArtifactId, Check, Fact, Ledger, Status, text};
use serde::Serialize;

use super::{Gate, Release, Route, some_of};
use crate::sdk::inventory::{Inventory, Mark};

pub(super) const NO_KERNEL: &str = "sdk.no_kernel";
pub(super) const SIMULATOR: &str = "sdk.simulator";
pub(super) const LIBRARIES: &str = "sdk.libraries";

/// The driver loads this library when a graph has a shader to compile.
const SHADER_COMPILER: &str = "libCLC.so";

/// The value of an `sdk.consumer` fact.
#[derive(Serialize)]
struct Consumer<'a> {
    variable: &'static str,
    /// The binary that loads this one, or is this one, and can write an NBG.
    nbg_writer: Option<&'a str>,
    compiles_shaders: bool,
}

/// The gates on the consumers of both variables.
pub(super) fn consumers(
    inventory: &Inventory,
    chains: &[Vec<ArtifactId>],
    minimum: &Release,
    ledger: &mut Ledger,
) -> [Gate; 2] {
    let no_kernel = format!(
        "An x86-64 no-kernel SDK, release {minimum} or later, whose OpenVX driver reads VIV_GPU_FILE and writes an NBG."
    );
    let simulator = "The x86-64 simulator, with the OpenVX driver that writes an NBG through it.".into();
    [(Route::NoKernel, NO_KERNEL, no_kernel), (Route::Simulator, SIMULATOR, simulator)].map(|(route, name, ask)| {
        let variable = route.variable();
        let (mut facts, mut writing, mut others, mut only_shaders) = (Vec::new(), Vec::new(), Vec::new(), true);
        for (id, binary) in inventory.with(route.mark()) {
            let writer = chains.iter().find(|chain| chain.contains(&id)).map(|chain| &inventory.binaries[&chain[0]]);
            let nbg_writer = writer.map(|writer| writer.file_name.as_str());
            let value = Consumer { variable, nbg_writer, compiles_shaders: binary.has(Mark::CompilesShaders) };
            only_shaders &= value.compiles_shaders;
            let fact = Fact::inferred("sdk.consumer", value, binary.marks[&route.mark()].clone())
                .note("Told from the names in the binaries and from what they need; no code was followed.");
            let evidence = writer.map(|writer| writer.marks[&Mark::GeneratesNbg].clone());
            facts.push(ledger.add_fact(evidence.into_iter().fold(fact, Fact::also_from)));
            match nbg_writer {
                Some(writer) => writing.push((binary.file_name.as_str(), writer)),
                None => others.push(binary.file_name.as_str()),
            }
        }
        let (status, summary) = match writing.first() {
            Some((_, writer)) => {
                let readers = some_of(writing.iter().map(|(reader, _)| *reader));
                (Status::Pass, format!("{variable} is read by {readers}, and {writer} can emit an NBG"))
            }
            None if others.is_empty() => (Status::Fail, format!("no binary reads {variable}")),
            None => {
                let limit = if only_shaders { "can only compile shaders" } else { "no NBG writer here loads" };
                (Status::Fail, format!("{variable} is read only by {}, which {limit}", some_of(others)))
            }
        };
        Gate::new(Check::new(name, status, summary).resting_on(facts), format!("Get the vendor's {route} SDK."), ask)
    })
}

/// `chain` is what the route in question loads, if anything does.
pub(super) fn libraries(inventory: &Inventory, chain: Option<&[ArtifactId]>, ledger: &mut Ledger) -> Gate {
    let driver = || inventory.binaries.iter().filter(|(_, binary)| !binary.marks.contains_key(&Mark::PythonModule));
    let lacking: Vec<_> = driver().filter(|(_, binary)| !binary.missing.is_empty()).collect();
    let facts = lacking
        .iter()
        .map(|(_, binary)| Fact::read("sdk.missing_libraries", &binary.missing, binary.needed_source.clone()));
    let missing = some_of(lacking.iter().flat_map(|(_, binary)| &binary.missing).map(String::as_str));
    let gap = format!(
        "missing: {missing}, needed by {}",
        some_of(lacking.iter().map(|(_, binary)| binary.file_name.as_str()))
    );
    let (status, summary) = match driver().count() {
        0 => (Status::Fail, "there is no driver library".into()),
        count if lacking.is_empty() => (
            Status::Pass,
            format!("{} checked; only system libraries are needed from outside", text::count(count, "file")),
        ),
        _ if chain.is_some_and(|chain| inventory.is_complete(chain)) => {
            (Status::Limited, format!("{gap}; the NBG writer does not load them"))
        }
        _ => (Status::Fail, gap),
    };
    let check = Check::new(LIBRARIES, status, summary).resting_on(ledger.add_facts(facts));
    Gate::new(
        check,
        "Get the whole SDK, and unpack it with its links.",
        "Every library that the SDK's own libraries need.",
    )
}

/// Operators that run as shaders are compiled when a graph is verified, from source that includes a header.
pub(super) fn shader_headers(inventory: &Inventory, ledger: &mut Ledger) -> Gate {
    let header = Mark::IncludesHeader.text();
    let find = |name: &str| ledger.below(inventory.root).iter().find(|artifact| artifact.file_name() == name);
    let absent: Vec<_> = [header, SHADER_COMPILER].into_iter().filter(|name| find(name).is_none()).collect();
    let place = find(header).and_then(|found| ledger.place_of(found)).map_or(header, |(_, name)| name).to_owned();
    let users: Vec<_> = inventory.with(Mark::IncludesHeader).map(|(_, binary)| binary).collect();
    let names = some_of(users.iter().map(|binary| binary.file_name.as_str()));
    let (status, summary) = match (absent.is_empty(), users.is_empty()) {
        (true, _) => (Status::Pass, format!("it has {SHADER_COMPILER} and {place}")),
        (false, true) => (Status::Unknown, format!("missing: {}, but no shader source was found", absent.join(", "))),
        (false, false) => (Status::Fail, format!("missing: {}, which the shaders in {names} need", absent.join(", "))),
    };
    let facts =
        users.iter().map(|binary| Fact::read("sdk.shader_header", header, binary.marks[&Mark::IncludesHeader].clone()));
    let check = Check::new("sdk.shader_headers", status, summary).resting_on(ledger.add_facts(facts));
    let fix = "Without them, a graph with a shader operator fails to verify. VIVANTE_SDK_DIR must lead to the header.";
    Gate::new(check, fix, format!("The shader compiler {SHADER_COMPILER} and its header {header}."))
}
