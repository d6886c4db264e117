//! The top level of a script: commands, `MEMORY`, `PHDRS` and assignments.

use std::collections::HashMap;

use super::{
    Assignment, Expression, ProgramHeader, Region, Script, SyntaxError,
    cursor::{Cursor, in_name, in_pattern, in_symbol},
    expression::apply,
};

/// Commands whose arguments say nothing about where things are placed.
const WITHOUT_PLACEMENT: &[&str] = &[
    "EXTERN",
    "GROUP",
    "INPUT",
    "LD_FEATURE",
    "MAP",
    "NOCROSSREFS",
    "NOCROSSREFS_TO",
    "OUTPUT",
    "OUTPUT_ARCH",
    "OUTPUT_FORMAT",
    "SEARCH_DIR",
    "STARTUP",
    "TARGET",
];

const SWITCHES: &[&str] = &["FORCE_COMMON_ALLOCATION", "FORCE_GROUP_ALLOCATION", "INHIBIT_COMMON_ALLOCATION"];

/// Whether `text` opens, after any comments, as a script that places sections does.
pub fn could_start_script(text: &str) -> bool {
    let mut cursor = Cursor::new(text);
    cursor.call(&["ENTRY", "OUTPUT_ARCH", "OUTPUT_FORMAT"]).is_some()
        || (cursor.keyword(&["MEMORY", "PHDRS", "SECTIONS"]).is_some() && cursor.sees("{"))
}

