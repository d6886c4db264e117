//! Reads type tables, and the operators that consult them, from ovxlib's C source (`src/ops/vsi_nn_op_*.c`).

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{
    Cell, Matching, Operator, TypeTable, TypeTables,
    c_tokens::{Lexed, Macro, Token, arguments, block},
    table::MOST_COLUMNS,
};

const BEGIN: &str = "BEGIN_IO_TYPE_DECL";
const REGISTER: &str = "DEF_OP_REG";
/// The place of the check function among the arguments of `DEF_OP_REG`.
const CHECK_ARGUMENT: usize = 4;
/// Real checks reach at most four functions or operators. The limit keeps made-up input linear.
const MOST_REACHED: usize = 32;

/// A table that cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct SourceError {
    /// Where, counted from 1.
    pub line: usize,
    /// What is wrong.
    pub problem: String,
}

/// The tables and operators of one source file.
#[derive(Clone, Debug, Default)]
pub struct SourceFile {
    /// Its tables.
    pub tables: Vec<TypeTable>,
    checks: BTreeMap<String, CheckCode>,
}

/// What a check function mentions.
#[derive(Clone, Debug, Default)]
struct CheckCode {
    own: Operator,
    /// The operators whose check it calls.
    defers_to: BTreeSet<String>,
}

impl SourceFile {
    /// Whether `bytes` look like a file that declares a table or defines an operator.
    pub fn is_likely(bytes: &[u8]) -> bool {
        let mentions = |text: &str| memchr::memmem::find(bytes, text.as_bytes()).is_some();
        mentions(BEGIN) || mentions(REGISTER)
    }

    /// Reads one file.
    pub fn parse(text: &str) -> Result<Self, SourceError> {
        let lexed = Lexed::new(text);
        let mut tables = Vec::new();
        let mut rest = &lexed.tokens[..];
        while let Some(start) = rest.iter().position(|token| *token == BEGIN) {
            let (table, after) = read_table(&rest[start..], &lexed.macros).map_err(|(token, problem)| SourceError {
                line: text[..offset(text, token)].matches('\n').count() + 1,
                problem,
            })?;
            tables.push(table);
            rest = after;
        }
        let functions = boolean_functions(&lexed.tokens);
        let checks = registrations(&lexed).map(|(name, check)| (name, check_code(&check, &functions))).collect();
        Ok(Self { tables, checks })
    }

    /// The names of the operators that the file defines.
    pub fn operators(&self) -> impl Iterator<Item = &str> {
        self.checks.keys().map(String::as_str)
    }
}

impl TypeTables {
    /// Joins source files. An operator that defers to one outside them gets a table of that name, which is missing.
    pub fn from_sources(label: String, matching: Matching, files: impl IntoIterator<Item = SourceFile>) -> Self {
        let (mut tables, mut checks) = (Vec::new(), BTreeMap::new());
        for file in files {
            tables.extend(file.tables);
            checks.extend(file.checks);
        }
        tables.sort();
        let resolve = |name: &str| {
            let mut operator = Operator::default();
            for name in reach(name, |name| checks.get(name).into_iter().flat_map(|code| &code.defers_to).map(|n| &**n))
            {
                match checks.get(name) {
                    Some(CheckCode { own, .. }) => {
                        operator.tables.extend(own.tables.iter().take(MOST_REACHED).cloned());
                        operator.skipped_with_stream_processor |= own.skipped_with_stream_processor;
                    }
                    None => drop(operator.tables.insert(name.to_owned())),
                }
            }
            operator
        };
        let operators = checks.keys().map(|name| (name.clone(), resolve(name))).collect();
        Self { label, matching, tables, operators }
    }
}

fn offset(text: &str, token: Token) -> usize {
    token.as_ptr().addr() - text.as_ptr().addr()
}

/// `start` and everything that can be reached from it.
fn reach<'a, I: Iterator<Item = &'a str>>(start: &'a str, next: impl Fn(&'a str) -> I) -> Vec<&'a str> {
    let mut reached = vec![start];
    let mut index = 0;
    while let Some(&name) = reached.get(index) {
        for name in next(name).take(MOST_REACHED) {
            if reached.len() < MOST_REACHED && !reached.contains(&name) {
                reached.push(name);
            }
        }
        index += 1;
    }
    reached
}

type Macros<'a> = HashMap<Token<'a>, Macro<'a>>;

