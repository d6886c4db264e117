//! Just enough of C's lexical rules to read ovxlib's macros: words, punctuation and `#define`s.

use std::collections::HashMap;

/// A word or one punctuation character, as a slice of the source.
pub(super) type Token<'a> = &'a str;

/// A `#define`.
pub(super) struct Macro<'a> {
    pub parameters: Vec<Token<'a>>,
    pub body: Vec<Token<'a>>,
}

/// A file without its comments, literals and directives.
///
/// Of each conditional the first branch is kept, or the second after `#if 0`, so that braces stay balanced.
#[derive(Default)]
pub(super) struct Lexed<'a> {
    pub tokens: Vec<Token<'a>>,
    pub macros: HashMap<Token<'a>, Macro<'a>>,
}

impl<'a> Lexed<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut lexed = Self::default();
        let mut scanner = Scanner { rest: text };
        // For each open conditional, whether its current branch is left out.
        let mut left_out = Vec::new();
        let mut skipping = 0_usize;
        while !scanner.rest.is_empty() {
            let line = scanner.line();
            match line[..] {
                ["#", "if", "0"] => {
                    left_out.push(true);
                    skipping += 1;
                }
                ["#", "if" | "ifdef" | "ifndef", ..] => left_out.push(false),
                ["#", "else" | "elif", ..] => {
                    if let Some(branch) = left_out.last_mut() {
                        skipping = if *branch { skipping - 1 } else { skipping + 1 };
                        *branch = !*branch;
                    }
                }
                ["#", "endif", ..] => skipping -= usize::from(left_out.pop() == Some(true)),
                _ if skipping > 0 => {}
                ["#", "define", name, ..] => drop(lexed.macros.insert(name, Macro::new(name, &line[3..]))),
                ["#", ..] => {}
                _ => lexed.tokens.extend(line),
            }
        }
        lexed
    }
}

impl<'a> Macro<'a> {
    fn new(name: Token<'a>, rest: &[Token<'a>]) -> Self {
        // Only a parenthesis that touches the name opens a parameter list.
        let touches = rest.first().is_some_and(|open| open.as_ptr() == name.as_bytes().as_ptr_range().end);
        match arguments(rest).filter(|_| touches) {
            Some((parameters, body)) => Self { parameters: parameters.concat(), body: body.to_vec() },
            None => Self { parameters: Vec::new(), body: rest.to_vec() },
        }
    }
}

/// Splits the parenthesised list that `tokens` starts with at its commas, and returns what follows it too.
pub(super) fn arguments<'t, 'a>(tokens: &'t [Token<'a>]) -> Option<(Vec<&'t [Token<'a>]>, &'t [Token<'a>])> {
    /// Keeps the search for a closing parenthesis from making damaged input quadratic.
    const LONGEST_LIST: usize = 512;
    if tokens.first() != Some(&"(") {
        return None;
    }
    let (mut list, mut start, mut depth) = (Vec::new(), 1, 0);
    for (index, token) in tokens.iter().enumerate().take(LONGEST_LIST) {
        match *token {
            "(" => depth += 1,
            ")" | "," if depth == 1 => {
                list.push(&tokens[start..index]);
                start = index + 1;
                if *token == ")" {
                    return Some((list, &tokens[start..]));
                }
            }
            ")" => depth -= 1,
            _ => {}
        }
    }
    None
}

/// Splits `tokens` after the block that it starts with. A block that is never closed runs to the end.
pub(super) fn block<'t, 'a>(tokens: &'t [Token<'a>]) -> (&'t [Token<'a>], &'t [Token<'a>]) {
    let mut depth = 0_isize;
    let close = tokens.iter().position(|token| {
        depth += isize::from(*token == "{") - isize::from(*token == "}");
        depth == 0
    });
    tokens.split_at(close.map_or(tokens.len(), |close| close + 1))
}

struct Scanner<'a> {
    rest: &'a str,
}

impl<'a> Scanner<'a> {
    /// The tokens of the next logical line.
    fn line(&mut self) -> Vec<Token<'a>> {
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let mut tokens = Vec::new();
        while let Some(first) = self.rest.chars().next() {
            let rest = self.rest;
            let length = match first {
                '/' if rest.starts_with("/*") => rest[2..].find("*/").map_or(rest.len(), |end| end + 4),
                '/' if rest.starts_with("//") => rest.find(['\n', '\r']).unwrap_or(rest.len()),
                '\\' => {
                    let after = rest[1..].trim_start_matches([' ', '\t']);
                    let after = after.strip_prefix('\r').unwrap_or(after);
                    rest.len() - after.strip_prefix('\n').unwrap_or(after).len()
                }
                '"' | '\'' => literal_length(rest, first),
                _ if is_word(first) => rest.find(|c| !is_word(c)).unwrap_or(rest.len()),
                _ => first.len_utf8(),
            };
            let (token, after) = rest.split_at(length);
            self.rest = after;
            match first {
                '\n' | '\r' => break,
                '\\' | '"' | '\'' => {}
                '/' if length > 1 => {}
                _ if first.is_whitespace() => {}
                _ => tokens.push(token),
            }
        }
        tokens
    }
}

/// The length of the literal that `text` starts with. One that is not closed ends with its line.
fn literal_length(text: &str, quote: char) -> usize {
    let mut characters = text.char_indices().skip(1);
    while let Some((index, character)) = characters.next() {
        match character {
            '\\' => drop(characters.next()),
            '\n' => return index,
            _ if character == quote => return index + 1,
            _ => {}
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_literals_and_dead_branches_are_left_out() {
        let text = "a /* b\n */ \"c\\\"\" // d\n#if 0\ne\n#else\nf\n#endif\n#ifdef X\ng\n#else\nh\n#endif\n'}' i";
        assert_eq!(Lexed::new(text).tokens, ["a", "f", "g", "i"]);
    }

    #[test]
    fn a_macro_has_parameters_only_if_they_touch_its_name() {
        let lexed = Lexed::new("#define A (2)\r\n#define B(x, y) x \\\r\n + y\r\n");
        assert_eq!(lexed.macros["A"].body, ["(", "2", ")"]);
        assert_eq!((&lexed.macros["B"].parameters, &lexed.macros["B"].body), (&vec!["x", "y"], &vec!["x", "+", "y"]));
    }
}
