//! Small sound inputs of every kind.

use std::{
    fs,
    path::{Path, PathBuf},
};

use npuscope::embedded;
use npuscope_core::{
    ledger::Digest,
    tensor::{self, Dtype, FileFormat, Tensor},
};
use npuscope_fixtures::{
    archive::{Zip, ar, cpio, gzip, tar, zip},
    elf::Machine,
    firmware::{self, Firmware, Generation, KernelLibrary, Linking},
    nbg, onnx, ovxlib, q7,
    vivante::Table,
};
use serde_json::json;

use crate::{Packing, parts};

type Samples = Vec<Vec<u8>>;

pub fn example_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples").join(name)
}

fn example(name: &str) -> Vec<u8> {
    fs::read(example_path(name)).unwrap()
}

fn texts<const N: usize>(texts: [&str; N]) -> Samples {
    texts.map(Vec::from).into()
}

pub fn containers() -> Samples {
    let inner = zip(&[("inner", b"text")]);
    let short: [(&str, &[u8]); 2] = [("a.o", b"1"), ("b.zip", &inner)];
    let long = [(&*"long/".repeat(30), short[0].1), short[1]].map(|(name, content)| (name.to_owned(), content));
    let long = long.each_ref().map(|(name, content)| (name.as_str(), *content));
    let streamed = Zip::streamed().stored("a", b"1").file("b", b"2").build();
    vec![zip(&long), streamed, tar(&long), gzip(&tar(&long)), cpio(&long), ar(&short)]
}

