//! ELF files, machine code and linker scripts.
