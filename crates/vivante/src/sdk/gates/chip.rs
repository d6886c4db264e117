//! Whether the SDK knows the chip: in its table, in its catalog, as a config file, and without substituting another.

use npuscope_ledger::{ArtifactId, Check, Ledger, Status};

use super::{Gate, some_of};
use crate::{
    chip::{Identity, Profile},
    config,
    sdk::Sdk,
};

pub(super) const IN_TABLE: &str = "chip.in_table";
pub(super) const IN_CATALOG: &str = "chip.in_catalog";
pub(super) const SUBSTITUTION: &str = "chip.substitution";

pub(super) fn gates(package: ArtifactId, sdk: &Sdk, profile: &Profile, ledger: &mut Ledger) -> Vec<Gate> {
    let facts = profile.cite(ledger);
    // The profile passes no verdict where there is no catalog, no simulator, or no single row to judge.
    let gate = |name: &str, otherwise: (Status, &str), ask: &str| {
        let (check, fix) = match profile.verdicts.iter().find(|verdict| verdict.check.name == name) {
            Some(verdict) => (verdict.check.clone(), verdict.fix.as_str()),
            None if profile.rows.len() > 1 => (
                Check::new(name, Status::Unknown, "several rows fit the query"),
                "Ask again with the five words of one row.",
            ),
            None => (Check::new(name, otherwise.0, otherwise.1), "Get an SDK whose x86-64 simulator knows the chip."),
        };
        let summary = check.summary.replace(&sdk.name, "the SDK");
        Gate::new(Check { summary, ..check }.resting_on(facts.clone()), fix, ask)
    };
    let unjudged = match (profile.rows.is_empty(), sdk.catalog()) {
        (_, None) => (Status::Unknown, "there is no simulator to judge"),
        (true, _) => (Status::Unknown, "there is no row to judge by"),
        _ if profile.is_default_chip() => (Status::Pass, "it is the chip that the simulator falls back to"),
        _ => (Status::Unknown, "the rule is known only for x86 simulators"),
    };
    let mut substitution =
        gate(SUBSTITUTION, unjudged, "A simulator that models this very chip, and not a default one.");
    substitution.check.facts.push(ledger.add_fact(profile.release_flag()));
    vec![
        gate(
            IN_TABLE,
            (Status::Fail, "there is no chip table"),
            "Libraries whose feature database has a row for this chip.",
        ),
        gate(
            IN_CATALOG,
            (Status::Fail, "there is no simulator catalog"),
            "The chip's VSIMULATOR_CONFIG name, and a simulator that has it.",
        ),
        vendor_config(package, profile, ledger),
        substitution,
    ]
}

fn vendor_config(package: ArtifactId, profile: &Profile, ledger: &Ledger) -> Gate {
    let inside = package.0..package.0 + ledger.below(package).len();
    let configs = ledger
        .facts_named(config::IDENTITY_FACT)
        .filter(|fact| fact.subject().is_some_and(|id| inside.contains(&id.0)));
    let (own, others): (Vec<_>, Vec<_>) =
        configs.partition(|fact| fact.value_as::<Identity>().is_some_and(|chip| profile.identity.fits_family_of(chip)));
    let names = some_of(own.iter().filter_map(|fact| Some(ledger.artifact(fact.subject()?).file_name())));
    let (status, summary) = match (own.len(), others.len()) {
        (0, 0) => (Status::Fail, "the package has no config files".into()),
        (0, others) => (Status::Fail, format!("none of its config files ({others}) is for this chip")),
        _ => (Status::Pass, format!("{names} has the chip's identity")),
    };
    let check = Check::new("sdk.vendor_config", status, summary).resting_on(own.iter().map(|fact| fact.id().clone()));
    Gate::new(check, "`npuscope config` writes a candidate.", "Your own VIV_GPU_FILE config for this chip.")
}
