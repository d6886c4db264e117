//! POOL's dispatch, generators and dequantisation, through programs that are run, checked and listed.

use npuscope_core::{
    neuron::{
        Engine, Generation,
        isa::{
            self, DataType, DequantizeFormat, Instruction, Operands, Pattern, RandomAlgorithm, RandomGenerator, Slot,
        },
        neff::{NeffWriter, Span},
    },
    tensor::{Dtype, TensorFile},
};

use crate::support::{Answer, Scratch, corpus, table};

/// A program's input is at this offset of each partition, and its output is taken from the next.
const INPUT: u32 = 0;
const OUTPUT: u32 = 0x100;
const XORWOW: (RandomAlgorithm, RandomGenerator) = (RandomAlgorithm::XORWOW, RandomGenerator::XORWOW);
const LFSR: (RandomAlgorithm, RandomGenerator) = (RandomAlgorithm::LFSR, RandomGenerator::OUTPUT_LFSR);

fn slot(operands: Operands) -> Slot {
    Instruction::new(operands).encode()
}

fn set_state((algorithm, generator): (RandomAlgorithm, RandomGenerator), words: u16) -> Slot {
    let (src, src_type) = (Pattern::contiguous(INPUT, words), DataType::U32);
    slot(Operands::RandSetState(isa::RandSetState {
        algorithm,
        generator,
        src,
        src_type,
        channels: 128,
        update: 0,
        imm: [0; 8],
    }))
}

fn get_state((algorithm, generator): (RandomAlgorithm, RandomGenerator), at_word: u32, words: u16) -> Slot {
    let dst = Pattern::contiguous(OUTPUT + 4 * at_word, words);
    slot(Operands::RandGetState(isa::RandGetState {
        algorithm,
        generator,
        dst,
        dst_type: DataType::U32,
        channels: 128,
    }))
}

fn draw(at_word: u32, count: u16, dst_type: DataType) -> Slot {
    slot(Operands::Rng(isa::Fill {
        dst: Pattern::contiguous(OUTPUT + 4 * at_word, count),
        dst_type,
        channels: 128,
        ..Default::default()
    }))
}

fn dequantise(format: DequantizeFormat, words: [u16; 2], group: u8) -> Slot {
    let (src, dst) = (Pattern::contiguous(INPUT, words[0]), Pattern::contiguous(OUTPUT, words[1]));
    let (src_type, dst_type) = (DataType::U32, DataType::U32);
    slot(Operands::TensorDequantize(isa::TensorDequantize {
        format,
        src,
        dst,
        src_type,
        dst_type,
        channels: 128,
        group,
    }))
}

/// `like` with another opcode and byte 12.
fn recoded(mut like: Slot, opcode: u8, spec: u8) -> Slot {
    (like[0], like[12]) = (opcode, spec);
    like
}

fn bare(opcode: u8, spec: u8) -> Slot {
    recoded(slot(Operands::EngineNop), opcode, spec)
}

/// Writes `model.neff`, which loads a row of `input` into each partition, runs `program` on POOL and stores `words`.
fn write_model(
    scratch: &Scratch,
    generation: Generation,
    input: impl Fn(u32) -> Vec<u32>,
    program: &[Slot],
    words: usize,
) {
    let data: Vec<u8> = (0..128).flat_map(&input).flat_map(u32::to_le_bytes).collect();
    let (in_bytes, out_bytes) = (data.len() as u64 / 128, 4 * words as u64);
    let mut neff = NeffWriter::new("pool", generation);
    let core = neff.output("y", Dtype::U32, &[128, words]).subgraph();
    core.constant("x", &data);
    let load = core.copy(
        "q",
        8,
        &Span::device("x", Dtype::U32, 0, 128 * in_bytes),
        &Span::sbuf(Dtype::U32, INPUT.into(), in_bytes, 128),
    );
    let store = core.copy(
        "q",
        9,
        &Span::sbuf(Dtype::U32, OUTPUT.into(), out_bytes, 128),
        &Span::device("y", Dtype::U32, 0, 128 * out_bytes),
    );
    let trigger = |transfer| {
        Instruction::new(Operands::PseudoDmaTrigger(isa::DmaTrigger {
            queue: isa::QueueName::new("q"),
            transfer,
            raw_count: 0,
        }))
    };
    let wait = Instruction::new(Operands::EventSemaphore(Default::default())).after(8, 16);
    core.code(Engine::Pool, &isa::assemble(&[trigger(load), wait]));
    core.code(Engine::Pool, program.as_flattened()).code(Engine::Pool, &trigger(store).encode());
    scratch.write("model.neff", neff.finish());
}

