use npuscope_fixtures::Random;

use super::*;

fn run(generation: Generation, script: &str) -> Replay {
    Replay::run(&script.replace("; ", "\n"), generation, Slot::Core(0), 100).unwrap()
}

/// Asserts that the last line, and no other, is refused with `code` and a cause that holds `words`.
#[track_caller]
fn refuses(generation: Generation, script: &str, code: &str, words: &str) {
    let replay = run(generation, script);
    let [(line, fault)] = &replay.faults[..] else { panic!("{script}: {:?}", replay.faults) };
    assert_eq!((*line, fault.kind.code()), (script.split("; ").count(), code), "{script}: {fault}");
    assert!(fault.cause.contains(words), "{script}: {fault}");
}

#[track_caller]
fn accepts(generation: Generation, script: &str) -> Replay {
    let replay = run(generation, script);
    assert_eq!(replay.faults, [], "{script}");
    replay
}

const THREE_MISSES: &str = "translate 0x1000000; translate 0x2000000; translate 0x3000000";

#[test]
fn a_pointer_lasts_until_its_window_is_refilled() {
    let sunda = |script: String, words| refuses(Generation::Sunda, &script, "q7.evicted_window", words);
    sunda(format!("p = translate 0x1000000040; {THREE_MISSES}; load p"), "line 4 took its window");
    sunda(format!("translate 0x1000000040; {THREE_MISSES}; load 0x7000040 + 8"), "0x3000048, not 0x1000000048");
    sunda("p = translate 0x1000000040; core 1; store p".into(), "core 1 has other windows");
    accepts(Generation::Sunda, "p = translate 0x40; translate 0x1000000; translate 0x2000000; load p");
    accepts(Generation::Sunda, &format!("p = translate 0xfffc0000000; {THREE_MISSES}; translate 0; load p"));
}

#[test]
fn sunda_reports_each_kind_of_fault() {
    for (script, code, words) in [
        ("translate 0; p = translate 0x1fffffe; load p", "window_crossed", "for window6"),
        ("p = translate 0xffffff; load p + 1 1", "window_crossed", "for window4"),
        ("p = translate 0x1000000; load p - 1 1", "window_crossed", "window at 0x7000000"),
        ("store 0x83fffffe", "window_crossed", "for core0_slice"),
        ("load 0x8fffe", "unmapped", "past the end of dataram"),
        ("load 0x90000", "unmapped", "no region"),
        ("load 0x1000080", "unmapped", "firmware_code_band"),
        ("load 0x9000000", "unmapped", "not yet set"),
        ("load 0x80030000", "unmapped", "partition 0 ends after 192 KiB"),
        ("p = translate 0x400000000; load p", "unmapped", "no published region"),
        ("a = allocate hbm 64; load a", "unmapped", "must be translated"),
        ("core 2; load 0x846095fc", "foreign_memory", "core3_slice + 0x95fc"),
        ("store 0x841ffffe", "foreign_memory", "core1_slice + 0x0"),
        ("a = allocate dataram 8; core 1; store a", "foreign_memory", "core 0's data RAM"),
        ("load 0x82a30000", "foreign_memory", "inferred"),
        ("store 0x80000000 64; core 1; store 0x80000020", "race", "tpb0.sbuf + 0x20, as core 0 did on line 1"),
        ("p = translate 8; store p; core 1; translate 0x1000000; q = translate 10; store q", "race", "hbm0 + 0xa"),
        ("allocate dataram 16K; allocate dataram 1", "heap_exhausted", "0 bytes are free"),
        ("allocate libc 8 3", "bad_allocation", "power of two"),
        ("a = allocate hbm 64; free a; free a", "bad_free", "freed already"),
        ("a = allocate libc 64; free a + 8", "bad_free", "inside the block"),
        ("a = allocate libc 64; free dataram a", "bad_free", "not the dataram heap"),
        ("a = allocate hbm 64; p = translate a; free p", "bad_free", "takes the SoC address"),
        ("a = allocate dataram 64; core 4; allocate dataram 64; free a", "bad_free", "from core 0"),
        ("stack; stack push 8K; stack push 1", "stack_overflow", "local stack has 0"),
        ("stack 64K; stack push 0xff81", "stack_overflow", "HBM stack has 65408"),
        ("stack 0x400001", "stack_overflow", "more than the runtime allows"),
        ("window 0 off", "unmapped", "no programmable window"),
    ] {
        refuses(Generation::Sunda, script, &format!("q7.{code}"), words);
    }
}

#[test]
fn private_memory_barriers_and_the_single_slice_are_no_faults() {
    accepts(Generation::Sunda, "store 0x80000; core 1; store 0x80000; store 0x84200000; load 0x100218; load 0x4000000");
    accepts(Generation::Sunda, "store 0x80000000; barrier; core 1; store 0x80000000; core 2; store 0x80000004");
    accepts(Generation::Sunda, "core single; store 0x84600000 16M");
}

