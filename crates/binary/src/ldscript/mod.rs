//! Linker scripts in GNU ld's language, which Cadence's `elf32xtensa.*` scripts also use.
//!
//! A script is read to its last byte or not at all. Expressions keep their text, and have a value where it does not
//! depend on the objects being linked. Files named by `INCLUDE` are listed and not opened.

mod cursor;
mod expression;
mod parser;
mod section;
#[cfg(test)]
mod tests;

pub use parser::could_start_script;

/// Where and why a script could not be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: expected {expected}, found {found}")]
pub struct SyntaxError {
    /// The line, from 1.
    pub line: usize,
    /// The character within the line, from 1.
    pub column: usize,
    /// What may stand there.
    pub expected: String,
    /// What does stand there.
    pub found: String,
}

/// An expression as it was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Expression<'a> {
    /// Its text.
    pub text: &'a str,
    /// Its value, if that follows from numbers and from the symbols and regions before it.
    pub value: Option<u64>,
}

/// An entry of `MEMORY`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region<'a> {
    /// Its name.
    pub name: &'a str,
    /// The attribute letters, such as `rwx`; often empty.
    pub attributes: &'a str,
    /// Its first address.
    pub origin: Expression<'a>,
    /// Its size in bytes.
    pub length: Expression<'a>,
}

/// An entry of `PHDRS`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProgramHeader<'a> {
    /// The name by which sections refer to it.
    pub name: &'a str,
    /// Its type as written, such as `PT_LOAD`.
    pub kind: &'a str,
    /// The argument of `FLAGS`.
    pub flags: Option<Expression<'a>>,
}

/// An output section of `SECTIONS`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OutputSection<'a> {
    /// Its name.
    pub name: &'a str,
    /// The address that it is pinned to.
    pub address: Option<Expression<'a>>,
    /// Whether it is marked `NOLOAD`.
    pub no_load: bool,
    /// The argument of `ALIGN`.
    pub alignment: Option<Expression<'a>>,
    /// The patterns of the input sections that it collects, in order.
    pub inputs: Vec<&'a str>,
    /// The region that it runs in.
    pub region: Option<&'a str>,
    /// The region that it is stored in, where that is another.
    pub load_region: Option<&'a str>,
    /// The program headers that it names.
    pub program_headers: Vec<&'a str>,
}

/// An assignment to a symbol. Those to the location counter are not kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Assignment<'a> {
    /// The symbol.
    pub symbol: &'a str,
    /// The right-hand side, with the value that the symbol has afterwards.
    pub expression: Expression<'a>,
    /// Whether it holds only if no object defines the symbol.
    pub provided: bool,
    /// The output section that it stands in.
    pub section: Option<&'a str>,
}

/// A whole linker script.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Script<'a> {
    /// The entry symbol.
    pub entry: Option<&'a str>,
    /// The memory regions; a script for relocatable links has none.
    pub regions: Vec<Region<'a>>,
    /// The program headers.
    pub program_headers: Vec<ProgramHeader<'a>>,
    /// The output sections, in order.
    pub sections: Vec<OutputSection<'a>>,
    /// The assignments, in order.
    pub assignments: Vec<Assignment<'a>>,
    /// The files that it includes.
    pub includes: Vec<&'a str>,
}

impl<'a> Script<'a> {
    /// Reads all of `text`.
    pub fn parse(text: &'a str) -> Result<Self, SyntaxError> {
        parser::Parser::new(text).script()
    }

    /// The region called `name`.
    pub fn region(&self, name: &str) -> Option<&Region<'a>> {
        self.regions.iter().find(|region| region.name == name)
    }
}
