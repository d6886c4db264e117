//! Splits C-like text into words, strings and punctuation, for headers and config files.

/// Longer tokens are cut in messages.
const LONGEST_SHOWN: usize = 40;

/// One word, string or punctuation character.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Token<'a> {
    pub text: &'a str,
    /// Its line, from 1.
    pub line: usize,
    /// The text of the `/* */` comment just before it, if any.
    pub comment: &'a str,
}

impl Token<'_> {
    /// Whether it is a name or a number.
    pub fn is_word(&self) -> bool {
        self.text.starts_with(is_word_character)
    }

    /// The token as a message shows it.
    pub fn shown(&self) -> String {
        shown(self.text)
    }
}

/// The start of `text`, for a message.
pub(crate) fn shown(text: &str) -> String {
    match text.char_indices().nth(LONGEST_SHOWN) {
        Some((cut, _)) => format!("{}...", &text[..cut]),
        None => text.into(),
    }
}

/// The tokens of a text. Comments are skipped, and so is whatever follows a `#` on its line.
#[derive(Clone)]
pub(crate) struct Tokens<'a> {
    rest: &'a str,
    line: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text, line: 1 }
    }

    fn take_bytes(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.line += taken.bytes().filter(|byte| *byte == b'\n').count();
        self.rest = rest;
        taken
    }

    fn length_until(&self, stop: impl Fn(char) -> bool) -> usize {
        self.rest.find(stop).unwrap_or(self.rest.len())
    }

    /// The length up to and including `closing`, which is looked for after the opening of the same length.
    fn length_through(&self, closing: &str) -> usize {
        self.rest[closing.len()..].find(closing).map_or(self.rest.len(), |inside| inside + 2 * closing.len())
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        let mut comment = "";
        loop {
            self.take_bytes(self.length_until(|c| !c.is_whitespace()));
            if self.rest.starts_with("/*") {
                comment = self.take_bytes(self.length_through("*/")).trim_matches(['/', '*', ' ']);
            } else if self.rest.starts_with("//") || self.rest.starts_with('#') {
                self.take_bytes(self.length_until(|c| c == '\n' || c == '\r'));
            } else {
                break;
            }
        }
        let length = match self.rest.chars().next()? {
            '"' => self.length_through("\""),
            first if is_word_character(first) => self.length_until(|c| !is_word_character(c)),
            first => first.len_utf8(),
        };
        let line = self.line;
        Some(Token { text: self.take_bytes(length), line, comment })
    }
}

fn is_word_character(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}
