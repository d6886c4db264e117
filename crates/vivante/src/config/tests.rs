use npuscope_fixtures::Random;
use npuscope_ledger::{ArtifactId, Digest, Ledger, Producer, Request, Severity, Subject};

use super::*;
use crate::chip::{Knowledge, Reference};

const WAVE: Identity =
    Identity { model: 0x9000, revision: 0x9002, product: 0x0509_0001, eco: 0x0400_0000, customer: 0x1000_000e };

fn checked(bytes: &[u8]) -> Ledger {
    let mut ledger = Ledger::new(Producer { version: "0".into(), data: Digest::of(b"") }, Request::new("check"));
    let knowledge = Knowledge { reference: Reference::built_in(), sdks: &[] };
    check(Subject { id: ArtifactId(0), bytes }, knowledge, None, &mut ledger);
    ledger
}

fn edited(from: &str, to: &str) -> String {
    render(WAVE).replacen(from, to, 1)
}

#[test]
fn the_rendering_is_canonical() {
    assert!(render(WAVE).starts_with("chipModel              = 0x00009000;\nchipRevision           = 0x00009002;\n"));
    assert!(checked(render(WAVE).as_bytes()).findings.is_empty());
}

#[test]
fn a_config_means_the_same_however_it_is_typed() {
    let typed = "# Wave\r\n\r\n  CUSTOMERID=1000000E ; // cid\r\n/* eco */ecoid = 0X4000000\r\n\
                 productID =\n0x05090001;chipRevision\t= 0x9002;chipmodel = 0x0000009000";
    assert_eq!(read(typed), Ok(WAVE));
    assert!(is_config(format!("\u{feff}{typed}").as_bytes()));
}

#[test]
fn a_faulty_field_is_named() {
    for (text, message) in [
        (edited("ecoID", "// ecoID"), "the field ecoID is missing"),
        (render(WAVE) + "ecoID = 1;", "line 6: the field ecoID is repeated"),
        (edited("ecoID", "ecoId2"), "line 4: `ecoId2` is an unknown field"),
        (edited("0x1000", "0x11000"), "line 5: the field customerID is `0x11000000e`, which overflows 32 bits"),
        (edited("0x04000000", "-1"), "line 4: the field ecoID is `-1`, which is not a hex number"),
        (edited("0x04000000", ""), "line 4: the field ecoID needs `=` and a value"),
    ] {
        let error = read(&text).unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
    }
}

#[test]
fn each_hazard_fails_with_its_code_and_line() {
    for (text, code, start) in [
        (
            edited("", "\u{feff}"),
            "config.ignored_by_vendor",
            "line 1: the vendor's parser wants `chipModel`, finds a byte-order",
        ),
        (
            edited("2;", "2 ;"),
            "config.ignored_by_vendor",
            "line 2: the vendor's parser wants `;` right after the number",
        ),
        (
            edited("2;", "2; // live"),
            "config.ignored_by_vendor",
            "line 2: the vendor's parser wants `productID`, finds a comment",
        ),
        (render(WAVE)[..115].into(), "config.half_read", "line 4: the file ends before ecoID"),
        (
            edited("0x1000", "0x11000"),
            "config.value_altered",
            "line 5: the vendor's parser reads customerID `0x11000000e` as 0x1000000e",
        ),
        (render(WAVE) + "\nx", "config.trailing_content", "line 7:"),
        (edited(" ", &" ".repeat(2000)), "config.overlong_line", "line 1 has 2,035 bytes"),
        (edited("9002", "9010"), "config.unknown_chip", "0x9000,0x9010,"),
    ] {
        let ledger = checked(text.as_bytes());
        let errors: Vec<_> = ledger.findings.iter().filter(|finding| finding.severity == Severity::Error).collect();
        assert!(matches!(errors[..], [only] if only.code == code && only.message.starts_with(start)), "{errors:?}");
    }
}

#[test]
fn the_corrected_text_passes() {
    let ledger = checked(edited("ecoID", "// ecoID").as_bytes());
    assert_eq!(ledger.value::<String>("config.corrected").unwrap() + "\n", render(WAVE));
}

#[test]
fn logs_and_other_configs_are_not_taken_for_one() {
    for text in ["chipModel=0x9000, chipRevision=0x9002", "CONFIG_X=y\n", "ecoID = 0x1\nevis2 = 1\n", ""] {
        assert!(!is_config(text.as_bytes()), "{text}");
    }
}

#[test]
fn whatever_passes_means_what_the_vendor_reads() {
    let (text, mut random) = (render(WAVE), Random(4));
    for _ in 0..1000 {
        let bytes = random.mutate(text.as_bytes());
        let ledger = checked(&bytes);
        if ledger.findings.is_empty() {
            let vendor = ledger.value::<VendorResult>(VendorResult::NAME).unwrap().identity.complete();
            assert_eq!(read(&text::decode(&bytes)).ok(), vendor, "{bytes:?}");
        }
    }
}
