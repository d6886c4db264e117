use npuscope_tensor::Dtype;

use super::*;
use crate::Engine;

fn model() -> NeffWriter {
    let mut writer = NeffWriter::new("sample", Generation::Cayman);
    writer.input("x", Dtype::F32, &[2, 4]).output("y", Dtype::F32, &[2, 4]).alias("x", "y").features(0x104 | 1 << 40);
    let core = writer.subgraph();
    core.constant("weights", &[1, 2, 3]);
    core.scratch("spill", 64, 32);
    core.copy("qSP", 8, &Span::device("x", Dtype::F32, 0, 32), &Span::sbuf(Dtype::F32, 0, 16, 2));
    core.code(Engine::Dve, &[0xb1; 64]);
    writer
}

#[test]
fn a_written_model_reads_back() {
    let neff = Neff::parse(&model().finish()).unwrap();
    assert_eq!((neff.generation(), neff.header.name().as_str()), (Some(Generation::Cayman), "sample"));
    assert_eq!(neff.outputs().next().unwrap().alias_of.as_deref(), Some("x"));
    let core = &neff.subgraphs[0];
    assert_eq!((core.code(Engine::Dve).len(), core.scratch_bytes()), (64, 96));
    let copy = &core.transfers[core.transfer_index("qSP", 0).unwrap()].descriptors[0];
    assert_eq!(core.variables[copy.sources[0].variable].name, "x");
    assert_eq!(copy.destination.dimensions[1], Dimension { step: 262_144, count: 2 });
    let names: Vec<_> = Feature::all_in(neff.header.features()).map(|feature| feature.name).collect();
    assert_eq!(names, [Some("custom ops".into()), Some("bound-checked indirect copy".into()), None]);
}

#[test]
fn the_digest_is_accepted_in_both_byte_orders() {
    let digest = |file: &[u8]| Header::parse(file).unwrap().check_digest(file);
    let mut file = model().finish();
    assert_eq!(digest(&file), Digest::Md5);
    file[0xac..0xbc].chunks_mut(4).for_each(<[u8]>::reverse);
    assert_eq!(digest(&file), Digest::Md5WordSwapped);
    file[0x500] ^= 1;
    assert_eq!(digest(&file), Digest::Mismatch);
}

#[test]
fn damage_is_named() {
    let error = |file: &[u8]| Neff::parse(file).unwrap_err().to_string();
    let file = model().finish();
    assert!(error(&file[..file.len() - 1]).contains("cut short"));
    assert!(error(&model().member("sg00/PE.bin", &[0; 65]).finish()).starts_with("sg00/PE.bin: 65 bytes"));
    assert!(error(&model().member("sg00/weights.bin", &[0]).finish()).contains("the 3 bytes"));
    let header = Header::parse(&file).unwrap();
    assert!(matches!(Archive::read(&header, &file, Keep::All, 2000), Err(NeffError::TooLarge(2000))));
}

#[test]
fn a_changed_member_is_read_or_refused_by_name() {
    let neff = Neff::parse(&model().finish()).unwrap();
    let mut refused = 0;
    for member in neff.archive.members().iter().filter(|member| member.name.ends_with(".json")) {
        for (place, byte) in (0..member.data.len()).zip(b"9-\"[{0x".iter().cycle()) {
            let mut data = member.data.to_vec();
            data[place] = *byte;
            let mut archive = neff.archive.clone();
            archive.push(Member { name: member.name.clone(), data: data.into() });
            if let Err(error) = Neff::from_archive(neff.header.clone(), archive) {
                assert!(matches!(error, NeffError::Member { .. } | NeffError::MissingMember(_)), "{error}");
                refused += 1;
            }
        }
    }
    assert!(refused > 500);
}
