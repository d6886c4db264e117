//! What `vxQueryHardwareCaps` reports on a device, and what a chip's row predicts for it.

use std::fmt;

/// One answer of the runtime's capability query.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Capability {
    /// The first vision instruction set.
    Evis1,
    /// The second.
    Evis2,
    /// The number of shader lanes that run in step.
    SubgroupSize,
    /// 40-bit virtual addresses.
    Va40,
    /// The NN engine's stream processor.
    StreamProcessor,
}

impl Capability {
    /// Every capability.
    pub const ALL: [Self; 5] = [Self::Evis1, Self::Evis2, Self::SubgroupSize, Self::Va40, Self::StreamProcessor];

    /// The end of the names of its facts and its check.
    pub fn name(self) -> &'static str {
        ["evis1", "evis2", "subgroup_size", "va40", "stream_processor"][self as usize]
    }

    /// What a row predicts, and the field that decides it. `feature` gives the row's named values.
    pub(super) fn predict(self, feature: impl Fn(&str) -> Option<u32>) -> Option<(u32, &'static str)> {
        let from = |field: &'static str, rule: fn(u32) -> u32| feature(field).map(|value| (rule(value), field));
        match self {
            Self::Evis1 if feature("EVIS_VX2")? == 1 => from("EVIS_VX2", |_| 0),
            Self::Evis1 => from("REG_Evis", |set| set),
            Self::Evis2 => from("EVIS_VX2", |set| set),
            Self::SubgroupSize => from("NumShaderCores", |cores| cores.saturating_mul(4)),
            Self::Va40 => from("VIRTUAL_ADDRESS_BITS", |bits| (bits >= 40).into()),
            Self::StreamProcessor => {
                from("NN_SUPPORT_STREAMPROCESSOR", |set| set).or(from("SP_VECTOR_DEPTH", |depth| (depth > 0).into()))
            }
        }
    }

    /// A value of this capability, as a fact holds it.
    pub(super) fn stored(self, value: u32) -> serde_json::Value {
        if self == Self::SubgroupSize { value.into() } else { (value != 0).into() }
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["EVIS1", "EVIS2", "subgroup size", "40-bit addresses", "stream processor"][*self as usize])
    }
}
