//! The inside of `SECTIONS`: output sections, overlays, and the input sections that they collect.

use super::{
    Expression, OutputSection, SyntaxError,
    cursor::{in_name, in_pattern},
    parser::Parser,
};

const SECTION_TYPES: &[&str] = &["NOLOAD", "READONLY", "TYPE", "DSECT", "COPY", "INFO", "OVERLAY"];
const SORTS: &[&str] = &["SORT", "SORT_BY_NAME", "SORT_BY_ALIGNMENT", "SORT_BY_INIT_PRIORITY", "SORT_NONE", "REVERSE"];

impl<'a> Parser<'a> {
    pub(super) fn sections_item(&mut self) -> Result<(), SyntaxError> {
        if self.statement(None)? {
            return Ok(());
        }
        let first = self.script.sections.len();
        let name = self.cursor.name(in_name, "an output section or an assignment")?;
        let head = self.head(name)?;
        if name == "OVERLAY" {
            self.block(|parser| {
                let name = parser.cursor.name(in_name, "an output section")?;
                parser.output_section(OutputSection { name, ..head.clone() })
            })?;
            let mut shared = head;
            self.tail(&mut shared)?;
            self.script.sections[first..].iter_mut().for_each(|section| section.region = shared.region);
            return Ok(());
        }
        self.output_section(head)
    }

    /// Everything between a section's name and its opening brace.
    fn head(&mut self, name: &'a str) -> Result<OutputSection<'a>, SyntaxError> {
        let mut section = OutputSection { name, ..OutputSection::default() };
        section.address = self.address()?;
        if self.cursor.eat("(") {
            section.no_load = self.cursor.sees("NOLOAD");
            self.cursor.skip_group("(", ")")?;
        }
        self.cursor.expect(":")?;
        let switches = ["ALIGN_WITH_INPUT", "ONLY_IF_RO", "ONLY_IF_RW", "SPECIAL", "NOCROSSREFS"];
        loop {
            if let Some(attribute) = self.cursor.call(&["AT", "ALIGN", "SUBALIGN"]) {
                section.alignment = Some(self.argument()?).filter(|_| attribute == "ALIGN").or(section.alignment);
            } else if self.cursor.keyword(&switches).is_none() {
                return Ok(section);
            }
        }
    }

    fn address(&mut self) -> Result<Option<Expression<'a>>, SyntaxError> {
        let mut ahead = self.cursor;
        let sees_type = ahead.eat("(") && (ahead.sees(")") || ahead.keyword(SECTION_TYPES).is_some());
        if sees_type || self.cursor.sees(":") { Ok(None) } else { self.expression().map(Some) }
    }

    fn output_section(&mut self, mut section: OutputSection<'a>) -> Result<(), SyntaxError> {
        self.block(|parser| parser.content(&mut section))?;
        self.tail(&mut section)?;
        self.script.sections.push(section);
        Ok(())
    }

    /// Everything after a section's closing brace.
    fn tail(&mut self, section: &mut OutputSection<'a>) -> Result<(), SyntaxError> {
        if self.cursor.eat(">") {
            section.region = Some(self.region_name()?);
        }
        if self.cursor.keyword(&["AT"]).is_some() {
            self.cursor.expect(">")?;
            section.load_region = Some(self.region_name()?);
        }
        while self.cursor.eat(":") {
            section.program_headers.push(self.cursor.name(in_name, "a program header")?);
        }
        if self.cursor.eat("=") {
            self.expression()?;
        }
        self.cursor.eat(",");
        Ok(())
    }

    /// A region's own name, even where an alias is written.
    fn region_name(&mut self) -> Result<&'a str, SyntaxError> {
        let name = self.cursor.name(in_name, "a region")?;
        Ok(self.regions.get(name).map_or(name, |region| region.name))
    }

    fn content(&mut self, section: &mut OutputSection<'a>) -> Result<(), SyntaxError> {
        if self.statement(Some(section.name))? {
            return Ok(());
        }
        if self.cursor.call(&["BYTE", "SHORT", "LONG", "QUAD", "SQUAD", "FILL"]).is_some() {
            return self.argument().map(drop);
        }
        let kept = self.cursor.call(&["KEEP"]).is_some();
        self.pattern("an input section, an assignment or `}`")?;
        if self.cursor.eat("(") {
            while !self.cursor.eat(")") {
                section.inputs.push(self.pattern("an input section or `)`")?);
                self.cursor.eat(",");
            }
        }
        if kept { self.cursor.expect(")") } else { Ok(()) }
    }

    /// A pattern for files or sections, without the sorting and the filters around it.
    fn pattern(&mut self, what: &str) -> Result<&'a str, SyntaxError> {
        let mut open = 0usize;
        loop {
            if self.cursor.call(SORTS).is_some() {
                open += 1;
            } else if self.cursor.call(&["EXCLUDE_FILE", "INPUT_SECTION_FLAGS"]).is_some() {
                self.cursor.skip_group("(", ")")?;
            } else {
                break;
            }
        }
        let pattern = self.cursor.name(in_pattern, what)?;
        (0..open).try_for_each(|_| self.cursor.expect(")"))?;
        Ok(pattern)
    }
}
