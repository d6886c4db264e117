//! The rules that say which engine the driver gives a node.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use serde::Deserialize;
use serde::de::IntoDeserializer;
use serde::de::value::Error;

use super::Placement;
use super::traits::Trait;

/// The built-in engine rules.
pub const DATA: &str = include_str!("../../data/engines.toml");

/// Every chip with an NN engine has this feature, so a chip without it is not known at all.
const ANY_NN_ENGINE: &str = "NNCoreCount";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Rules {
    pub source: String,
    pub abilities: BTreeMap<String, Vec<String>>,
    pub groups: BTreeMap<String, Vec<String>>,
    #[serde(rename = "rule")]
    pub rules: Vec<Rule>,
}

/// The data file explains the fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Rule {
    #[serde(default)]
    pub ops: Vec<String>,
    #[serde(default)]
    pub types: Vec<String>,
    #[serde(default)]
    pub when: Vec<Condition>,
    pub placement: Placement,
    pub reason: String,
    pub fix: Option<String>,
}

#[derive(Deserialize)]
#[serde(from = "String")]
pub(super) struct Condition {
    pub subject: Subject,
    wanted: bool,
}

pub(super) enum Subject {
    Node(Trait),
    Chip(String),
}

impl From<String> for Condition {
    fn from(text: String) -> Self {
        let name = text.trim_start_matches('!');
        let node = Trait::deserialize(IntoDeserializer::<Error>::into_deserializer(name));
        Self { subject: node.map_or_else(|_| Subject::Chip(name.to_owned()), Subject::Node), wanted: name == text }
    }
}

pub(super) static RULES: LazyLock<Rules> = LazyLock::new(|| toml::from_str(DATA).expect("a test reads this file"));

/// What a chip's engines can do.
#[derive(Clone, Debug)]
pub(super) struct Abilities {
    names: BTreeSet<&'static str>,
    /// The features that they follow from.
    pub features: Vec<&'static str>,
    /// Whether the chip has an NN engine; `None` if its features are not known.
    pub has_engine: Option<bool>,
}

impl Abilities {
    pub fn of(feature: &dyn Fn(&str) -> Option<u32>) -> Self {
        let has_engine = feature(ANY_NN_ENGINE).map(|cores| cores > 0);
        let mut abilities = Self { names: BTreeSet::new(), features: vec![ANY_NN_ENGINE], has_engine };
        for (ability, features) in &RULES.abilities {
            if let Some((name, value)) = features.iter().find_map(|name| Some((name, feature(name)?))) {
                abilities.features.push(name);
                abilities.names.extend((value != 0).then_some(ability.as_str()));
            }
        }
        abilities
    }

    pub fn has(&self, ability: &str) -> bool {
        self.names.contains(ability)
    }

    /// The first rule that fits a node.
    pub fn rule(&self, op: &str, class: &str, has_trait: impl Fn(Trait) -> bool) -> Option<&'static Rule> {
        let names_op = |name: &String| match name.strip_prefix('@') {
            Some(group) => RULES.groups[group].iter().any(|member| member == op),
            None => name == op,
        };
        let holds = |condition: &Condition| match &condition.subject {
            Subject::Node(node_trait) => has_trait(*node_trait) == condition.wanted,
            Subject::Chip(ability) => self.has(ability) == condition.wanted,
        };
        RULES.rules.iter().find(|rule| {
            (rule.ops.is_empty() || rule.ops.iter().any(names_op))
                && (rule.types.is_empty() || rule.types.iter().any(|listed| listed == class))
                && rule.when.iter().all(holds)
        })
    }
}