pub fn images() -> Samples {
    let layer = tar(&[("etc/file", b"layer")]);
    let config =
        json!({"rootfs": {"type": "layers", "diff_ids": [format!("sha256:{}", Digest::of(&layer))]}}).to_string();
    let descriptor = |blob: &[u8]| json!({"digest": format!("sha256:{}", Digest::of(blob)), "size": blob.len()});
    let manifest = json!({"schemaVersion": 2, "config": descriptor(config.as_bytes()), "layers": [descriptor(&layer)]});
    let manifest = manifest.to_string();
    let index = json!({"schemaVersion": 2, "manifests": [descriptor(manifest.as_bytes())]}).to_string();
    let blobs = [&layer, config.as_bytes(), manifest.as_bytes()]
        .map(|blob| (format!("blobs/sha256/{}", Digest::of(blob)), blob));
    let layout = [("index.json", index.as_str()), ("oci-layout", r#"{"imageLayoutVersion":"1.0.0"}"#)];
    let saved = json!([{"Config": "config.json", "Layers": ["0/layer.tar"]}]).to_string();
    vec![
        [parts::join(layout), parts::join(blobs)].concat(),
        parts::join([("manifest.json", saved.as_bytes()), ("config.json", config.as_bytes()), ("0/layer.tar", &layer)]),
    ]
}

pub fn libraries() -> Samples {
    let table = Table::synthetic(9);
    // A counter, a comparison and a return.
    let code: [(Machine, &[u8]); 3] = [
        (Machine::X86_64, &[0x83, 0xc6, 0x01, 0x83, 0xfe, 0x09, 0x75, 0xf8, 0xc3]),
        (Machine::Aarch64, &[0x21, 0x04, 0x00, 0x11, 0x3f, 0x24, 0x00, 0x71, 0xc0, 0x03, 0x5f, 0xd6]),
        (Machine::Arm, &[0x01, 0x10, 0x81, 0xe2, 0x09, 0x00, 0x51, 0xe3, 0x1e, 0xff, 0x2f, 0xe1]),
    ];
    let library = |(machine, code)| {
        let library = table.library(machine).object("vsimConfigs", &table.catalog()).function("CreateAPModel", code);
        library.bytes(b"$VERSION$6.4.6:100$\0").needing(&["libc.so.6"]).build()
    };
    code.map(library).into()
}

pub fn headers() -> Samples {
    let mut table = Table::synthetic(2);
    table.flags.truncate(9);
    table.chips.iter_mut().for_each(|chip| chip.flags.truncate(9));
    vec![table.header().into()]
}

pub fn queries() -> Samples {
    texts([
        "chipModel = 0x8000;\nchipRevision = 0x7120;\nproductID = 0x45080009;\necoID = 0x0;\ncustomerID = 0x88;\n",
        "npu Status:\n\tidentity\n\t model: 0x8000\n\t revision: 0x7120\n\t product_id: 0x45080009\n\t customer_id: 0x88\n",
        "[ 7.1] etnaviv ff100000.npu: model: GC8000, revision: 7120\ncid=0x88, device_count=1\n",
        "ecoID=0x4000000 customerID=0x1000000e evis1=0 evis2=1 subGroupSize=4 supportVA40=0",
    ])
}

pub fn nbgs() -> Samples {
    [0x1_0020, 0x1_0002, 0x1_000f, 0x2_0000, 0x2_0005]
        .map(|version| nbg::Model::new(version, 0x1000_003b).build())
        .into()
}

pub fn operator_types() -> Samples {
    use ovxlib::cell::{F16, F32, U8_ASYMMETRIC};
    let source = "static vsi_bool op_check(void) {\n  BEGIN_IO_TYPE_DECL(ADD, 1, 1)\n  /* two rows */\n  \
                  IO_TYPE(D_U8|Q_ASYM, D_F16)\n  IO_TYPE(D_F32, D_F32)\n  END_IO_TYPE_DECL(ADD)\n  \
                  return VALIDATE_OP_IO_TYPES(ADD, self);\n}\nDEF_OP_REG(ADD, NULL, compute, deinit, op_check, setup);\n";
    let log = "E [op_check_add:461]Inputs/Outputs data type not support: ASYM UINT8, SYMM PC INT8\n\
               E [setup_node:1]Check node[0] ADD fail\n";
    let library = ovxlib::library(Machine::X86_64, &[("ADD", 2, 0, &[F32, F32, U8_ASYMMETRIC, F16])]);
    vec![library.build(), library.stripped().build(), source.into(), log.into()]
}

pub fn onnx() -> Samples {
    let descriptions = [
        "input x uint8[1,2,8,8]; const w uint8[2,2,1,1] 1; dq x; dq w; y = Conv x.real w.real pads=[0,0,0,0]; q y uint8; output y.q",
        "input x float32[batch,4]; s = Shape x; r = Reshape x s; y = Softmax r axis=1; output y",
        "input x float32[2]; const c bool[1] 1; graph a; u = Relu x; output u; end; graph b; v = Neg x; output v; end; \
         y = If c then_branch=@a else_branch=@b; output y",
    ];
    descriptions.map(onnx::model).into()
}

pub fn neffs() -> Samples {
    vec![Packing::Neff.input_for(&example("dense.neff"))]
}

pub fn tensors() -> Samples {
    let tensors = vec![("x".to_owned(), Tensor::zeroed(Dtype::F32, &[64, 32]).unwrap())];
    let file = |format| {
        let mut file = Vec::new();
        tensor::write(format, &tensors, &mut file).unwrap();
        file
    };
    vec![example("dense-inputs.npz"), file(FileFormat::Npz), file(FileFormat::Npy), file(FileFormat::Safetensors)]
}

pub fn firmware() -> Samples {
    let generation = Generation { builds: vec!["DEBUG"], ..Generation::cayman() };
    let images = Firmware { generations: vec![generation] }.images();
    let folder = tempfile::tempdir().unwrap();
    let [linked, stripped, archive] = ["linked", "stripped", "archive"].map(|name| folder.path().join(name));
    firmware::archive(&images, &archive);
    let mut files = vec![&archive];
    // The getters are x86-64 code.
    if cfg!(all(target_os = "linux", target_arch = "x86_64")) {
        Linking::default().link(&images, &linked);
        firmware::strip(&linked, &stripped);
        files.extend([&linked, &stripped]);
    }
    files.iter().map(|path| fs::read(path).unwrap()).collect()
}

pub fn xtensa() -> Samples {
    let relocated = q7::Library::kernel(vec![0; 8], vec![0; 4], &[(0x200_0000, 5, 0, 0x100_0004)]);
    let kernels = KernelLibrary::new("7e:0080 f0/3:00c0", 0x100);
    let notes = KernelLibrary { as_notes: true, ..kernels.clone() };
    vec![q7::Library::custom_op(3).with_vectors(4).build(), relocated.build(), kernels.build(), notes.build()]
}

pub fn linker_scripts() -> Samples {
    texts(["/* One region. */\nMEMORY { sram0_0_seg : org = 0x84600000, len = 2M }\nPHDRS { sram0_0_phdr PT_LOAD; }\n\
            ENTRY(_start)\n_end = ORIGIN(sram0_0_seg) + (1 << 21);\nPROVIDE(_base = DEFINED(_end) ? _end - 4 : 0);\n\
            SECTIONS {\n  .text : ALIGN(4) { _text_start = ABSOLUTE(.); KEEP(*(.init)) *(.text .text.*) . = ALIGN(8); \
            LONG(0) } >sram0_0_seg :sram0_0_phdr\n  .bss (NOLOAD) : { *(COMMON) } >sram0_0_seg\n  .debug 0 : { *(.debug) }\n}\n"])
}

pub fn replays() -> Samples {
    let heaps = "set hbm_heap 1M\np = allocate hbm 4K 64\nstore p+8 16\nbarrier\nfree p\nstack 8K\nstack push 1K\nstack pop 1K\n";
    vec![
        example("kernel.q7"),
        heaps.into(),
        "window 3 0x10000000 16M 0x1002000000\nload 0x10000010\nwindow 3 off\n".into(),
    ]
}

pub fn ledgers() -> Samples {
    let commands =
        [vec!["scan".into(), example_path("synthetic-sdk.zip").into()], vec!["config".into(), "VIM3".into()]];
    commands.map(|arguments| serde_json::to_vec(&embedded::answer(arguments).unwrap().0).unwrap()).into()
}
