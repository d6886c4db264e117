//! The checks of an NBG: is it intact, and does it fit a chip and a runtime?

use std::collections::BTreeMap;

use npuscope_ledger::{
    Check, Status,
    text::{count, grouped},
};

use super::{Checksum, Damage, Engine, Memory, Nbg, Runtime};
use crate::chip::Verdict;

/// What is known of the chip that a model is to run on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Target {
    /// Its customer ID.
    pub customer: u32,
    /// What to call it in a message, such as `0x88 (Amlogic A311D)`.
    pub label: String,
    /// The simulator's config names for it.
    pub config_names: Vec<String>,
    /// Bytes of VIP SRAM for each core.
    pub vip_sram: Option<u32>,
    /// Bytes of AXI SRAM, by the chip table. A board may give the driver another amount.
    pub axi_sram: Option<u32>,
    /// VIP cores.
    pub cores: Option<u32>,
}

fn verdict(name: &str, (status, summary): (Status, String), code: &'static str, fix: impl Into<String>) -> Verdict {
    Verdict { check: Check::new(name, status, summary), code, fix: fix.into() }
}

impl Verdict {
    fn optional(self) -> Self {
        Self { check: self.check.optional(), ..self }
    }
}

const FIGURE_UNKNOWN: &str = "nbg.chip_figure_unknown";
const COPY_AGAIN: &str = "copy the file again in binary mode, or export it again";
/// VIPLite lets a file for the first of these run on the second.
const ALSO_RUNS_ON: (u32, u32) = (0xae, 0xd1);

fn listed(damage: &[Damage]) -> String {
    damage.iter().take(8).map(Damage::to_string).collect::<Vec<_>>().join("; ")
}

impl Target {
    fn rebuild(&self) -> String {
        match &self.config_names[..] {
            [] => format!("build it again with the config whose name ends in PID0X{:X}", self.customer),
            [name] => format!("build it again with VSIMULATOR_CONFIG={name}"),
            [name, others @ ..] => format!("build it again with VSIMULATOR_CONFIG={name} (or {})", others.join(", ")),
        }
    }
}

