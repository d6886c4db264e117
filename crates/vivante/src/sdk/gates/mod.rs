//! The qualification gates: whether an SDK can build an NBG for a chip, by either of two routes.

mod binaries;
mod chip;
mod request;
mod version;

use std::{collections::BTreeSet, fmt, str::FromStr};

use npuscope_ledger::{ArtifactId, Check, Fact, Ledger, Status};
pub use request::vendor_request;
use serde::{Deserialize, Serialize};
pub use version::Release;

use super::{
    Sdk,
    inventory::{Inventory, Mark},
};
use crate::chip::Profile;

/// A way from a model to an NBG without the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Route {
    /// The real driver, told about the chip by the config file that `VIV_GPU_FILE` names.
    NoKernel,
    /// The simulator, told about the chip by the catalog name in `VSIMULATOR_CONFIG`.
    Simulator,
}

impl Route {
    /// Both routes, the preferred one first.
    pub const ALL: [Self; 2] = [Self::NoKernel, Self::Simulator];

    /// The environment variable that selects the chip.
    pub fn variable(self) -> &'static str {
        self.mark().text()
    }

    fn mark(self) -> Mark {
        match self {
            Self::NoKernel => Mark::GpuFile,
            Self::Simulator => Mark::SimulatorConfig,
        }
    }

    /// The name of the check that gives its verdict.
    pub fn check_name(self) -> &'static str {
        match self {
            Self::NoKernel => "sdk.route.no_kernel",
            Self::Simulator => "sdk.route.simulator",
        }
    }

    /// The names of the gates that it has to pass.
    pub fn gates(self) -> &'static [&'static str] {
        match self {
            Self::NoKernel => &[chip::IN_TABLE, version::VERSION, binaries::NO_KERNEL],
            Self::Simulator => {
                &[chip::IN_TABLE, chip::IN_CATALOG, chip::SUBSTITUTION, binaries::SIMULATOR, binaries::LIBRARIES]
            }
        }
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::NoKernel { "no-kernel" } else { "simulator" })
    }
}

impl FromStr for Route {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::ALL.into_iter().find(|route| route.to_string() == text).ok_or("the routes are no-kernel and simulator")
    }
}

/// A check, with what to do and what to ask the vendor for if it does not pass.
#[derive(Clone, Debug)]
pub struct Gate {
    /// The check.
    pub check: Check,
    fix: String,
    ask: String,
}

impl Gate {
    /// A gate for `check`.
    pub fn new(check: Check, fix: impl Into<String>, ask: impl Into<String>) -> Self {
        Self { check, fix: fix.into(), ask: ask.into() }
    }

    /// Adds the check, about `package`, and a finding of the same name unless it passes.
    pub fn add_to(self, package: ArtifactId, ledger: &mut Ledger) {
        let code = self.check.name.clone();
        ledger.add_check(self.check.about(package), &code, self.fix);
    }
}

/// All gates of an SDK, and what follows from them.
#[derive(Clone, Debug)]
pub struct Verdict {
    /// The gates, and last the routes.
    pub gates: Vec<Gate>,
    /// The route that was asked for or else the best one, if it is open.
    pub open_route: Option<Route>,
    /// The files that this route loads, the one that writes the NBG first.
    pub libraries: Vec<ArtifactId>,
}

/// Puts an SDK through the gates, and adds the facts that they rest on to `ledger`.
///
/// `profile` must have been looked up in `sdk` alone. With no `required` route, either will do.
pub fn judge(
    inventory: &Inventory,
    sdk: &Sdk,
    profile: &Profile,
    minimum: &Release,
    required: Option<Route>,
    ledger: &mut Ledger,
) -> Verdict {
    let chains = inventory.chains();
    let chain_of = |route: Route| {
        let reads_variable = |id| inventory.binaries.get(id).is_some_and(|binary| binary.has(route.mark()));
        chains.iter().find(|chain| chain.iter().any(reads_variable)).map(Vec::as_slice)
    };
    let mut gates = chip::gates(inventory.root, sdk, profile, ledger);
    gates.push(version::against_minimum(inventory, sdk, chain_of(Route::NoKernel), minimum, ledger));
    gates.extend(binaries::consumers(inventory, &chains, minimum, ledger));
    let chain = required.map_or_else(|| chain_of(Route::Simulator).or(chain_of(Route::NoKernel)), chain_of);
    gates.push(binaries::libraries(inventory, chain, ledger));
    gates.push(binaries::shader_headers(inventory, ledger));
    gates.push(version::drivers(inventory, sdk, ledger));
    gates.push(ownership(ledger));

    let routes = Route::ALL.map(|route| route_gate(route, &gates));
    let status = |route: &Route| routes[*route as usize].check.status;
    let best = required.or(Route::ALL.into_iter().min_by_key(status)).unwrap_or(Route::NoKernel);
    let open_route = Some(best).filter(|route| status(route) <= Status::Limited);
    let either = required.is_none().then(|| either_route(&routes[best as usize], open_route));
    gates.extend(routes);
    for gate in &mut gates {
        let name = gate.check.name.as_str();
        gate.check.required = required.is_some_and(|route| route.check_name() == name || route.gates().contains(&name));
    }
    gates.extend(either);
    Verdict { gates, open_route, libraries: open_route.and_then(chain_of).unwrap_or_default().to_vec() }
}

fn ownership(ledger: &mut Ledger) -> Gate {
    let why = "Reading a binary does not settle who allocates and frees the compiler's inputs and outputs.";
    let fact = ledger.add_fact(Fact::unknown("sdk.ownership_contract", why));
    let check =
        Check::new("sdk.ownership", Status::Unknown, "static reading cannot settle who owns the compiler's buffers");
    let ask = "The compiler's input and output contract: who allocates and frees each buffer, and the licence terms.";
    Gate::new(check.resting_on([fact]), "Ask the vendor, if you mean to call the compiler from your own code.", ask)
}

fn route_gate(route: Route, gates: &[Gate]) -> Gate {
    let own = || gates.iter().map(|gate| &gate.check).filter(|check| route.gates().contains(&check.name.as_str()));
    let status = own().map(|check| check.status).max().unwrap_or(Status::Unknown);
    let worst: Vec<_> = own().filter(|check| check.status == status).map(|check| check.name.as_str()).collect();
    let summary = match status {
        Status::Pass => format!("open, through {}", route.variable()),
        Status::Limited => format!("open, through {}, but see {}", route.variable(), worst.join(", ")),
        Status::Unknown => format!("not shown to be open: see {}", worst.join(", ")),
        Status::Fail => format!("closed by {}", worst.join(", ")),
    };
    let facts: BTreeSet<_> = own().flat_map(|check| check.facts.clone()).collect();
    Gate::new(Check::new(route.check_name(), status, summary).resting_on(facts), "Mend the gates that it names.", "")
}

fn either_route(best: &Gate, open: Option<Route>) -> Gate {
    let summary = match (open, best.check.status) {
        (Some(route), _) => format!("the {route} route to an NBG is open"),
        (None, Status::Fail) => "both routes to an NBG are closed".into(),
        (None, _) => "neither route to an NBG is shown to be open".into(),
    };
    let check = Check::new("sdk.route", best.check.status, summary).resting_on(best.check.facts.clone());
    Gate::new(check, "--request turns the gates that did not pass into a request to the vendor.", "")
}

/// Up to four names, each once, and a count of the rest.
fn some_of<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const MOST: usize = 4;
    let names = Vec::from_iter(BTreeSet::from_iter(names));
    match names.split_at_checked(MOST) {
        Some((shown, rest)) if !rest.is_empty() => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => names.join(", "),
    }
}
