use std::{collections::BTreeMap, fs};

use npuscope_core::binary::{
    code::{Excerpt, function_names},
    elf::Elf,
};
use serde_json::json;

use crate::support::{Answer, Scratch, corpus, external, new_wheel, old_wheel, table};

const SDK: &str = "acuitylib/vsi_sdk.tar.gz";
const LIBRARY: &str = "vsi_sdk/prebuilt-sdk/x86_64_linux/lib/libNNArchPerf.so";

#[test]
#[ignore = "needs NPUSCOPE_WHEELS"]
fn real_releases_differ_in_their_chips() {
    let found = Scratch::new().json(&["diff", &format!("{}::{SDK}", old_wheel()), &format!("{}::{SDK}", new_wheel())]);
    let tables = found.value("diff.chip_table");
    assert_eq!((found.status, &tables["old"]["rows"], &tables["new"]["rows"]), (1, &json!(413), &json!(528)));
    assert_eq!(413 + found.messages("diff.chip_added").len() - found.messages("diff.chip_removed").len(), 528);
    let is_it =
        |message: &&str| message.starts_with("chip 0x1000000e ") && message.ends_with("VIP_HW_FINAL_RELEASE 0 -> 1");
    assert!(found.messages("diff.chip_changed").iter().any(is_it));
}

#[test]
#[ignore = "needs NPUSCOPE_WHEELS"]
fn real_flipped_bit_is_named_by_diff_and_fails_verify() {
    let scratch = Scratch::new();
    scratch.run(&["extract", &format!("{}::{SDK}::{LIBRARY}", new_wheel()), "-o", "a/lib.so"]);
    let profile = scratch.json(&["chip", "0x1000000e", "--sdk", "a/lib.so"]);
    let offset = profile.facts("chip.feature.NNCoreCount")[0]["sources"][0]["offset"].as_str().unwrap();
    let mut bytes = scratch.read("a/lib.so");
    bytes[usize::from_str_radix(&offset[2..], 16).unwrap()] ^= 1;
    scratch.write("b/lib.so", bytes);
    scratch.shell("tar czf a.tgz -C a lib.so; tar czf b.tgz -C b lib.so");

    let found = scratch.json(&["diff", "a.tgz", "b.tgz"]);
    assert!(matches!(found.messages("diff.chip_changed")[..],
        [only] if only.starts_with("chip 0x1000000e ") && only.ends_with("NNCoreCount 4 -> 5")));
    scratch.write("saved.json", scratch.run(&["scan", "a.tgz", "--json"]).stdout);
    let verified = scratch.json(&["verify", "saved.json", "b.tgz"]);
    assert!(verified.status == 1 && verified.messages("verify.fact")[0].starts_with("vivante.chip_table"));
}

#[test]
#[ignore = "needs NPUSCOPE_WHEELS"]
fn real_wheels_qualify_as_measured() {
    let check = |wheel: String| Scratch::new().json(&["check", &wheel, "--chip", "0x1000000e"]);
    let gates = ["sdk.integrity", "sdk.version", "sdk.route.no_kernel", "chip.substitution", "sdk.route.simulator"];
    let (old, new) = (check(old_wheel()), check(new_wheel()));
    assert_eq!((old.status, gates.map(|gate| old.check(gate))), (1, ["pass", "fail", "fail", "fail", "fail"]));
    assert_eq!((new.status, gates.map(|gate| new.check(gate))), (0, ["pass", "fail", "fail", "pass", "pass"]));
}

fn sizes(scan: &Answer) -> Vec<u64> {
    scan.facts("vivante.structure_size").iter().map(|fact| fact["value"]["bytes"].as_u64().unwrap()).collect()
}

