//! The five instruction-executing engines of a NeuronCore.

use std::fmt;

use serde::{Deserialize, Serialize};

/// An engine. Each runs its own instruction stream. `engine as usize` is its place in [`Engine::ALL`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Engine {
    /// The matrix multiplier, which AWS's manuals call the tensor engine.
    #[serde(rename = "PE")]
    Pe,
    /// The scalar engine.
    Activation,
    /// The general-purpose engine (GpSimd), with its eight Q7 cores.
    Pool,
    /// The vector engine.
    #[serde(rename = "DVE")]
    Dve,
    /// The sync engine, which mostly triggers DMA.
    #[serde(rename = "SP")]
    Sp,
}

impl Engine {
    /// Every engine, in the order that compilers list them.
    pub const ALL: [Self; 5] = [Self::Pe, Self::Activation, Self::Pool, Self::Dve, Self::Sp];

    /// Its name in the members of a NEFF, its key in `def.json`, and its name in the profiler and manuals.
    fn names(self) -> [&'static str; 3] {
        match self {
            Self::Pe => ["PE", "pe", "tensor"],
            Self::Activation => ["Activation", "act", "scalar"],
            Self::Pool => ["Pool", "pool", "gpsimd"],
            Self::Dve => ["DVE", "dve", "vector"],
            Self::Sp => ["SP", "sp", "sync"],
        }
    }

    /// The name that compilers give its stream.
    pub fn name(self) -> &'static str {
        self.names()[0]
    }

    /// Its key in a subgraph's `def.json`.
    pub fn key(self) -> &'static str {
        self.names()[1]
    }

    /// The engine with this name, in any case. The names in AWS's profiler (`Tensor`, `Vector`...) work too.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|engine| engine.names().iter().any(|known| known.eq_ignore_ascii_case(name)))
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
