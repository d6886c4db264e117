//! Draws a page as text. Whatever came from a file is escaped here, so it cannot steer the terminal.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use npuscope_core::{Error, ledger::text::printable};
use unicode_width::UnicodeWidthStr;

use crate::page::{Block, Text, Tone, is_numeric};

/// Whether standard output is a terminal, unless NO_COLOR or CLICOLOR_FORCE decides.
pub fn wants_colour() -> bool {
    anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never
}

/// Says on standard error why a command gave no result.
pub fn report(error: &Error) {
    let (style, message) = (style(Tone::Bad), error.to_string());
    let lines: Vec<_> = message.lines().map(printable).collect();
    let _closed_pipe = writeln!(anstream::stderr(), "{style}error:{style:#} {}", lines.join("\n       "));
}

pub fn render(blocks: &[Block], colour: bool, out: &mut impl Write) -> io::Result<()> {
    let mut screen = Screen { out, colour, indent: "" };
    let mut follows_text = false;
    for block in blocks {
        if follows_text && matches!(block, Block::Heading(_) | Block::Gap) {
            writeln!(screen.out)?;
        }
        follows_text = !matches!(block, Block::Gap);
        match block {
            Block::Heading(text) => {
                screen.indent = "";
                screen.line(&Tone::Strong.on(text))?;
                screen.indent = "  ";
            }
            Block::Line(text) => screen.line(text)?,
            Block::Table { header, rows } => screen.table(header, rows)?,
            Block::Verbatim(text) => text.lines().try_for_each(|line| {
                let columns: Vec<_> = line.split('\t').map(printable).collect();
                writeln!(screen.out, "{}", columns.join("\t"))
            })?,
            Block::Gap => screen.indent = "",
        }
    }
    Ok(())
}

fn style(tone: Tone) -> Style {
    match tone {
        Tone::Plain => Style::new(),
        Tone::Strong => Style::new().bold(),
        Tone::Faint => Style::new().dimmed(),
        Tone::Good => AnsiColor::Green.on_default(),
        Tone::Doubtful => AnsiColor::Yellow.on_default(),
        Tone::Bad => AnsiColor::Red.on_default().bold(),
    }
}

struct Screen<'a, W> {
    out: &'a mut W,
    colour: bool,
    indent: &'static str,
}

impl<W: Write> Screen<'_, W> {
    fn styled(&self, text: &Text) -> String {
        let style = if self.colour { style(text.tone) } else { Style::new() };
        format!("{style}{}{style:#}", printable(&text.text))
    }

    fn line(&mut self, text: &Text) -> io::Result<()> {
        writeln!(self.out, "{}{}", self.indent, self.styled(text))
    }

    fn table(&mut self, header: &[String], rows: &[Vec<Text>]) -> io::Result<()> {
        let header: Vec<_> = header.iter().map(|title| Tone::Faint.on(title)).collect();
        let all = || std::iter::once(&header).filter(|header| !header.is_empty()).chain(rows);
        let width = |cell: &Text| printable(&cell.text).width();
        let column = |index: usize| {
            // A row's last cell may run long without pushing the other rows apart.
            let is_numeric = !header.is_empty() && is_numeric(rows, index);
            let measured = all().filter(|row| is_numeric || index + 1 < row.len());
            (measured.filter_map(|row| row.get(index)).map(width).max().unwrap_or(0), is_numeric)
        };
        let columns: Vec<_> = (0..all().map(Vec::len).max().unwrap_or(0)).map(column).collect();
        for row in all() {
            let mut line = String::from(self.indent);
            for (cell, (room, is_numeric)) in row.iter().zip(&columns) {
                let (text, padding) = (self.styled(cell), " ".repeat(room.saturating_sub(width(cell))));
                line.extend(if *is_numeric { [&padding, &text, "  "] } else { [&text, &padding, "  "] });
            }
            writeln!(self.out, "{}", line.trim_end())?;
        }
        Ok(())
    }
}
