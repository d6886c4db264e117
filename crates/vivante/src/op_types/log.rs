//! Reads the error that ovxlib logs when no row matches.
//!
//! ```text
//! E [op_check_add:393]Inputs/Outputs data type not support: ASYM UINT8,  FLOAT32, ASYM UINT8
//! E [setup_node:481]Check node[80] ADD fail
//! ```

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::{Cell, TypeTable, TypeTables, Verdict};

/// The message's first word, and the rest of it. A web page turns spaces into others, so only the word is searched for.
const FIRST_WORD: &str = "Inputs/Outputs";
const REST: &str = " data type not support";

/// One refused node, as logged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rejection {
    /// The line, counted from 1.
    pub line: usize,
    /// The node's number in the graph, if the log has it.
    pub node: Option<u32>,
    /// The operator, if the log names it or the function that refused it.
    pub operator: Option<String>,
    /// The types of the tensors that are present, inputs first; or the text that is not a type.
    pub types: Result<Vec<Cell>, String>,
}

/// Every refused node in a log.
pub fn rejections(log: &str) -> Vec<Rejection> {
    let mut found = Vec::<Rejection>::new();
    // Whether the last rejection still waits for the line that names its node.
    let mut waiting = false;
    for (index, line) in log.lines().flat_map(|line| line.trim_end().split('\r')).enumerate() {
        let line = line.split_whitespace().collect::<Vec<_>>().join(" ");
        if let Some((origin, types)) = line.split_once(REST)
            && origin.ends_with(FIRST_WORD)
            // Source code and libraries hold the message too, with a placeholder for the types.
            && types.trim_start_matches([':', ' ']).starts_with(|c: char| c.is_ascii_alphabetic())
        {
            found.push(Rejection {
                line: index + 1,
                node: None,
                operator: origin_operator(origin),
                types: cells(types),
            });
            waiting = true;
        }
        if let Some((node, operator)) = failed_node(&line)
            && let Some(last) = found.last_mut().filter(|_| waiting)
        {
            (last.node, last.operator) = (Some(node), Some(operator.to_owned()));
            waiting = false;
        }
    }
    found
}

impl Rejection {
    /// Whether `bytes` hold the first word of such an error, in UTF-8 or UTF-16.
    pub fn is_likely(bytes: &[u8]) -> bool {
        static FINDERS: LazyLock<[Finder; 2]> = LazyLock::new(|| {
            let wide: Vec<_> = FIRST_WORD.bytes().flat_map(|byte| [0, byte]).collect();
            [Finder::new(FIRST_WORD), Finder::new(&wide).into_owned()]
        });
        FINDERS.iter().any(|finder| finder.find(bytes).is_some())
    }
}

impl TypeTables {
    /// Judges the logged `types` of a node of `operator`.
    ///
    /// The log does not say where the inputs end, so the outputs are counted from the operator's table. A line with
    /// fewer types than any row has comes from another release, and gives [`Verdict::Unknown`].
    pub fn judge_logged(&self, operator: &str, types: &[Cell], stream_processor: bool) -> Verdict {
        let Some((_, check)) = self.operator(operator) else { return Verdict::Unknown };
        let present = |row: &[Cell]| row.iter().filter(|cell| **cell != Cell::ABSENT).count();
        if self.tables_of(&check).flat_map(TypeTable::rows).map(present).min() > Some(types.len()) {
            return Verdict::Unknown;
        }
        let outputs = self.tables_of(&check).map(TypeTable::outputs).max().unwrap_or(0);
        let (inputs, outputs) = types.split_at(types.len().saturating_sub(outputs));
        self.judge(operator, inputs, outputs, stream_processor)
    }
}

fn cells(list: &str) -> Result<Vec<Cell>, String> {
    // Pasted logs lose line breaks and gain quotes, colour codes and Markdown.
    let list = list.trim_start_matches([':', ' ']);
    let list = list.split(" E [").next().unwrap_or(list);
    let end = list.find(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, ' ' | ',' | '_')).unwrap_or(list.len());
    let list = list[..end].trim_end_matches([',', ' ']);
    list.split(',').map(|text| Cell::from_log(text).ok_or_else(|| text.trim().to_owned())).collect()
}

/// The node and operator of `Check node[80] ADD fail`.
fn failed_node(line: &str) -> Option<(u32, &str)> {
    let (node, rest) = line.split_once("Check node[")?.1.split_once(']')?;
    Some((node.parse().ok()?, rest.split_once(" fail")?.0.trim()))
}

/// The operator that `[op_check_add:393]` or `[src/ops/vsi_nn_op_conv2d.c:op_check:180]` points at.
fn origin_operator(origin: &str) -> Option<String> {
    let word_after = |prefix: &str| origin.split_once(prefix)?.1.split([':', '.', ']', ' ']).next();
    let name = match word_after("op_check_").or_else(|| word_after("vsi_nn_op_"))? {
        "sub" => "subtract",
        "mul" => "multiply",
        "div" => "divide",
        name => name,
    };
    Some(name.to_ascii_uppercase())
}

#[cfg(test)]
mod tests {
    use super::{super::table::tests::cells, *};

    #[test]
    fn the_node_line_names_the_operator_better_than_the_function() {
        let log = "start\r\nE [op_check_add:461]Inputs/Outputs data type not support: ASYM UINT8, SYMM PC INT8\r\n\
                   E [setup_node:481]Check node[3] MULTIPLY fail\r\nE [setup_node:481]Check node[4] POOL fail";
        let types = Ok(cells("u8:asym i8:sym-pc"));
        assert_eq!(rejections(log), [Rejection { line: 2, node: Some(3), operator: Some("MULTIPLY".into()), types }]);
    }

    #[test]
    fn a_lone_line_is_read_however_it_was_pasted() {
        for line in [
            "`E [op_check_div:1]Inputs/Outputs data type not support:  FLOAT32,  INT64`",
            "> E [/src/ops/vsi_nn_op_eltwise.c:op_check_div:1]Inputs/Outputs  data type not support: FLOAT32,INT64\x1b[0m",
            "E [op_check:1]Inputs/Outputs data type not support: FLOAT32, INT64 E [setup_node:2]Check node[0] DIVIDE fail",
        ] {
            let [found] = &rejections(line)[..] else { panic!("{line}") };
            assert_eq!((found.operator.as_deref(), &found.types), (Some("DIVIDE"), &Ok(cells("f32 i64"))), "{line}");
        }
    }

    #[test]
    fn a_type_that_is_cut_short_is_kept_for_the_message() {
        let found = rejections("E [op_check:1]Inputs/Outputs data type not support: ASYM UINT8, ASYM UI");
        assert_eq!((&found[0].operator, &found[0].types), (&None, &Err("ASYM UI".into())));
    }
}
