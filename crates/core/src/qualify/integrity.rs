//! Whether a download is the one that was meant, and whole.

use npuscope_ledger::{Artifact, Check, Digest, Fact, Finding, Ledger, Severity, Source, Status, text};
use npuscope_vivante::sdk::gates::Gate;

use super::image::Report;

/// Compares the input with the digest that the user pinned.
pub(super) fn provenance(input: &Artifact, pinned: Option<Digest>, ledger: &mut Ledger) -> Gate {
    let (status, summary) = match (pinned, input.sha256) {
        (_, None) => (Status::Unknown, "a folder has no hash to pin".into()),
        (None, Some(found)) => {
            (Status::Unknown, format!("no hash was pinned with --sha256; it starts {}", found.short()))
        }
        (Some(pinned), Some(found)) if pinned == found => {
            (Status::Pass, format!("it has the pinned hash {}", found.short()))
        }
        (Some(pinned), Some(found)) => {
            (Status::Fail, format!("its hash is {found}, not the pinned {}", pinned.short()))
        }
    };
    let fact = input.sha256.map(|sha256| {
        let source = Source::Bytes { artifact: input.id, offset: 0_u8.into(), length: input.size, sha256 };
        Fact::read("sdk.sha256", sha256, source)
    });
    let check = Check { required: pinned.is_some(), ..Check::new("sdk.provenance", status, summary) };
    let fix = match status {
        Status::Fail => "Download it again, or find out who changed it.",
        _ => "Pass the SHA-256 that the vendor publishes for the archive with --sha256.",
    };
    Gate::new(
        check.resting_on(ledger.add_facts(fact)),
        fix,
        "The SHA-256 of the package, through a channel other than the download.",
    )
}

/// Sums up the problems that were found while reading the archives, and the digests of the images.
pub(super) fn integrity(input: &Artifact, images: Vec<Report>, ledger: &mut Ledger) -> Gate {
    let files = ledger.below(input.id).iter().filter(|artifact| artifact.sha256.is_some()).count();
    let mut passed = format!("{} read whole", text::count(files, "file"));
    if !images.is_empty() {
        let (blobs, layers) = images
            .iter()
            .fold((0, 0), |(blobs, layers), image| (blobs + image.counts.blobs, layers + image.counts.layers));
        passed += &format!("; {} and {} match", text::count(blobs, "image blob"), text::count(layers, "diff ID"));
    }

    let (mut faults, mut facts) = (Vec::new(), Vec::new());
    for image in images {
        facts.push(ledger.add_fact(image.fact));
        for fault in image.faults {
            let severity = if fault.status == Status::Fail { Severity::Error } else { Severity::Warning };
            ledger.findings.push(Finding::new(severity, "oci.digest", &fault.message).about(fault.subject));
            faults.push((fault.status, fault.message));
        }
    }
    let inside = input.id.0..input.id.0 + ledger.below(input.id).len();
    for problem in ledger.findings.iter().filter(|finding| finding.subject.is_some_and(|id| inside.contains(&id.0))) {
        let status = match problem.code.as_str() {
            "archive.truncated" | "archive.damaged" => Status::Fail,
            "archive.duplicate_name" | "archive.unsafe_path" => Status::Limited,
            code if code.starts_with("archive.") || code.starts_with("limit.") => Status::Unknown,
            _ => continue,
        };
        let member = ledger.artifact(problem.subject.unwrap_or(input.id));
        faults.push((status, format!("{}: {}", member.name_in(input).unwrap_or(&member.path), problem.message)));
    }

    let status = faults.iter().map(|(status, _)| *status).max().unwrap_or(Status::Pass);
    let summary = faults.into_iter().find(|fault| fault.0 == status).map_or(passed, |(_, message)| message);
    let fix =
        if status == Status::Fail { "Download it again." } else { "Deal with the problems that the ledger lists." };
    let check = Check::new("sdk.integrity", status, summary).resting_on(facts);
    Gate::new(check, fix, "A package whose archives and image layers match their own checksums.")
}
