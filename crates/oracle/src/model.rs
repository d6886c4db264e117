//! The simulator's architecture model, which prints the chip's values when it plans a graph.

use std::{collections::BTreeMap, ffi::OsString};

use npuscope_ledger::Hex;
use npuscope_sandbox::{Limits, Mount};

use crate::{Bench, Error, ask};

/// A simulator, as the sandbox is to see it.
#[derive(Clone, Debug)]
pub struct Simulator {
    /// The SDK.
    pub sdk: Mount,
    /// The variables that locate its libraries and select a chip.
    pub environment: Vec<(String, OsString)>,
}

/// The whole numbers that the model printed, by label.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PrintedValues(pub BTreeMap<String, u32>);

/// A label, and the field of the chip table that the model takes its value from.
#[derive(Clone, Copy, Debug)]
pub struct PrintedField {
    /// The model's label.
    pub label: &'static str,
    /// The field's name in `gc_feature_database.h`.
    pub field: &'static str,
}

const fn printed(label: &'static str, field: &'static str) -> PrintedField {
    PrintedField { label, field }
}

/// The printed values that are a field of the chip table. The model works the others out, or overrides them.
pub const PRINTED_FIELDS: &[PrintedField] = &[
    printed("VIP_CORE_COUNT", "CoreCount"),
    printed("NumShaderCores", "NumShaderCores"),
    printed("NumNNCores", "NNCoreCount"),
    printed("NumNNCoresInt8", "NNCoreCount_INT8"),
    printed("NumNNCoresInt16", "NNCoreCount_INT16"),
    printed("NumNNCoresUint16", "NNCoreCount_UINT16"),
    printed("NumNNCoresFloat16", "NNCoreCount_FLOAT16"),
    printed("NumTPCores", "TPEngine_CoreCount"),
    printed("NumTPLiteCores", "TPLite_CoreCount"),
    printed("MadPerCore", "NNMadPerCore"),
    printed("InBuffDepth", "NNInputBufferDepth"),
    printed("AccumBufferDepth", "NNAccumBufferDepth"),
    printed("VIPSRAMSize", "VIP_SRAM_SIZE"),
    printed("AXISRAMSize", "AXI_SRAM_SIZE"),
    printed("USCCacheControllers", "USC_CACHE_CONTROLLERS"),
    printed("EQUIVALENT_VIP_SRAM_WIDTH_IN_BYTE", "EQUIVALENT_VIP_SRAM_WIDTH_INBYTE"),
    printed("LatencyHidingAtFullAxiBw", "LATENCY_HIDING_AT_FULL_AXI_BW"),
    printed("DDRKernelBurstSize", "DDR_KERNEL_BURST_SIZE"),
    printed("MAX_SOC_OUT_STANDING_NUMBER", "MAX_OT_NUMBER"),
    printed("MAX_ZRL_BIT_WIDTH", "NN_ZRL_BITS"),
    printed("SWTilingPhase3", "SWTILING_PHASE3"),
    printed("NN_SLOW_OUTPUT", "NN_SLOW_OUTPUT"),
    printed("LOW_EFFICIENCY_OF_ID_WRITE_IMGBUF_FIX", "LOW_EFFICIENCY_OF_ID_WRITE_IMGBUF_FIX"),
    printed("TP_ACCESS_VIPSRAM_OT_IS_ONE_FIX", "TP_ACCESS_VIPSRAM_OT_IS_ONE_FIX"),
];

impl PrintedField {
    /// What the model should print, given the chip's `field`s; `None` if one that it takes is not known.
    pub fn expected(&self, field: impl Fn(&str) -> Option<u32>) -> Option<u32> {
        let value = field(self.field)?;
        match self.label {
            // The model counts 8 KiB, and 1 KiB for each NN core, on top of the table's figure.
            "VIPSRAMSize" => value.checked_add(field("NNCoreCount")?.checked_add(8)?.checked_mul(1024)?),
            _ => Some(value),
        }
    }
}

impl Simulator {
    /// Has the model plan a one-node graph, which takes 4.2 GB and some seconds.
    pub fn printed_values(self) -> Result<PrintedValues, Error> {
        let bench = Bench::new()?;
        let mut job = bench.job(&["model"], 600, Limits::default().memory);
        job.read_only.push(self.sdk);
        job.environment = self.environment;
        job.environment.extend(["NN_EXT_SHOW_PERF", "VIV_VX_DEBUG_LEVEL"].map(|name| (name.into(), "1".into())));
        ask(&job, |log| Some(PrintedValues::read(log)).filter(|values| values.identity().is_some()))
    }
}

impl PrintedValues {
    fn read(log: &str) -> Self {
        let value = |line: &str| {
            let (label, value) = line.split_once(':').filter(|(label, _)| !label.contains(' '))?;
            let hex = || u32::try_from(value.trim().parse::<Hex>().ok()?.0).ok();
            Some((label.to_owned(), value.trim().parse().ok().or_else(hex)?))
        };
        // The figures of the graph's own layers follow the chip's.
        Self(log.lines().take_while(|line| !line.contains("Show Perf")).filter_map(value).collect())
    }

    /// The chip that was modelled, in the order of the vendor's lookup. The model prints customer before eco.
    pub fn identity(&self) -> Option<[u32; 5]> {
        let words = ["chipModel", "chipRevision", "productID", "ecoID", "customerID"].map(|label| self.0.get(label));
        words.into_iter().map(|word| word.copied()).collect::<Option<Vec<_>>>()?.try_into().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_numbers_before_the_layers_are_read() {
        let log = "chipModel: 0x9000\nchipRevision: 0x1\nproductID: 0x2\ncustomerID: 0x4\necoID: 0x3\nNumNNCores:4\n\
                   Limit: 3.80\n** Show Perf **\nNumNNCores: 9\n";
        let values = PrintedValues::read(log);
        assert_eq!((values.identity(), values.0["NumNNCores"], values.0.len()), (Some([0x9000, 1, 2, 3, 4]), 4, 6));
    }
}