impl Nbg<'_> {
    /// Checks the structure and, where the file has them, the checksums. `checksum` is [`Nbg::checksum`]'s result.
    pub fn integrity(&self, checksum: Option<Checksum>) -> Vec<Verdict> {
        if !self.is_layout_known() {
            let summary = format!("format version {:#x} has a layout that is not known", self.version);
            let fix = "only the version and the target can be checked; versions 1 and 2 can be read in full";
            return vec![verdict("nbg.structure", (Status::Unknown, summary), "nbg.unknown_version", fix)];
        }
        let structure = match &self.damage[..] {
            [] => (Status::Pass, format!("the offsets and counts of {} agree", count(self.tables.len(), "table"))),
            damage => (Status::Fail, listed(damage)),
        };
        let structure = verdict("nbg.structure", structure, "nbg.damaged", COPY_AGAIN);
        [structure].into_iter().chain(checksum.and_then(|checksum| self.checksum_verdict(checksum))).collect()
    }

    fn checksum_verdict(&self, checksum: Checksum) -> Option<Verdict> {
        let failed = |summary, fix| verdict("nbg.checksum", (Status::Fail, summary), "nbg.checksum_mismatch", fix);
        let altered = self.altered_sections();
        Some(match checksum {
            _ if !altered.is_empty() => failed(listed(&altered), COPY_AGAIN),
            Checksum::Absent => return None,
            Checksum::Matches { stored, .. } => {
                verdict("nbg.checksum", (Status::Pass, format!("the CRC-32 {stored} is right")), "", "")
            }
            Checksum::Differs { stored, computed, .. } => match self.original_target() {
                Some(original) => failed(
                    format!("the target was patched from {original:#x} to {:#x} after the file was built", self.target),
                    "patching cannot help, because the commands inside are still the first chip's; build it again",
                ),
                None => failed(format!("the file has the CRC-32 {computed}, not the stored {stored}"), COPY_AGAIN),
            },
            Checksum::NotChecked { stored } if stored.0 == 0 => {
                failed("the stored checksum is zero, which VIPLite refuses".into(), COPY_AGAIN)
            }
            Checksum::NotChecked { .. } => {
                let summary =
                    format!("not checked: the checksum rule of format version {:#x} is not known", self.version);
                let fix = "compare the file's SHA-256 with that of the original";
                verdict("nbg.checksum", (Status::Unknown, summary), "nbg.checksum_not_checked", fix).optional()
            }
        })
    }

    /// Checks the target, the memory and the cores against `chip`. `built_for` is the label of the file's own target.
    pub fn fit(&self, chip: &Target, built_for: &str) -> Vec<Verdict> {
        let target = if self.target == chip.customer {
            (Status::Pass, format!("built for {}", chip.label))
        } else if (self.target, chip.customer) == ALSO_RUNS_ON {
            (Status::Limited, format!("built for {built_for}, which VIPLite also accepts on {}", chip.label))
        } else {
            (Status::Fail, format!("built for {built_for}, not for {}", chip.label))
        };
        let code = if target.0 == Status::Fail { "nbg.wrong_chip" } else { "nbg.related_chip" };
        let mut verdicts = vec![verdict("nbg.target", target, code, chip.rebuild())];
        if let Some(network) = &self.network {
            // The compiler knew the figures of the chip that it built for, so ours are not needed to accept its file.
            let is_moot = |verdict: &Verdict| self.target == chip.customer && verdict.code == FIGURE_UNKNOWN;
            let memory = memory_fit(&network.memory, chip).into_iter();
            verdicts.extend(memory.map(|verdict| if is_moot(&verdict) { verdict.optional() } else { verdict }));
        }
        verdicts
    }

    /// Checks the format version against `runtime`. Without one, says which known runtimes would load the file.
    pub fn version_fit(&self, runtime: Option<&Runtime>) -> Verdict {
        let names = |wanted: bool| -> Vec<_> {
            Runtime::known(self.version).filter(|(_, loads)| *loads == wanted).map(|(it, _)| it.to_string()).collect()
        };
        let (loading, refusing) = (names(true), names(false));
        let Some(runtime) = runtime else {
            let known = match &refusing[..] {
                [] => format!("is loaded by {}", loading.join(" and ")),
                _ => format!("is refused by {}", refusing.join(" and ")),
            };
            let summary = format!("no runtime was given; format version {:#x} {known}", self.version);
            let fix = "pass --runtime with the board's library, or a name such as viplite-2.0.3";
            return verdict("nbg.version", (Status::Unknown, summary), "nbg.version_not_checked", fix).optional();
        };
        let result = runtime.loads(self.version);
        if result.0 == Status::Unknown {
            let fix = "compare the version with that of a model that runs on the board (npuscope show MODEL)";
            return verdict("nbg.version", result, "nbg.version_not_checked", fix);
        }
        let update = loading.first().map(|name| format!(", or update the board to {name}")).unwrap_or_default();
        let fix = format!(
            "export it with the toolkit that the board's maker ships for this runtime{update}; \
             patching the header cannot help, because each version has its own layout"
        );
        verdict("nbg.version", result, "nbg.version_refused", fix)
    }

    /// Warns of the layers that run on the shader core.
    pub fn engine_use(&self) -> Option<Verdict> {
        let layers = self.layers.as_ref()?;
        let mut kinds = BTreeMap::<&str, usize>::new();
        for layer in layers.iter().filter(|layer| layer.engines.contains_key(&Engine::Shader)) {
            *kinds.entry(&layer.name).or_default() += 1;
        }
        let all = count(layers.len(), "layer");
        let mut kinds: Vec<_> = kinds.into_iter().collect();
        kinds.sort_by_key(|(_, times)| std::cmp::Reverse(*times));
        let mut names: Vec<_> = kinds.iter().take(4).map(|(name, times)| format!("{times} {name}")).collect();
        names.extend((kinds.len() > names.len()).then(|| "others".into()));
        let result = match kinds.iter().map(|(_, times)| times).sum::<usize>() {
            0 => (Status::Pass, format!("the shader runs 0 of {all}")),
            slow => (Status::Limited, format!("the slower shader runs {slow} of {all}: {}", names.join(", "))),
        };
        let fix = "if speed matters, try per-tensor uint8 where they are float or per-channel; \
                   other layers may have no faster engine on this chip";
        Some(verdict("nbg.engines", result, "nbg.shader_layers", fix).optional())
    }
}

fn memory_fit(memory: &Memory, chip: &Target) -> Vec<Verdict> {
    let compare = |name, code, needed: u64, present: Option<u32>, unit: &str| {
        let needs = format!("needs {} {unit}", grouped(needed));
        match present.map(u64::from) {
            Some(present) => {
                let status = if needed <= present { Status::Pass } else { Status::Fail };
                verdict(name, (status, format!("{needs}; the chip has {}", grouped(present))), code, chip.rebuild())
            }
            None => {
                let result = (Status::Unknown, format!("{needs}; what the chip has is not known"));
                verdict(name, result, FIGURE_UNKNOWN, "pass --sdk with a library that has this chip's row")
            }
        }
    };
    let mut verdicts = Vec::new();
    if let Some(needed) = memory.vip_sram.filter(|needed| *needed > 0) {
        verdicts.push(compare("nbg.vip_sram", "nbg.sram_too_small", needed, chip.vip_sram, "bytes of VIP SRAM"));
    }
    if memory.axi_sram > 0 {
        let mut axi =
            compare("nbg.axi_sram", "nbg.sram_too_small", memory.axi_sram, chip.axi_sram, "bytes of AXI SRAM");
        // The amount is a parameter of the kernel driver, so the chip table cannot rule a board out.
        if axi.check.status == Status::Fail {
            axi.check.status = Status::Unknown;
            axi.check.summary += ", unless the board's driver is given more";
        }
        verdicts.push(axi);
    }
    if let Some(needed) = memory.cores {
        let unit = if needed == 1 { "VIP core" } else { "VIP cores" };
        verdicts.push(match chip.cores {
            None if needed <= 1 => {
                verdict("nbg.cores", (Status::Pass, "needs 1 VIP core, which any chip has".into()), "", "")
            }
            present => compare("nbg.cores", "nbg.too_few_cores", needed.into(), present, unit),
        });
    }
    verdicts
}
