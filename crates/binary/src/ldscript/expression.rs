//! Expressions, evaluated as they are read. `None` is a value that only the linker can know.

use super::{
    Expression, SyntaxError,
    cursor::{in_name, in_symbol},
    parser::Parser,
};

type Value = Option<u64>;

/// The binary operators with C's precedence. Longer ones come before their prefixes.
const OPERATORS: [(&str, u8); 18] = [
    ("||", 1),
    ("&&", 2),
    ("==", 6),
    ("!=", 6),
    ("<<", 8),
    (">>", 8),
    ("<=", 7),
    (">=", 7),
    ("|", 3),
    ("^", 4),
    ("&", 5),
    ("<", 7),
    (">", 7),
    ("+", 9),
    ("-", 9),
    ("*", 10),
    ("/", 10),
    ("%", 10),
];

/// Functions whose arguments are expressions.
const OF_VALUES: &[&str] = &[
    "ABSOLUTE",
    "ALIGN",
    "ASSERT",
    "BLOCK",
    "DATA_SEGMENT_ALIGN",
    "DATA_SEGMENT_END",
    "DATA_SEGMENT_RELRO_END",
    "LOG2CEIL",
    "MAX",
    "MIN",
    "NEXT",
    "SEGMENT_START",
];

/// Functions whose argument names a section, a region, a symbol or a constant.
const OF_NAMES: &[&str] = &["ADDR", "ALIGNOF", "CONSTANT", "DEFINED", "LENGTH", "LOADADDR", "ORIGIN", "SIZEOF"];

impl<'a> Parser<'a> {
    pub(super) fn expression(&mut self) -> Result<Expression<'a>, SyntaxError> {
        let start = self.cursor;
        self.cursor.descend()?;
        let mut value = self.binary(0)?;
        if self.cursor.eat("?") {
            let then = self.expression()?.value;
            self.cursor.expect(":")?;
            let otherwise = self.expression()?.value;
            value = value.and_then(|condition| if condition != 0 { then } else { otherwise });
        }
        self.cursor.ascend();
        Ok(Expression { text: self.cursor.since(start), value })
    }

    /// An expression and the parenthesis that closes it.
    pub(super) fn argument(&mut self) -> Result<Expression<'a>, SyntaxError> {
        let expression = self.expression()?;
        self.cursor.expect(")")?;
        Ok(expression)
    }

    fn binary(&mut self, above: u8) -> Result<Value, SyntaxError> {
        let mut left = self.unary()?;
        // After a section's fill value, the slash of the next section's name is no division.
        while !self.cursor.sees("/DISCARD/")
            && let Some(&(operator, precedence)) = OPERATORS.iter().find(|(token, _)| self.cursor.sees(token))
            && precedence > above
        {
            self.cursor.advance(operator.len());
            left = apply(operator, left, self.binary(precedence)?);
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Value, SyntaxError> {
        let Some(operator) = ["-", "+", "~", "!"].into_iter().find(|operator| self.cursor.eat(operator)) else {
            return self.operand();
        };
        self.cursor.descend()?;
        let value = self.unary()?;
        self.cursor.ascend();
        Ok(value.map(|value| match operator {
            "-" => value.wrapping_neg(),
            "~" => !value,
            "!" => u64::from(value == 0),
            _ => value,
        }))
    }

    fn operand(&mut self) -> Result<Value, SyntaxError> {
        if self.cursor.eat("(") {
            return Ok(self.argument()?.value);
        }
        if let Some(function) = self.cursor.call(OF_NAMES) {
            let name = self.cursor.name(in_name, "a name")?;
            self.cursor.expect(")")?;
            let region = self.regions.get(name);
            return Ok(match function {
                "ORIGIN" => region.and_then(|region| region.origin.value),
                "LENGTH" => region.and_then(|region| region.length.value),
                _ => None,
            });
        }
        if let Some(function) = self.cursor.call(OF_VALUES) {
            let mut arguments = vec![self.expression()?.value];
            while self.cursor.eat(",") {
                arguments.push(self.expression()?.value);
            }
            self.cursor.expect(")")?;
            return Ok(match (function, arguments.as_slice()) {
                ("ABSOLUTE", &[value]) => value,
                ("ALIGN", &[Some(value), Some(alignment)]) => value.checked_next_multiple_of(alignment),
                ("MAX", &[Some(a), Some(b)]) => Some(a.max(b)),
                ("MIN", &[Some(a), Some(b)]) => Some(a.min(b)),
                _ => None,
            });
        }
        let word = self.cursor.peek(in_symbol);
        if word.starts_with(|c: char| c.is_ascii_digit()) {
            let value = number(word).ok_or_else(|| self.cursor.error("a number of at most 64 bits"))?;
            self.cursor.advance(word.len());
            return Ok(Some(value));
        }
        let symbol = self.cursor.name(in_symbol, "an expression")?;
        Ok(self.symbols.get(symbol).copied().flatten())
    }
}

/// The result of a binary operator. As in ld, division and remainder are signed.
pub(super) fn apply(operator: &str, left: Value, right: Value) -> Value {
    let (a, b) = (left?, right?);
    Some(match operator {
        "||" => u64::from(a != 0 || b != 0),
        "&&" => u64::from(a != 0 && b != 0),
        "==" => u64::from(a == b),
        "!=" => u64::from(a != b),
        "<=" => u64::from(a <= b),
        ">=" => u64::from(a >= b),
        "<" => u64::from(a < b),
        ">" => u64::from(a > b),
        "<<" => a.checked_shl(b.try_into().ok()?)?,
        ">>" => a.checked_shr(b.try_into().ok()?)?,
        "|" => a | b,
        "^" => a ^ b,
        "&" => a & b,
        "+" => a.wrapping_add(b),
        "-" => a.wrapping_sub(b),
        "*" => a.wrapping_mul(b),
        "/" => a.cast_signed().checked_div(b.cast_signed())?.cast_unsigned(),
        "%" => a.cast_signed().checked_rem(b.cast_signed())?.cast_unsigned(),
        _ => return None,
    })
}

/// A number with ld's prefixes (`0x`, `0`), scales (`K`, `M`) or base suffixes (`h`, `o`, `b`, `d`).
fn number(word: &str) -> Option<u64> {
    let word = word.to_ascii_lowercase();
    let scaled = [('k', 1 << 10), ('m', 1 << 20)].into_iter().find_map(|(k, by)| Some((word.strip_suffix(k)?, by)));
    let (word, scale) = scaled.unwrap_or((&word, 1));
    let suffixed = [('h', 16), ('x', 16), ('o', 8), ('b', 2), ('d', 10)];
    let (digits, radix) = word
        .strip_prefix("0x")
        .map(|digits| (digits, 16))
        .or_else(|| suffixed.into_iter().find_map(|(suffix, radix)| Some((word.strip_suffix(suffix)?, radix))))
        .unwrap_or((word, if word.starts_with('0') { 8 } else { 10 }));
    u64::from_str_radix(digits, radix).ok()?.checked_mul(scale)
}