#[test]
#[ignore = "needs NPUSCOPE_EXTERNAL"]
fn external_tim_vx_code_gives_the_known_constants() {
    let scan = |library: &str| Scratch::new().json(&["scan", &external(&format!("chip-tables/{library}"))]);
    let model = scan("e5f58113287a/libNNArchPerf.so");
    let lookup = json!({"function": "CreateAPModel", "stride": 552, "rows": 387, "revision_mask": "0xfff0"});
    assert_eq!((model.value("vivante.lookup"), &sizes(&model)[..2]), (&lookup, &[176, 240][..]));
    assert_eq!(sizes(&scan("c4766ef80043/libArchModelSw.so")), [408, 616, 328]);
}

/// The listed libraries that hold the architecture model and a table, each with its row of the manifest.
fn architecture_models() -> Vec<(String, std::collections::HashMap<String, String>)> {
    let rows = table(&corpus("external/chip-tables.tsv")).into_iter();
    let models = rows.filter(|row| row["path"].ends_with("libNNArchPerf.so") && row["rows"] != "0");
    models.map(|row| (external(&format!("chip-tables/{}/libNNArchPerf.so", &row["sha256"][..12])), row)).collect()
}

#[test]
#[ignore = "needs NPUSCOPE_EXTERNAL"]
fn external_every_lookup_agrees_with_its_table() {
    for (path, row) in architecture_models() {
        let listing = Scratch::new().json(&["disasm", &path, "--function", "CreateAPModel"]);
        let found = ["rows", "stride", "revision_mask"].map(|field| listing.value("vivante.lookup")[field].to_string());
        assert_eq!(found, [&row["rows"], &row["stride"], "\"0xfff0\""], "{path}");
    }
}

/// Instruction boundaries and branch targets, which the listing computes itself, against binutils.
#[test]
#[ignore = "needs NPUSCOPE_EXTERNAL, and binutils for x86-64, AArch64 and Arm"]
fn external_listings_agree_with_objdump() {
    let libraries = [
        ("e5f58113287a", "x86_64-linux-gnu"),
        ("0984a624d05d", "aarch64-linux-gnu"),
        ("dafe13e63504", "arm-linux-gnueabihf"),
    ];
    for (folder, target) in libraries {
        let path = external(&format!("chip-tables/{folder}/libNNArchPerf.so"));
        let theirs = Scratch::new().shell(&format!("{target}-objdump -d --no-show-raw-insn '{path}'"));
        let line = |line: &'_ str| {
            let (address, text) = line.trim_start().split_once(":\t")?;
            Some((u64::from_str_radix(address, 16).ok()?, text.to_owned()))
        };
        let theirs: BTreeMap<_, _> = theirs.lines().filter_map(line).collect();
        let bytes = fs::read(&path).unwrap();
        let elf = Elf::parse(&bytes).unwrap();
        let (mut total, mut branches, mut adrift) = (0, 0, 0);
        for name in std::collections::BTreeSet::from_iter(function_names(&elf)) {
            for ours in Excerpt::of(&elf, name).map(|code| code.instructions).unwrap_or_default() {
                total += 1;
                let Some(text) = theirs.get(&ours.address) else {
                    // objdump lists `fwait; fnstcw` as the one instruction `fstcw`.
                    adrift += usize::from(!ours.text.starts_with("fnstcw"));
                    continue;
                };
                let is_branch = ["b", "cb", "tb", "j", "call"].iter().any(|start| text.starts_with(start));
                if let Some((head, _)) = text.split_once(" <").filter(|_| is_branch) {
                    branches += 1;
                    let target = head.split_whitespace().last().unwrap();
                    assert!(
                        ours.text.ends_with(&format!("0x{target}")),
                        "{:x}: {} but {text}",
                        ours.address,
                        ours.text
                    );
                }
            }
        }
        println!("{target}: {total} lines, {branches} branch targets, {adrift} lines off objdump's boundaries");
        // Without mapping symbols, the constants of floating-point loads are decoded as Thumb code.
        assert!(branches > 1000 && adrift * 50 <= total * usize::from(target.starts_with("arm")), "{target}: {adrift}");
    }
}