/// The ledger, and each partition's output if the run gave any.
fn run(
    generation: Generation,
    input: impl Fn(u32) -> Vec<u32>,
    program: &[Slot],
    words: usize,
) -> (Answer, Vec<Vec<u32>>) {
    let scratch = Scratch::new();
    write_model(&scratch, generation, input, program, words);
    let answer = scratch.json(&["run", "model.neff", "--outputs", "y.npy"]);
    let file = (answer.status == 0).then(|| TensorFile::open(&scratch.path("y.npy")).unwrap());
    let data = file.as_ref().map_or(&[][..], |file| &file.bytes()[file.bytes().len() - 512 * words..]);
    let rows = data.chunks(4 * words).map(|row| row.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect());
    (answer, rows.collect())
}

fn unknowns(answer: &Answer) -> Vec<&str> {
    answer.list("unknowns").iter().map(|id| id.as_str().unwrap().rsplit(':').next().unwrap()).collect()
}

#[test]
fn xorwow_gives_the_published_vectors_in_each_partition() {
    const MARSAGLIA: [u32; 6] = [123_456_789, 362_436_069, 521_288_629, 88_675_123, 5_783_321, 6_615_241];
    let seeds = |partition| if partition % 17 == 0 { MARSAGLIA.to_vec() } else { vec![1, 2, 3, 4, 5, 6] };
    let plain = [set_state(XORWOW, 6), draw(0, 1, DataType::U32), draw(1, 3, DataType::U32), get_state(XORWOW, 4, 6)];
    let extended = [recoded(plain[0], 0xf0, 3), plain[1], plain[2], recoded(plain[3], 0xf0, 4)];
    for (generation, program) in
        [(Generation::Cayman, plain), (Generation::Mariana, plain), (Generation::Cayman, extended)]
    {
        let (answer, rows) = run(generation, seeds, &program, 10);
        assert_eq!(rows.len(), 128, "{:#}", answer.ledger["findings"]);
        for (partition, row) in rows.iter().enumerate() {
            if partition % 17 == 0 {
                assert_eq!(row[..4], [246_875_399, 3_690_007_200, 1_264_581_005, 3_906_711_041]);
            } else {
                assert_eq!(row[..], [362_529, 726_208, 1_109_386, 1_791_108, 5, 86, 1328, 22069, 341_354, 1_449_754]);
            }
        }
        assert!(["pool.xorwow.shifts", "pool.xorwow.word_order"].iter().all(|name| unknowns(&answer).contains(name)));
    }
}

#[test]
fn narrow_draws_keep_the_low_bits() {
    let (_, rows) =
        run(Generation::Cayman, |_| vec![1, 2, 3, 4, 5, 6], &[set_state(XORWOW, 6), draw(0, 2, DataType::U16)], 1);
    assert_eq!(rows[127], [362_529 & 0xffff | 726_208 << 16]);
}

#[test]
fn the_lfsr_state_is_stored_and_returned_from_mariana_on() {
    let program = [set_state(LFSR, 1), get_state(LFSR, 0, 1)];
    let (answer, rows) = run(Generation::Mariana, |partition| vec![partition + 1000], &program, 1);
    assert_eq!((rows.concat(), unknowns(&answer)), ((1000..1128).collect(), vec!["pool.lfsr.step"]));
    let (answer, _) = run(Generation::Cayman, |_| vec![1], &program, 1);
    assert_eq!((answer.status, answer.codes()), (1, vec!["run.invalid_instruction"]));
}

#[test]
fn what_the_firmware_refuses_fails_the_run() {
    let cases = [
        (
            Generation::Mariana,
            set_state((RandomAlgorithm::PCG32, RandomGenerator::XORWOW), 2),
            "run.invalid_instruction",
        ),
        (
            Generation::Mariana,
            set_state((RandomAlgorithm::PHILOX, RandomGenerator::PHILOX), 7),
            "run.invalid_instruction",
        ),
        (Generation::Cayman, set_state(XORWOW, 5), "run.invalid_instruction"),
        (Generation::Sunda, draw(0, 1, DataType::U32), "run.invalid_instruction"),
        (Generation::Cayman, dequantise(DequantizeFormat::INT4_TO_E5M2, [2, 1], 0), "run.invalid_instruction"),
        (Generation::Cayman, bare(0x42, 0), "run.bad_opcode"),
        (Generation::Cayman, bare(0xf0, 5), "run.unknown_extended_opcode"),
        (Generation::Sunda, bare(0xf0, 0), "run.unknown_extended_opcode"),
    ];
    for (generation, instruction, code) in cases {
        let (answer, _) = run(generation, |_| vec![0; 7], &[instruction], 1);
        assert_eq!((answer.status, answer.codes()), (1, vec![code]), "{}", Instruction::decode(&instruction));
    }
}

#[test]
fn what_nobody_has_published_stops_the_run_and_is_named() {
    let cases: [(&[Slot], _); 6] = [
        (&[draw(0, 1, DataType::U32)], "pool.xorwow.start_state"),
        (&[get_state(LFSR, 0, 1)], "pool.lfsr.start_state"),
        (&[set_state(XORWOW, 6), draw(0, 1, DataType::FP32)], "pool.rng.float_output"),
        (&[bare(0xf0, 3)], "pool.extended.state_layout"),
        (&[dequantise(DequantizeFormat::NF4_TO_E4M3, [1, 2], 0)], "pool.dequantise.nf4_table"),
        (&[dequantise(DequantizeFormat::E2M1_TO_E5M2, [5, 8], 8)], "pool.dequantise.group_scale"),
    ];
    for (program, unknown) in cases {
        let (answer, _) = run(Generation::Mariana, |_| vec![0; 6], program, 1);
        assert_eq!((answer.status, answer.codes(), unknowns(&answer)), (3, vec!["run.unsupported"], vec![unknown]));
    }
}