/// Reads the table that `tokens` starts with. Also returns the tokens after its last row.
fn read_table<'t, 'a>(
    tokens: &'t [Token<'a>],
    macros: &Macros<'a>,
) -> Result<(TypeTable, &'t [Token<'a>]), (Token<'a>, String)> {
    let begin = tokens[0];
    let malformed = || (begin, format!("{BEGIN} needs a name and two counts that add up to 1 to {MOST_COLUMNS}"));
    let (head, mut rest) = arguments(&tokens[1..]).ok_or_else(malformed)?;
    let [[name], inputs, outputs] = head[..] else { return Err(malformed()) };
    let (inputs, outputs) = count(inputs, macros).zip(count(outputs, macros)).ok_or_else(malformed)?;
    let mut cells = Vec::new();
    loop {
        match rest {
            ["END_IO_TYPE_DECL", ..] => break,
            [row @ "IO_TYPE", after @ ..] => {
                let (columns, after) = arguments(after).ok_or((*row, format!("a row of {name} is not closed")))?;
                // As in C, missing cells are zero and surplus ones are dropped.
                for column in 0..inputs + outputs {
                    cells.push(read_cell(columns.get(column).copied().unwrap_or_default())?);
                }
                rest = after;
            }
            [other, ..] => return Err((other, format!("expected a row of {name}, found `{other}`"))),
            [] => return Err((begin, format!("the file ends inside table {name}"))),
        }
    }
    let table = TypeTable::new(*name, inputs, outputs, cells).ok_or((begin, format!("table {name} is empty")))?;
    Ok((table, rest))
}

/// A column count: a number, or a macro for one.
fn count(tokens: &[Token], macros: &Macros) -> Option<usize> {
    let [word] = tokens else { return None };
    let number = match macros.get(word).map(|definition| &definition.body[..]) {
        Some([number] | ["(", number, ")"]) => number,
        _ => word,
    };
    number.parse().ok().filter(|count| *count <= MOST_COLUMNS)
}

fn read_cell<'a>(tokens: &[Token<'a>]) -> Result<Cell, (Token<'a>, String)> {
    tokens.iter().filter(|token| !matches!(**token, "|" | "(" | ")")).try_fold(Cell::ABSENT, |cell, token| {
        let bits = Cell::source_bits(token).ok_or_else(|| (*token, format!("`{token}` is not a known type")))?;
        Ok(Cell(cell.0 | bits))
    })
}

/// What a function that returns `vsi_bool` mentions.
#[derive(Default)]
struct Function<'a> {
    code: CheckCode,
    calls: BTreeSet<Token<'a>>,
}

fn boolean_functions<'a>(mut tokens: &[Token<'a>]) -> HashMap<Token<'a>, Function<'a>> {
    let mut functions = HashMap::new();
    while let [first, rest @ ..] = tokens {
        tokens = rest;
        if let ("vsi_bool", [name, rest @ ..]) = (*first, rest)
            && let Some((_, rest @ ["{", ..])) = arguments(rest)
        {
            let (body, after) = block(rest);
            functions.insert(*name, read_function(body));
            tokens = after;
        }
    }
    let names: BTreeSet<_> = functions.keys().copied().collect();
    functions.values_mut().for_each(|function| function.calls.retain(|name| names.contains(name)));
    functions
}

fn read_function<'a>(body: &[Token<'a>]) -> Function<'a> {
    let Function { mut code, mut calls } = Function::default();
    for call in body.windows(3) {
        match *call {
            ["VALIDATE_OP_IO_TYPES", "(", table] => drop(code.own.tables.insert(table.to_owned())),
            ["vsi_nn_OpCheck", "(", operator] => {
                code.defers_to.extend(operator.strip_prefix("VSI_NN_OP_").map(str::to_owned));
            }
            ["vsi_nn_is_stream_process_supported_types", ..] => code.own.skipped_with_stream_processor = true,
            [name, "(", _] => drop(calls.insert(name)),
            _ => {}
        }
    }
    Function { code, calls }
}

/// Everything that the function `check` mentions, itself or through the functions that it calls.
fn check_code(check: &str, functions: &HashMap<Token, Function>) -> CheckCode {
    let mut all = CheckCode::default();
    let reached = reach(check, |name| functions.get(name).into_iter().flat_map(|function| &function.calls).copied());
    for Function { code, .. } in reached.into_iter().filter_map(|name| functions.get(name)) {
        all.own.tables.extend(code.own.tables.iter().take(MOST_REACHED).cloned());
        all.own.skipped_with_stream_processor |= code.own.skipped_with_stream_processor;
        all.defers_to.extend(code.defers_to.iter().take(MOST_REACHED).cloned());
    }
    all
}

