//! ELF files, machine code and linker scripts.

pub mod elf;
pub mod xtensa;