/// The expected bytes are those that ml_dtypes gives for the same values.
#[test]
fn codes_widen_by_value() {
    // The 6-bit codes 1, 7, 8, 31, 33, 63, 12 and 0 twice: 0.125, 0.875, 1, 7.5, -0.125, -7.5, 1.5 and 0.
    let six_bits = [1u128, 7, 8, 31, 33, 63, 12, 0].repeat(2).iter().rev().fold(0, |packed, code| packed << 6 | code);
    let cases: [(_, Vec<u32>, Vec<u8>); 3] = [
        (DequantizeFormat::E2M1_TO_E5M2, vec![0xf975_3210], vec![0x00, 0x38, 0x3c, 0x3e, 0x42, 0x46, 0xb8, 0xc6]),
        (DequantizeFormat::INT4_TO_E5M2, vec![0xf985_7310], vec![0x00, 0x3c, 0x42, 0x47, 0x45, 0xc8, 0xc7, 0xbc]),
        (
            DequantizeFormat::E2M3_TO_E4M3,
            (0..3).map(|word| (six_bits >> (32 * word)) as u32).collect(),
            [0x20, 0x36, 0x38, 0x4f, 0xa0, 0xcf, 0x3c, 0].repeat(2),
        ),
    ];
    for (format, packed, expected) in cases {
        let words = [packed.len() as u16, expected.len() as u16 / 4];
        let (answer, rows) =
            run(Generation::Cayman, |_| packed.clone(), &[dequantise(format, words, 0)], words[1].into());
        assert_eq!(rows[100].iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>(), expected, "{format}");
        assert_eq!(unknowns(&answer), ["pool.dequantise.code_order"]);
    }
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn carved_tables_replace_the_published_ones() {
    use npuscope_fixtures::firmware::{Firmware, Linking};

    let scratch = Scratch::new();
    let mut firmware = Firmware::cayman_and_mariana();
    firmware.generations[0].dispatch.handled.retain(|opcode| *opcode != 0x9f);
    firmware.generations[0].libraries[0].rows.retain(|row| (row.0, row.1) != (0xf0, 0));
    firmware.generations[0].builds = vec!["DEBUG"];
    Linking::default().link(&firmware.images(), &scratch.path("ucode.so"));

    for (instruction, fault) in [(bare(0x9f, 0), "bad_opcode"), (bare(0xf0, 0), "unknown_extended_opcode")] {
        write_model(&scratch, Generation::Cayman, |_| vec![0], &[instruction], 1);
        for (command, prefix) in [("run", "run"), ("check", "pool")] {
            assert_eq!(scratch.json(&[command, "model.neff"]).status, 0);
            let answer = scratch.json(&[command, "model.neff", "--firmware", "ucode.so"]);
            assert_eq!((answer.status, answer.codes()), (1, vec![format!("{prefix}.{fault}").as_str()]));
            assert_eq!(
                answer.facts("pool.route").iter().filter(|fact| fact["evidence_class"] == "static-verified").count(),
                1
            );
        }
    }
    scratch.write("saved.json", scratch.run(&["check", "model.neff", "--firmware", "ucode.so", "--json"]).stdout);
    assert_eq!(scratch.run(&["verify", "saved.json", "model.neff", "ucode.so"]).status, 0);
    assert!(scratch.run(&["disasm", "model.neff"]).stdout.contains("; Q7 library 0, kernel 0xf0/0"));
    assert!(
        scratch.run(&["disasm", "model.neff", "--firmware", "ucode.so"]).stdout.contains("; unknown extended opcode 0")
    );
    assert_eq!(scratch.run(&["run", "model.neff", "--firmware", "model.neff"]).status, 2);
    write_model(&scratch, Generation::Sunda, |_| vec![0], &[], 1);
    assert!(
        scratch.run(&["check", "model.neff", "--firmware", "ucode.so"]).stderr.contains("no POOL firmware for sunda")
    );
}

#[test]
#[ignore = "needs the corpus"]
fn real_models_pass_through_the_dispatch() {
    let answer = Scratch::new().json(&["check", &corpus("neff")]);
    let checks: Vec<_> = answer.list("checks").iter().filter(|check| check["name"] == "pool.dispatch").collect();
    assert_eq!(checks.len(), table(&corpus("neff/cases.tsv")).len());
    assert!(checks.iter().all(|check| check["status"] == "pass"), "{checks:#?}");
    assert!(answer.facts("pool.route").iter().any(|fact| fact["value"]["route"] == "kernel"));
}