#[test]
fn a_large_stack_moves_to_hbm_and_stays_mapped() {
    let script = format!(
        "set scratch 0x1000000000; stack 8192; stack 0x2009; f = stack push 16; {THREE_MISSES}; store f; stack 4M"
    );
    let replay = accepts(Generation::Sunda, &script);
    assert_eq!((replay.steps[0].result, &*replay.steps[0].effect), (Some(Hex(0x9_0000)), "in place, limit 0x8e000"));
    assert_eq!(replay.steps[1].result, Some(Hex(0x8600_2000 - 128)));
    assert_eq!(replay.steps[1].effect, "switched to HBM at 0x1002000000, limit 0x86000000");
    assert_eq!(replay.assumptions.into_keys().collect::<Vec<_>>(), ["hbm_heap", "local_stack"]);
}

#[test]
fn later_generations_go_through_programmed_windows() {
    let window = "window 2 0x7000000 16M 0x4000000000";
    let replay = accepts(Generation::Cayman, &format!("{window}; p = translate 0x4000000010; load p; load 0xbfffc"));
    assert_eq!(replay.steps[0].writes[0], Written { register: Hex(0x28_0306_2038), value: Hex(1) });
    assert_eq!([1, 2].map(|step| replay.steps[step].result), [Some(Hex(0x700_0010)), Some(Hex(0x40_0000_0010))]);
    for (script, code, words) in [
        ("load 0x84000000".into(), "unmapped", "hangs the core"),
        ("translate 0x10".into(), "unmapped", "a `window` line"),
        (format!("{window} core 1; load 0x7000000"), "unmapped", "no region or window"),
        (format!("{window}; p = translate 0x4000000000; window 2 off; load p"), "evicted_window", "line 3 took"),
        (format!("{window}; load 0x7ffffff"), "window_crossed", "16 MiB"),
        (format!("{window}; window 3 0x7000000 1M 0; load 0x7000000"), "not_modelled", "windows 2 and 3"),
        ("window 0 0x7000000 1M 0x2803200000; load 0x7080000".into(), "foreign_memory", "tpb0.core1_dataram"),
        ("store 0x80000000; core 1; store 0x80000002".into(), "race", "0x80000002"),
        ("allocate hbm 8".into(), "not_modelled", "not published"),
    ] {
        refuses(Generation::Mariana, &script, &format!("q7.{code}"), words);
    }
}

#[test]
fn spelling_and_line_ends_do_not_matter() {
    let results =
        |script: &str| accepts(Generation::Sunda, script).steps.iter().map(|it| it.result).collect::<Vec<_>>();
    let plain = results("p = translate 0x1000; load p + 16 8");
    assert_eq!(results("# title\r\n\r\n\tp=TRANSLATE\u{a0}4K # note\r\n Load p+0x1_0 8 \r\n"), plain);
    assert_eq!(results("p = translate 4096\rload p+32-16 8\r"), plain);
}

#[test]
fn a_bad_line_is_named() {
    let error = |script| Replay::run(script, Generation::Sunda, Slot::Core(0), 0).unwrap_err().to_string();
    assert_eq!(error("\nlaod 4"), "line 2: expected a command, found `laod`; did you mean `load`?");
    assert_eq!(error("allocate hbm 1,024"), "line 1: expected a size, found `1,024`");
    assert!(error("load p").contains("an earlier line") && error("p = p").contains("an earlier line"));
    assert!(error("core 8").contains("0 to 7") && error("barrier\nset tpb 1").contains("before the first step"));
    assert!(error("set tpb 2\nbarrier").contains("tpb0, tpb1") && error("set hbm_heap 4G\nbarrier").contains("room"));
    assert!(error("# nothing").contains("no steps"));
}

#[test]
fn random_scripts_account_for_every_step() {
    let numbers =
        ["0", "1", "64", "16K", "4M", "0x80000", "0x7000000", "0x83ffffff", "0x4000000000", "0xffffffffffffffff"];
    let shapes = [
        "p = translate N",
        "q = translate p + N",
        "load p - N 1",
        "store q + N 64",
        "store N 0xffffffffffffffff",
        "store N",
        "p = allocate hbm N N",
        "q = allocate libc N",
        "free p",
        "free N",
        "q = stack N",
        "p = stack push N",
        "stack pop N",
        "core 3",
        "core 0",
        "barrier",
        "window 1 0x7000000 16M 0x3fffffffff00000",
        "window 2 0 4G 0",
    ];
    let mut random = Random(7);
    for generation in Generation::ALL {
        let mut script = "p = 0\nq = 0\n".to_owned();
        for _ in 0..3000 {
            let shape = shapes[random.below(shapes.len())].replacen('N', numbers[random.below(numbers.len())], 1);
            script += &(shape.replace('N', numbers[random.below(numbers.len())]) + "\n");
        }
        let replay = Replay::run(&script, generation, Slot::Core(0), usize::MAX).unwrap();
        let refused = replay.steps.iter().filter(|step| step.fault.is_some()).count();
        assert_eq!((replay.totals.steps, replay.totals.faults.values().sum::<usize>()), (3002, refused));
        let damaged = random.mutate(script.as_bytes());
        drop(Replay::run(&text::decode(&damaged), generation, Slot::Single, 10));
    }
}
