//! The lines of a replay script.

use std::collections::HashMap;

use npuscope_ledger::text::{nearest, printable};

use crate::q7::{
    Slot,
    model::{Audience, Heap, ProgrammableWindow, ProgrammableWindows, Settings, Stack},
    parse_number,
};

const VERBS: [&str; 10] =
    ["core", "translate", "load", "store", "allocate", "free", "stack", "barrier", "window", "set"];

/// A line that cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct ScriptError {
    /// The line, from 1.
    pub line: usize,
    /// What is wrong with it.
    pub message: String,
}

/// A name or a number, plus an offset.
#[derive(Clone, Copy, Debug)]
pub(super) struct Operand {
    pub base: Base,
    pub offset: u64,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Base {
    Number(u64),
    Variable(usize),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Action {
    Core(Slot),
    Translate(Operand),
    Load(Operand, u64),
    Store(Operand, u64),
    Allocate { heap: Heap, size: u64, alignment: u64 },
    Free(Option<Heap>, Operand),
    Stack(u64),
    Push(u64),
    Pop(u64),
    Barrier,
    Window(usize, Option<ProgrammableWindow>),
    Copy(Operand),
    Set(Setting, u64),
}

/// A field of [`Settings`].
#[derive(Clone, Copy, Debug)]
pub(super) struct Setting {
    pub name: &'static str,
    pub field: fn(&mut Settings) -> &mut u64,
}

pub(super) const SETTINGS: [Setting; 5] = [
    Setting { name: "tpb", field: |settings| &mut settings.tpb },
    Setting { name: "scratch", field: |settings| &mut settings.scratch },
    Setting { name: "hbm_heap", field: |settings| &mut settings.hbm_heap },
    Setting { name: "libc_heap", field: |settings| &mut settings.libc_heap },
    Setting { name: "local_stack", field: |settings| &mut settings.local_stack },
];

#[derive(Clone, Copy, Debug)]
pub(super) struct Line<'a> {
    pub number: usize,
    pub text: &'a str,
    /// The variable that takes the result.
    pub result: Option<usize>,
    pub action: Action,
}

/// Yields the lines that hold a step, one at a time, so that a long script needs no more memory than its names do.
pub(super) fn lines(text: &str) -> impl Iterator<Item = Result<Line<'_>, ScriptError>> {
    let mut variables = HashMap::new();
    (1..).zip(text.lines().flat_map(|line| line.split('\r'))).filter_map(move |(number, line)| {
        let text = line.split('#').next().unwrap_or_default().trim();
        let read = |text| Words { rest: text, variables: &mut variables }.line(number);
        let line = Some(text).filter(|text| !text.is_empty()).map(read)?;
        Some(line.map_err(|message| ScriptError { line: number, message: printable(&message).into_owned() }))
    })
}

struct Words<'a, 'v> {
    rest: &'a str,
    variables: &'v mut HashMap<&'a str, usize>,
}