/// Each operator's name with that of its check function, from `DEF_OP_REG` and the macros that wrap it.
fn registrations<'a>(lexed: &'a Lexed) -> impl Iterator<Item = (String, String)> + 'a {
    let registered = |tokens: &'a [Token<'a>]| {
        let (arguments, _) = arguments(tokens)?;
        Some((arguments[0], *arguments.get(CHECK_ARGUMENT)?))
    };
    let wrapper = move |(name, definition): (&Token<'a>, &'a Macro<'a>)| {
        let start = definition.body.iter().position(|token| *token == REGISTER)?;
        Some((*name, (&definition.parameters, registered(&definition.body[start + 1..])?)))
    };
    let wrappers: HashMap<_, _> = lexed.macros.iter().filter_map(wrapper).collect();
    lexed.tokens.iter().enumerate().filter_map(move |(index, token)| {
        let rest = &lexed.tokens[index + 1..];
        if *token == REGISTER {
            return registered(rest).map(|(name, check)| (name.concat(), check.concat()));
        }
        let (parameters, (name, check)) = wrappers.get(token)?;
        let (values, _) = arguments(rest)?;
        let value = |token: &Token| {
            let argument = parameters.iter().position(|name| name == token).and_then(|index| values.get(index));
            argument.map_or_else(|| token.to_string(), |tokens| tokens.concat())
        };
        let paste = |tokens: &[Token]| tokens.iter().filter(|token| **token != "#").take(4).map(value).collect();
        Some((paste(name), paste(check)))
    })
}

#[cfg(test)]
mod tests {
    use super::{
        super::{Verdict, table::tests::cells},
        *,
    };

    const SOURCE: &str = "
        #define _INPUT_NUM (2)
        static vsi_bool listed(node_t *self) {
            BEGIN_IO_TYPE_DECL(SUM, _INPUT_NUM, 1)
                /* IO_TYPE(INPUT, WEIGHT, OUTPUT) */
                IO_TYPE(D_U8|Q_ASYM, D_I8 | Q_SYM_PC, D_F16)
                IO_TYPE(D_BF16, F32)
            END_IO_TYPE_DECL(SUM)
            return VALIDATE_OP_IO_TYPES(SUM, self);
        }
        static vsi_bool op_check_sum(node_t *self) {
            return vsi_nn_is_stream_process_supported_types(self) || listed(self);
        }
        static vsi_bool op_check_product(node_t *self) { return vsi_nn_OpCheck(VSI_NN_OP_SUM, self); }
        static vsi_bool op_check_far(node_t *self) { return vsi_nn_OpCheck(VSI_NN_OP_ELSEWHERE, self); }
        #define DEFINE(name, kernel) DEF_OP_REG(name, NULL, compute, NULL, op_check_##kernel, setup)
        DEFINE(SUM, sum);
        DEFINE(PRODUCT, product);
        DEFINE(FAR, far);
        DEF_OP_REG(FREE, NULL, compute, NULL, NULL, setup);
    ";

    #[test]
    fn tables_and_the_operators_that_reach_them_are_read() {
        let tables = TypeTables::from_sources("test".into(), Matching::Lenient, SourceFile::parse(SOURCE));
        assert_eq!(tables.tables, [TypeTable::new("SUM", 2, 1, cells("u8:asym i8:sym-pc f16  bf16 u64 -")).unwrap()]);
        let shared = Operator { tables: ["SUM".to_owned()].into(), skipped_with_stream_processor: true };
        assert_eq!((&tables.operators["SUM"], &tables.operators["PRODUCT"]), (&shared, &shared));
        assert_eq!(tables.judge("FREE", &[], &[], false), Verdict::Unchecked);
        assert_eq!(tables.judge("FAR", &[], &[], false), Verdict::Unknown);
    }

    #[test]
    fn an_unknown_type_is_reported_with_its_line() {
        let error = SourceFile::parse(&SOURCE.replace("D_BF16", "D_F128")).unwrap_err();
        assert_eq!(error.to_string(), "line 7: `D_F128` is not a known type");
    }

    #[test]
    fn no_cut_or_gap_panics() {
        for end in 0..SOURCE.len() {
            let gapped = [&SOURCE[..end], &SOURCE[end + 1..]].concat();
            for text in [&SOURCE[..end], &SOURCE[end..], &gapped] {
                let tables = TypeTables::from_sources(String::new(), Matching::Exact, SourceFile::parse(text));
                assert!(tables.tables.len() <= 1);
            }
        }
    }
}
