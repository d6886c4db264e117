//! ELF files, machine code and linker scripts.

pub mod code;
pub mod elf;
pub mod ldscript;
pub mod xtensa;