impl<'a> Words<'a, '_> {
    fn line(mut self, number: usize) -> Result<Line<'a>, String> {
        let text = self.rest;
        let first = self.word();
        let name = self.eat("=").then_some(first);
        if name.is_none() {
            self.rest = text;
        }
        let action = self.action(name.is_some())?;
        if !self.rest.is_empty() {
            return Err(self.expected("the end of the line"));
        }
        let result = name.map(|name| self.define(name, action)).transpose()?;
        Ok(Line { number, text, result, action })
    }

    fn define(&mut self, name: &'a str, action: Action) -> Result<usize, String> {
        use Action::{Allocate, Copy, Pop, Push, Stack, Translate};
        if !matches!(action, Translate(_) | Allocate { .. } | Stack(_) | Push(_) | Pop(_) | Copy(_)) {
            return Err("only `translate`, `allocate`, `stack` and an address give a value to name".into());
        }
        let is_word = name.chars().all(|c| c.is_alphanumeric() || c == '_');
        if !is_word || !name.starts_with(|c: char| !c.is_numeric()) || verb(name).is_some() {
            return Err(format!("`{name}` cannot be a name: use letters, digits and `_`, and no command"));
        }
        let next = self.variables.len();
        Ok(*self.variables.entry(name).or_insert(next))
    }

    fn action(&mut self, is_named: bool) -> Result<Action, String> {
        let Some(verb) = verb(self.peek()) else {
            if is_named {
                return self.operand().map(Action::Copy);
            }
            let near = nearest(self.peek(), VERBS, 1).pop().map(|verb| format!("; did you mean `{verb}`?"));
            return Err(
                self.expected("a command") + &near.unwrap_or_else(|| format!("; there are {}", VERBS.join(", ")))
            );
        };
        self.word();
        Ok(match verb {
            "core" => Action::Core(self.word().parse()?),
            "translate" => Action::Translate(self.operand()?),
            "load" => Action::Load(self.operand()?, self.access_size()?),
            "store" => Action::Store(self.operand()?, self.access_size()?),
            "allocate" => Action::Allocate {
                heap: self.heap().ok_or_else(|| self.expected("`hbm`, `dataram` or `libc`"))?,
                size: self.number("a size")?,
                alignment: self.number_or(0, "an alignment")?,
            },
            "free" => {
                let names_heap = !self.variables.contains_key(self.peek());
                Action::Free(names_heap.then(|| self.heap()).flatten(), self.operand()?)
            }
            "stack" if self.eat("push") => Action::Push(self.number("a size")?),
            "stack" if self.eat("pop") => Action::Pop(self.number("a size")?),
            "stack" => Action::Stack(self.number_or(Stack::DEFAULT_SIZE, "a size, `push` or `pop`")?),
            "window" => self.window()?,
            "set" => {
                let setting = SETTINGS.into_iter().find(|setting| self.eat(setting.name));
                let setting = setting.ok_or_else(|| self.expected(&SETTINGS.map(|it| it.name).join(", ")))?;
                self.eat("=");
                Action::Set(setting, self.number("a number")?)
            }
            _ => Action::Barrier,
        })
    }

    fn window(&mut self) -> Result<Action, String> {
        let index = usize::try_from(self.number("the window's number")?).unwrap_or(usize::MAX);
        if index >= ProgrammableWindows::COUNT {
            return Err(format!("the windows are 0 to {}", ProgrammableWindows::COUNT - 1));
        }
        if self.eat("off") {
            return Ok(Action::Window(index, None));
        }
        let (local, size) = (self.number("a local address or `off`")?, self.number("a size")?);
        let target = self.number("a SoC address")?;
        let audience = match () {
            () if self.eat("core") => Audience::Core(self.word().parse::<Slot>()?.core()),
            () if self.eat("q7") => Audience::Q7,
            () if self.eat("sequencer") => Audience::Sequencer,
            () => Audience::All,
        };
        Ok(Action::Window(index, Some(ProgrammableWindow::new(local, size, target, audience)?)))
    }

    fn heap(&mut self) -> Option<Heap> {
        Heap::ALL.into_iter().find(|heap| self.eat(heap.name()))
    }

    fn operand(&mut self) -> Result<Operand, String> {
        let word = self.peek();
        let base =
            parse_number(word).map(Base::Number).or_else(|| self.variables.get(word).copied().map(Base::Variable));
        let base = base.ok_or_else(|| self.expected("an address, or a name that an earlier line has set"))?;
        self.word();
        let mut offset = 0u64;
        loop {
            if self.eat("+") {
                offset = offset.wrapping_add(self.number("an offset")?);
            } else if self.eat("-") {
                offset = offset.wrapping_sub(self.number("an offset")?);
            } else {
                return Ok(Operand { base, offset });
            }
        }
    }

    fn access_size(&mut self) -> Result<u64, String> {
        Some(self.number_or(4, "a size")?).filter(|size| *size > 0).ok_or_else(|| "a size is at least 1".into())
    }

    fn number(&mut self, what: &str) -> Result<u64, String> {
        let number = parse_number(self.peek()).ok_or_else(|| self.expected(what))?;
        self.word();
        Ok(number)
    }

    fn number_or(&mut self, default: u64, what: &str) -> Result<u64, String> {
        if self.rest.is_empty() { Ok(default) } else { self.number(what) }
    }

    /// The next word. `=`, `+` and `-` are words of their own, with or without space around them.
    fn peek(&self) -> &'a str {
        let end = self.rest.find(|c: char| c.is_whitespace() || matches!(c, '=' | '+' | '-'));
        &self.rest[..end.map_or(self.rest.len(), |end| end.max(1))]
    }

    fn word(&mut self) -> &'a str {
        let word = self.peek();
        self.rest = self.rest[word.len()..].trim_start();
        word
    }

    fn eat(&mut self, word: &str) -> bool {
        let seen = self.rest.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
            && self.peek().len() == word.len();
        if seen {
            self.word();
        }
        seen
    }

    fn expected(&self, what: &str) -> String {
        match self.peek() {
            "" => format!("expected {what}, found the end of the line"),
            word => format!("expected {what}, found `{}`", word.chars().take(40).collect::<String>()),
        }
    }
}

fn verb(word: &str) -> Option<&'static str> {
    VERBS.into_iter().find(|verb| verb.eq_ignore_ascii_case(word))
}