pub(super) struct Parser<'a> {
    pub cursor: Cursor<'a>,
    pub script: Script<'a>,
    pub symbols: HashMap<&'a str, Option<u64>>,
    /// By name and by alias.
    pub regions: HashMap<&'a str, Region<'a>>,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { cursor: Cursor::new(text), script: Script::default(), symbols: HashMap::new(), regions: HashMap::new() }
    }

    pub fn script(mut self) -> Result<Script<'a>, SyntaxError> {
        while !self.cursor.rest().is_empty() {
            self.command()?;
        }
        Ok(self.script)
    }

    fn command(&mut self) -> Result<(), SyntaxError> {
        if self.statement(None)? || self.cursor.keyword(SWITCHES).is_some() {
            return Ok(());
        }
        if self.cursor.call(WITHOUT_PLACEMENT).is_some() {
            return self.cursor.skip_group("(", ")");
        }
        if self.cursor.call(&["REGION_ALIAS"]).is_some() {
            let alias = self.cursor.name(in_name, "an alias")?;
            self.cursor.expect(",")?;
            let region = self.regions.get(self.cursor.name(in_name, "a region")?).copied();
            self.regions.extend(region.map(|region| (alias, region)));
            return self.cursor.expect(")");
        }
        match self.cursor.keyword(&["MEMORY", "PHDRS", "SECTIONS", "VERSION", "INSERT"]) {
            Some("MEMORY") => self.block(Self::region),
            Some("PHDRS") => self.block(Self::program_header),
            Some("SECTIONS") => self.block(Self::sections_item),
            Some("VERSION") => self.cursor.expect("{").and_then(|()| self.cursor.skip_group("{", "}")),
            Some(_) => {
                self.cursor.keyword(&["AFTER", "BEFORE"]).ok_or_else(|| self.cursor.error("`AFTER` or `BEFORE`"))?;
                self.cursor.name(in_name, "an output section").map(drop)
            }
            None => Err(self.cursor.error("a command such as `MEMORY` or `SECTIONS`, or an assignment")),
        }
    }

    /// Braces around any number of items.
    pub fn block(&mut self, mut item: impl FnMut(&mut Self) -> Result<(), SyntaxError>) -> Result<(), SyntaxError> {
        self.cursor.expect("{")?;
        while !self.cursor.eat("}") {
            if self.cursor.rest().is_empty() {
                return self.cursor.expect("}");
            }
            item(self)?;
        }
        Ok(())
    }

    /// Takes a statement that may stand at any level, if one comes next.
    pub fn statement(&mut self, section: Option<&'a str>) -> Result<bool, SyntaxError> {
        if self.cursor.eat(";") || self.include()? {
            return Ok(true);
        }
        match self.cursor.call(&["ENTRY", "ASSERT", "PROVIDE", "PROVIDE_HIDDEN", "HIDDEN"]) {
            Some("ENTRY") => self.script.entry = Some(self.cursor.name(in_name, "the entry symbol")?),
            Some("ASSERT") => {
                self.expression()?;
                self.cursor.expect(",")?;
                self.cursor.name(in_name, "a message")?;
            }
            Some(wrapper) => {
                if !self.assignment(wrapper != "HIDDEN", section)? {
                    return Err(self.cursor.error("an assignment"));
                }
            }
            None => {
                let assigned = self.assignment(false, section)?;
                if assigned && !self.cursor.eat(",") {
                    self.cursor.expect(";")?;
                }
                return Ok(assigned);
            }
        }
        self.cursor.expect(")").map(|()| true)
    }

    fn include(&mut self) -> Result<bool, SyntaxError> {
        let found = self.cursor.keyword(&["INCLUDE"]).is_some();
        if found {
            self.script.includes.push(self.cursor.name(in_pattern, "a file name")?);
        }
        Ok(found)
    }

    fn assignment(&mut self, provided: bool, section: Option<&'a str>) -> Result<bool, SyntaxError> {
        // The narrow reading goes first, so that `a-=1` does not assign to `a-`.
        let target = [in_symbol, in_name].into_iter().find_map(|allowed| {
            let mut ahead = self.cursor;
            let symbol = ahead.try_name(allowed)?;
            let operators = ["=", "+=", "-=", "*=", "/=", "<<=", ">>=", "&=", "|=", "^="];
            let operator = operators.into_iter().find(|operator| ahead.eat(operator))?;
            Some((symbol, operator.trim_end_matches('='), ahead))
        });
        let Some((symbol, operator, after)) = target else { return Ok(false) };
        self.cursor = after;
        let mut expression = self.expression()?;
        if !operator.is_empty() {
            expression.value = apply(operator, self.symbols.get(symbol).copied().flatten(), expression.value);
        }
        // Inside an output section a plain number counts from the start of that section, which is not known.
        expression.value = expression.value.filter(|_| section.is_none());
        if symbol != "." {
            if !(provided && self.symbols.contains_key(symbol)) {
                self.symbols.insert(symbol, expression.value);
            }
            self.script.assignments.push(Assignment { symbol, expression, provided, section });
        }
        Ok(true)
    }

    fn region(&mut self) -> Result<(), SyntaxError> {
        if self.cursor.eat(",") || self.include()? {
            return Ok(());
        }
        let name = self.cursor.name(in_name, "the name of a region")?;
        let mut attributes = "";
        if self.cursor.eat("(") {
            let start = self.cursor;
            while self.cursor.try_name(in_pattern).is_some() {}
            attributes = self.cursor.since(start);
            self.cursor.expect(")")?;
        }
        self.cursor.expect(":")?;
        let origin = self.setting(&["ORIGIN", "org", "o"])?;
        self.cursor.eat(",");
        let length = self.setting(&["LENGTH", "len", "l"])?;
        let region = Region { name, attributes, origin, length };
        self.regions.insert(name, region);
        self.script.regions.push(region);
        Ok(())
    }

    fn setting(&mut self, spellings: &[&str; 3]) -> Result<Expression<'a>, SyntaxError> {
        if self.cursor.keyword(spellings).is_none() {
            return Err(self.cursor.error(&format!("`{}` or `{}`", spellings[0], spellings[1])));
        }
        self.cursor.expect("=")?;
        self.expression()
    }

    fn program_header(&mut self) -> Result<(), SyntaxError> {
        let name = self.cursor.name(in_name, "the name of a program header")?;
        let kind = self.expression()?.text;
        let mut flags = None;
        while !self.cursor.eat(";") {
            if let Some(qualifier) = self.cursor.call(&["AT", "FLAGS"]) {
                flags = Some(self.argument()?).filter(|_| qualifier == "FLAGS").or(flags);
            } else if self.cursor.keyword(&["FILEHDR", "PHDRS"]).is_none() {
                return self.cursor.expect(";");
            }
        }
        self.script.program_headers.push(ProgramHeader { name, kind, flags });
        Ok(())
    }
}
