//! `workload FOLDER SCALE` writes an input of each kind for the benchmarks, at SCALE times a usual size.

use std::{env, fmt::Write, fs, path::PathBuf};

use npuscope_core::{
    neuron::{
        Engine, Generation,
        isa::*,
        neff::{NeffWriter, Span, SubgraphWriter},
    },
    tensor::Dtype,
};
use npuscope_fixtures::{
    Random,
    archive::Tar,
    elf::Machine,
    firmware::{Firmware, Linking},
    nbg, onnx,
    vivante::Table,
};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, folder, scale] = &env::args().collect::<Vec<_>>()[..] else {
        return Err("give a folder and a scale".into());
    };
    let (folder, scale) = (PathBuf::from(folder), scale.parse()?);
    fs::create_dir_all(&folder)?;
    let table = Table::synthetic(500 * scale as u32);
    let changed = table.clone().with(0x2000_0007, "NNCoreCount", 31);
    let files = [
        ("sdk.tar", sdk(&table, scale)),
        ("sdk-next.tar", sdk(&changed, scale)),
        ("model.nb", nbg(scale)),
        ("model.onnx", onnx(scale)),
        ("model.neff", neff(scale)),
        ("endless.neff", endless_neff()),
        ("vast.neff", vast_neff()),
        ("board.log", log(scale)),
        ("kernel.q7", replay(scale)),
    ];
    for (name, content) in files {
        fs::write(folder.join(name), content)?;
    }
    Linking::default().link(&firmware(scale).images(), &folder.join("libnrtucode.so"));
    Ok(())
}

/// A library with the table, among 2,000 files that hold 60 MB.
fn sdk(table: &Table, scale: usize) -> Vec<u8> {
    let library = table.library(Machine::X86_64).object("vsimConfigs", &table.catalog()).build();
    let mut random = Random(1);
    let noise = random.bytes(1 << 20);
    let mut tar = Tar::default().file("lib/libEmulator.so", &library);
    for index in 0..2000 * scale {
        let start = random.below(noise.len() - 60_000);
        tar = tar.file(&format!("share/{}/{index}", index % 97), &noise[start..start + random.below(60_000)]);
    }
    tar.build()
}

/// 100 layers and 4 MB of weights.
fn nbg(scale: usize) -> Vec<u8> {
    let model = nbg::Model::new(0x1_0020, 0x1000_003b);
    nbg::Model { layers: model.layers.repeat(50 * scale), weights: vec![7; 4_000_000 * scale], ..model }.build()
}

/// 100 quantised convolutions.
fn onnx(scale: usize) -> Vec<u8> {
    let mut text = String::from("input x float32[1,32,28,28]; q x uint8");
    let mut last = "x.q".to_owned();
    for layer in 0..100 * scale {
        let convolution = format!("y{layer} = Conv {last}.real w{layer}.real pads=[1,1,1,1]");
        write!(text, "; const w{layer} uint8[32,32,3,3] 1; dq w{layer}; dq {last}; {convolution}; q y{layer} uint8")
            .unwrap();
        last = format!("y{layer}.q");
    }
    onnx::model(&format!("{text}; output {last}"))
}

/// 2,500 rounds of four instructions, which load a tile, apply ReLU and store it.
fn neff(scale: usize) -> Vec<u8> {
    const COLUMNS: u16 = 128;
    const ROW_BYTES: u64 = 4 * COLUMNS as u64;
    const RESULT: u32 = 0x1000;
    let [loaded, activated, stored] = [8, 4, 9];
    let mut writer = NeffWriter::new("tiles", Generation::Sunda);
    let shape = [128, COLUMNS.into()];
    let core = writer.input("x", Dtype::F32, &shape).output("y", Dtype::F32, &shape).subgraph();
    let device = |name| Span::device(name, Dtype::F32, 0, 128 * ROW_BYTES);
    let on_chip = |address: u32| Span::sbuf(Dtype::F32, address.into(), ROW_BYTES, 128);
    let trigger = |transfer| {
        Instruction::new(Operands::PseudoDmaTrigger(DmaTrigger { queue: QueueName::new("q"), transfer, raw_count: 0 }))
    };
    let relu = Activate {
        function: Activation::RELU,
        src: Pattern::contiguous(0, COLUMNS),
        dst: Pattern::contiguous(RESULT, COLUMNS),
        src_bias_types: TypePair::new(DataType::FP32, DataType::FP32),
        dst_type: DataType::FP32,
        channels: 128,
        scale: 1.0.into(),
        ..Default::default()
    };
    for round in 1..=2500 * scale as u32 {
        let transferred = round * SubgraphWriter::DMA_INCREMENT;
        let load = trigger(core.copy("q", loaded, &device("x"), &on_chip(0)));
        let store = trigger(core.copy("q", stored, &on_chip(RESULT), &device("y"))).after(activated, round);
        let finish = Instruction::new(Operands::Nop(Nop::default())).after(stored, transferred);
        let activate = Instruction::new(Operands::Activate(relu)).after(loaded, transferred).then_increment(activated);
        core.code(Engine::Sp, &assemble(&[load, store, finish])).code(Engine::Activation, &assemble(&[activate]));
    }
    writer.finish()
}

/// A branch to itself, which only the step limit ends.
fn endless_neff() -> Vec<u8> {
    let spin = [Operands::PseudoBranchLabel(BranchLabel::default()), Operands::CompareBranch(CompareBranch::default())];
    let mut writer = NeffWriter::new("endless", Generation::Sunda);
    writer.subgraph().code(Engine::Sp, &assemble(&spin.map(Instruction::new)));
    writer.finish()
}

/// An input of four terabytes.
fn vast_neff() -> Vec<u8> {
    let mut writer = NeffWriter::new("vast", Generation::Sunda);
    writer.input("x", Dtype::F32, &[1 << 20, 1 << 20]).subgraph();
    writer.finish()
}

/// 10,000 lines of a kernel's log, and then a core's identity.
fn log(scale: usize) -> Vec<u8> {
    let lines = (0..10_000 * scale).map(|line| format!("[{line:8}.000000] usb 1-1: new device number {line}\n"));
    let identity =
        "identity\n model: 0x8000\n revision: 0x7120\n product_id: 0x45080009\n customer_id: 0x88\n eco_id: 0x0\n";
    (lines.collect::<String>() + identity).into()
}

/// 10,000 steps.
fn replay(scale: usize) -> Vec<u8> {
    let round = |index: usize| format!("core {}\np = translate {:#x}\nload p 64\nstore p 64\n", index % 8, index << 12);
    (0..2500 * scale).map(round).collect::<String>().into()
}

/// 386 getters, and about 10 MB.
fn firmware(scale: usize) -> Firmware {
    let mut firmware = Firmware::full_size();
    for generation in &mut firmware.generations {
        for core in [&mut generation.sequencer, &mut generation.compute] {
            core.code_size *= scale;
            core.data_size *= scale;
        }
    }
    firmware
}
