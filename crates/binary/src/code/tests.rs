//! The machine code here was assembled with `llvm-mc` from the text beside it.

use super::{Architecture::*, *};

/// Decodes `words`, hex bytes with any spacing, giving each call the next name in `callees`.
fn listing(architecture: Architecture, words: &str, callees: &[&str]) -> Vec<Instruction> {
    let digits: Vec<_> = words.split_whitespace().flat_map(str::chars).map(|c| c.to_digit(16).unwrap() as u8).collect();
    let bytes: Vec<_> = digits.chunks(2).map(|pair| pair[0] << 4 | pair[1]).collect();
    let mut code = architecture.decode(&bytes, 0x1000);
    let calls = code.iter_mut().filter(|instruction| matches!(instruction.flow, Flow::Call(_)));
    for (call, callee) in calls.zip(callees) {
        call.callee = Some((*callee).into());
        settle_call(call, architecture);
    }
    code
}

fn values(architecture: Architecture, code: &[Instruction], role: Role) -> Vec<u64> {
    let all = constants::find(code, architecture);
    all.iter().filter(|constant| constant.role == role).map(|constant| constant.value).collect()
}

#[test]
fn x86_inline_copies_give_their_size() {
    // and rdi, -8; sub rcx, rdi; add ecx, 0x198; shr ecx, 3; rep movsq
    // mov ecx, 5; rep movsq
    // lea ecx, [rdx + 7]; shr ecx, 3; rep movsq, whose size is not constant
    let words = "4883e7f8 4829f9 81c198010000 c1e903 f348a5  b905000000 f348a5  8d4a07 c1e903 f348a5 c3";
    assert_eq!(values(X86_64, &listing(X86_64, words, &[]), Role::Copied), [0x198, 40]);
}

#[test]
fn a_call_forgets_its_scratch_registers() {
    // mov edi, 0xb0; call; call; ret
    let code = listing(X86_64, "bfb0000000 e800010000 e800010000 c3", &["malloc", "malloc"]);
    assert_eq!(values(X86_64, &code, Role::Allocated), [0xb0]);
}

#[test]
fn a_counter_is_unknown_after_its_loop() {
    // xor edi, edi; 1: add edi, 1; cmp edi, 9; jne 1b; call; ret
    let code = listing(X86_64, "31ff 83c701 83ff09 75f8 e800010000 c3", &["malloc"]);
    assert_eq!(values(X86_64, &code, Role::Passes), [9]);
    assert_eq!(values(X86_64, &code, Role::Allocated), []);
}

#[test]
fn aarch64_gives_loops_masks_and_sizes() {
    // mov x0, #160; bl; mov w9, #0
    // 1: add w9, w9, #1; add x7, x7, #512; tst w10, #0xfff0; cmp w9, #351; b.ne 1b
    // mov w2, #0x6098; movk w2, #1, lsl #16; bl; ret
    let words = "001480d2 40000094 09008052 29050011 e7000891 5f2d1c72 3f7d0571 81ffff54 \
                 02138c52 2200a072 40000094 c0035fd6";
    let code = listing(Aarch64, words, &["malloc", "memcpy"]);
    let of = |role| values(Aarch64, &code, role);
    assert_eq!([of(Role::Step), of(Role::Passes), of(Role::Mask)], [vec![1, 512], vec![351], vec![0xfff0]]);
    assert_eq!([of(Role::Allocated), of(Role::Copied)], [[160], [0x16098]]);
    assert_eq!(code[7].text, "b.ne 0x100c");
}

#[test]
fn thumb_gives_a_loop_over_pointers_and_reads_its_literals() {
    // add.w ip, r0, #176128; add.w ip, ip, #776; movw r4, #0xfff0
    // 1: add.w r0, r0, #504; tst r7, r4; it eq; moveq r2, #1; cmp r0, ip; bne 1b
    // ldr r2, 2f; bl; bx lr; nop; 2: .word 8328
    let words = "00f52c3c 0cf5427c 4ff6f074 00f5fc70 2742 08bf 0122 6045 f8d1 024a 00f080f8 7047 00bf 88200000";
    let code = listing(Thumb, words, &["__aeabi_memcpy4"]);
    let of = |role| values(Thumb, &code, role);
    assert_eq!([of(Role::Step), of(Role::Passes), of(Role::Mask), of(Role::Copied)], [[504], [351], [0xfff0], [8328]]);
    assert_eq!([&code[6].text, &code[8].text, &code[13].text], ["moveq r2, 0x1", "bne 0x100c", ".word 0x00002088"]);
}

#[test]
fn arm_counts_from_minus_one_to_an_inclusive_bound() {
    // mvn r5, #0; 1: add r5, r5, #1; add r0, r0, #488; cmp r5, #400; bls 1b; bx lr
    let code = listing(Arm, "0050e0e3 015085e2 7a0f80e2 190e55e3 fbffff9a 1eff2fe1", &[]);
    assert_eq!(values(Arm, &code, Role::Passes), [402]);
}

#[test]
fn any_bytes_decode_to_a_listing_that_covers_them() {
    let mut state = 0x9e37_79b9_7f4a_7c15_u64;
    let mut next = move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 56) as u8
    };
    for round in 0..40 {
        let bytes: Vec<u8> = std::iter::repeat_with(&mut next).take(4000 + round).collect();
        for architecture in [X86_64, Aarch64, Arm, Thumb] {
            let code = architecture.decode(&bytes, if round % 2 == 0 { 0 } else { u64::MAX - 99 });
            assert_eq!(code.iter().map(|instruction| instruction.size).sum::<usize>(), bytes.len());
            for part in code.chunks(8) {
                assert!(constants::find(part, architecture).iter().all(|constant| constant.value != 0));
            }
        }
    }
}
