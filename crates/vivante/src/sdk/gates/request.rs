//! The request to send to the vendor.

use std::fmt::Write;

use npuscope_ledger::{Artifact, Status};

use super::{Gate, Route};
use crate::chip::Profile;

/// A letter that asks for what each gate lacks. With a `route`, the gates that only the other one needs are left out.
pub fn vendor_request(package: &Artifact, profile: &Profile, gates: &[Gate], route: Option<Route>) -> String {
    let is_needed_by = |route: Route, gate: &Gate| route.gates().contains(&gate.check.name.as_str());
    let is_relevant = |gate: &&Gate| {
        route
            .is_none_or(|route| is_needed_by(route, gate) || !Route::ALL.iter().any(|other| is_needed_by(*other, gate)))
    };
    let open =
        gates.iter().filter(is_relevant).filter(|gate| gate.check.status != Status::Pass && !gate.ask.is_empty());
    let (failed, doubtful): (Vec<_>, Vec<_>) = open.partition(|gate| gate.check.status == Status::Fail);

    let digest = package.sha256.map(|digest| format!(" (SHA-256 {digest})")).unwrap_or_default();
    let mut letter = format!(
        "Subject: SDK for building NBG files for {title}\n\n\
         We need to compile models to NBG files on an x86-64 Linux host, without the device, for this chip:\n\
         {identity}.\n\n\
         We examined {name}{digest}.\n",
        title = profile.title(),
        identity = profile.identity,
        name = package.path,
    );
    let sections = [("Please supply:", failed), ("We could not confirm the following. Please also supply:", doubtful)];
    let mut number = 0;
    for (heading, gates) in sections.iter().filter(|(_, gates)| !gates.is_empty()) {
        let _ = writeln!(letter, "\n{heading}\n");
        for gate in gates {
            number += 1;
            let _ = writeln!(letter, "{number:2}. {}\n    Found: {}.", gate.ask, gate.check.summary);
        }
    }
    letter
}
