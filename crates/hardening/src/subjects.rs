//! Each kind of input, with the commands that read it.

use crate::{Packing::*, Subject, samples};

/// Every subject. A new parser gets a line here, or a sample in a subject that reaches it.
#[rustfmt::skip]
pub static SUBJECTS: &[Subject] = &[
    Subject { name: "containers", samples: samples::containers, packing: Plain, file: "archive",
        commands: &["scan FILE --files --max-size 8MB"] },
    Subject { name: "images", samples: samples::images, packing: Tar, file: "image.tar",
        commands: &["check FILE --max-size 8MB"] },
    Subject { name: "libraries", samples: samples::libraries, packing: Plain, file: "libEmulator.so",
        commands: &["show FILE", "disasm FILE --function CreateAPModel", "diff SAMPLE FILE"] },
    Subject { name: "headers", samples: samples::headers, packing: Plain, file: "gc_feature_database.h",
        commands: &["chip 0x20000001 --header FILE"] },
    Subject { name: "queries", samples: samples::queries, packing: Plain, file: "chip.config",
        commands: &["chip FILE", "check FILE"] },
    Subject { name: "nbg", samples: samples::nbgs, packing: Plain, file: "model.nb",
        commands: &["show FILE", "check FILE --chip A733 --runtime viplite-2.0.3", "diff SAMPLE FILE"] },
    Subject { name: "operator-types", samples: samples::operator_types, packing: Plain, file: "operator.c",
        commands: &["show FILE --op ADD", "check FILE", "diff SAMPLE FILE"] },
    Subject { name: "onnx", samples: samples::onnx, packing: Plain, file: "model.onnx",
        commands: &["check FILE --chip VIM3", "diff SAMPLE FILE"] },
    Subject { name: "neff", samples: samples::neffs, packing: Neff, file: "model.neff",
        commands: &["check FILE --chip trn1", "disasm FILE --source", "diff SAMPLE FILE"] },
    Subject { name: "simulator", samples: samples::neffs, packing: Neff, file: "model.neff",
        commands: &["run FILE --sanitize --trace OUT --max-steps 2000 --threads 1"] },
    Subject { name: "tensors", samples: samples::tensors, packing: Plain, file: "x",
        commands: &["run @dense.neff --inputs FILE --threads 1"] },
    Subject { name: "firmware", samples: samples::firmware, packing: Plain, file: "libnrtucode.so",
        commands: &["show FILE", "diff SAMPLE FILE"] },
    Subject { name: "xtensa", samples: samples::xtensa, packing: Plain, file: "libop_cpu3.so",
        commands: &["check FILE --chip trn1", "check FILE --chip trn2", "disasm FILE"] },
    Subject { name: "linker-scripts", samples: samples::linker_scripts, packing: Plain, file: "elf32xtensa.x",
        commands: &["show FILE", "check FILE --chip trn1 --core 3"] },
    Subject { name: "replay", samples: samples::replays, packing: Plain, file: "script.q7",
        commands: &["q7 replay FILE --all", "q7 replay FILE --chip trn2"] },
    Subject { name: "ledgers", samples: samples::ledgers, packing: Plain, file: "ledger.json",
        commands: &["verify FILE @synthetic-sdk.zip", "diff SAMPLE FILE"] },
];
