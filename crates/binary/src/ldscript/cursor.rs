//! Tokens. What counts as a name depends on where it stands, so the parser says which kind it wants.

use super::SyntaxError;

/// Deeper nesting is refused, so that no script can exhaust the stack.
const DEEPEST: usize = 100;

/// The characters of a keyword, of a region's name, or of a symbol in an expression.
pub(super) fn in_symbol(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '$')
}

/// The characters of an output section's name, or of a symbol that is assigned to.
pub(super) fn in_name(c: char) -> bool {
    in_symbol(c) || matches!(c, '-' | '/' | '\\' | '~')
}

/// The characters of a file name or a wildcard pattern.
pub(super) fn in_pattern(c: char) -> bool {
    in_name(c) || matches!(c, '*' | '?' | '[' | ']' | '^' | '!' | '+' | ':')
}

/// A position in a script, always at the start of a token or at the end.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    text: &'a str,
    at: usize,
    /// Where the last token ended, before the space and comments that follow it.
    token_end: usize,
    depth: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut cursor = Self { text, at: 0, token_end: 0, depth: 0 };
        cursor.advance(0);
        cursor
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    /// The text from `start` to the last token taken.
    pub fn since(&self, start: Self) -> &'a str {
        &self.text[start.at..self.token_end.max(start.at)]
    }

    /// Takes `length` bytes, and the space and comments after them. An unclosed comment stays, and fits no rule.
    pub fn advance(&mut self, length: usize) {
        self.token_end = self.at + length;
        let mut rest = self.text[self.token_end..].trim_start();
        loop {
            let after_block = || Some(rest.strip_prefix("/*")?.split_once("*/")?.1);
            let after_line = || Some(rest.strip_prefix('#')?.split_once('\n').unwrap_or_default().1);
            match after_block().or_else(after_line) {
                Some(after) => rest = after.trim_start(),
                None => break,
            }
        }
        self.at = self.text.len() - rest.len();
    }

    pub fn sees(&self, token: &str) -> bool {
        self.rest().starts_with(token)
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let seen = self.sees(token);
        if seen {
            self.advance(token.len());
        }
        seen
    }

    pub fn expect(&mut self, token: &str) -> Result<(), SyntaxError> {
        if self.eat(token) { Ok(()) } else { Err(self.error(&format!("`{token}`"))) }
    }

    /// The run of `allowed` characters that comes next. A comment ends it.
    pub fn peek(&self, allowed: fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let end = rest.char_indices().find(|&(at, c)| !allowed(c) || rest[at..].starts_with("/*"));
        &rest[..end.map_or(rest.len(), |(at, _)| at)]
    }

    /// Takes the next word if it is one of `keywords`.
    pub fn keyword(&mut self, keywords: &[&str]) -> Option<&'a str> {
        let word = Some(self.peek(in_symbol)).filter(|word| keywords.contains(word))?;
        self.advance(word.len());
        Some(word)
    }

    /// Takes one of `keywords` together with the opening parenthesis that must follow it.
    pub fn call(&mut self, keywords: &[&str]) -> Option<&'a str> {
        let mut ahead = *self;
        let word = ahead.keyword(keywords).filter(|_| ahead.eat("("))?;
        *self = ahead;
        Some(word)
    }

    /// Takes a name: a run of `allowed` characters, or anything in double quotes.
    pub fn name(&mut self, allowed: fn(char) -> bool, what: &str) -> Result<&'a str, SyntaxError> {
        let taken = self.try_name(allowed);
        taken.ok_or_else(|| self.error(what))
    }

    /// As [`Cursor::name`], for looking ahead: an error would cost a count of the lines so far.
    pub fn try_name(&mut self, allowed: fn(char) -> bool) -> Option<&'a str> {
        if let Some(opened) = self.rest().strip_prefix('"') {
            let (name, _) = opened.split_once('"')?;
            self.advance(name.len() + 2);
            return Some(name);
        }
        let name = Some(self.peek(allowed)).filter(|name| !name.is_empty())?;
        self.advance(name.len());
        Some(name)
    }

    /// Skips to just after the `close` that matches an `open` already taken.
    pub fn skip_group(&mut self, open: &str, close: &str) -> Result<(), SyntaxError> {
        let mut depth = 1usize;
        while depth > 0 {
            if self.eat(open) {
                depth += 1;
            } else if self.eat(close) {
                depth -= 1;
            } else if self.try_name(in_pattern).is_none() {
                let next = self.rest().chars().next().filter(|c| !matches!(c, '"' | '/'));
                self.advance(next.ok_or_else(|| self.error(&format!("`{close}`")))?.len_utf8());
            }
        }
        Ok(())
    }

    pub fn descend(&mut self) -> Result<(), SyntaxError> {
        self.depth += 1;
        if self.depth > DEEPEST { Err(self.error(&format!("at most {DEEPEST} levels of nesting"))) } else { Ok(()) }
    }

    pub fn ascend(&mut self) {
        self.depth -= 1;
    }

    pub fn error(&self, expected: &str) -> SyntaxError {
        let before = &self.text[..self.at];
        let found = match self.rest().split_whitespace().next() {
            None => "the end of the file".into(),
            Some(token) if token.starts_with("/*") => "a comment that is never closed".into(),
            Some(token) => format!("`{}`", token.chars().take(24).collect::<String>()),
        };
        SyntaxError {
            line: before.matches('\n').count() + 1,
            column: before.chars().rev().take_while(|c| *c != '\n').count() + 1,
            expected: expected.into(),
            found,
        }
    }
}
