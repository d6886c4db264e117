//! `diff`, `verify`, the SDK gates and code evidence.

mod code;
#[cfg(target_os = "linux")]
mod compile;
mod diff;
mod gates;
mod images;
#[cfg(target_os = "linux")]
mod probe;
mod real;
mod verify;

use npuscope_core::vivante::chip::Reference;
use npuscope_fixtures::{
    archive::{gzip, tar, zip},
    elf::{ElfBuilder, Machine},
    vivante::{Chip, Table},
};

/// The customer ID of the i.MX 8M Plus.
const CHIP: u32 = 0x9f;

/// A table with real field names: the largest built-in header that has the release flag, with [`CHIP`] released.
fn public_table() -> Table {
    let headers = Reference::built_in().headers().iter();
    let with_flag = headers.filter(|header| header.flags.iter().any(|flag| flag == "VIP_HW_FINAL_RELEASE"));
    let header = with_flag.max_by_key(|header| header.table.len()).unwrap();
    let chips = header.table.rows().map(|row| {
        let mut values = header.columns().map(|(column, _)| row.value(column));
        let scalars = values.by_ref().take(header.scalars.len()).collect();
        Chip {
            identity: row.identity().words(),
            formal: row.is_formal(),
            scalars,
            flags: values.map(|bit| bit == 1).collect(),
        }
    });
    let [scalars, flags] =
        [&header.scalars, &header.flags].map(|names| names.iter().map(ToString::to_string).collect());
    Table { scalars, flags, chips: chips.collect() }.with(CHIP, "VIP_HW_FINAL_RELEASE", 1)
}

/// An x86-64 library that holds `strings` and needs `needed`.
fn library(strings: &str, needed: &[&str]) -> ElfBuilder {
    ElfBuilder::library(Machine::X86_64).bytes(strings.replace(' ', "\0").as_bytes()).bytes(b"\0").needing(needed)
}

/// The files of a package, by name.
#[derive(Clone)]
struct Files(Vec<(String, Vec<u8>)>);

impl Files {
    /// A whole simulator SDK around `table`.
    fn simulator(table: &Table) -> Self {
        let emulator = library("VSIMULATOR_CONFIG $VERSION$6.4.6:100$", &["libvdtproxy.so", "libc.so.6"]);
        let emulator = emulator.object("gChipInfo", &table.bytes(8)).object("vsimConfigs", &table.catalog());
        Self(Vec::new())
            .with("lib/libEmulator.so", emulator.build())
            .with("lib/libvdtproxy.so", library("", &[]).build())
            .with("lib/libGAL.so", library("$VERSION$6.4.6:100$", &["libEmulator.so"]).build())
            .with("lib/libCLC.so", library("gcCompileKernel", &["libGAL.so"]).build())
            .with("lib/libOpenVX.so.1", library("vxGenerateNBG cl_viv_vx_ext.h", &["libGAL.so"]).build())
            .with("include/CL/cl_viv_vx_ext.h", "/* synthetic */")
    }

    fn with(self, name: &str, content: impl Into<Vec<u8>>) -> Self {
        let mut files = self.without(name);
        files.0.push((name.into(), content.into()));
        files
    }

    fn without(mut self, name: &str) -> Self {
        self.0.retain(|(other, _)| other != name);
        self
    }

    fn inside(self, folder: &str) -> Self {
        Self(self.0.into_iter().map(|(name, content)| (format!("{folder}/{name}"), content)).collect())
    }

    fn tar(&self) -> Vec<u8> {
        tar(&self.0.iter().map(|(name, content)| (name.as_str(), content.as_slice())).collect::<Vec<_>>())
    }

    /// A tar.gz inside a zip, as in the vendor's wheel.
    fn wheel(&self) -> Vec<u8> {
        zip(&[("sdk.tar.gz", &gzip(&self.tar())), ("README", b"synthetic")])
    }

    fn write_to(&self, scratch: &crate::support::Scratch, folder: &str) {
        self.0.iter().for_each(|(name, content)| drop(scratch.write(&format!("{folder}/{name}"), content)));
    }
}
