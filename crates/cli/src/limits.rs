//! The options that set the limits on input.

use npuscope_core::{Limits, Settings};

#[derive(clap::Args)]
#[command(next_help_heading = "Limits (for each input file)")]
pub struct LimitArguments {
    /// Containers within containers
    #[arg(long, global = true, hide_short_help = true, value_name = "N", default_value_t = Limits::DEFAULT.depth as u16)]
    #[arg(value_parser = clap::value_parser!(u16).range(..=Limits::DEEPEST as i64))]
    max_depth: u16,
    /// Expanded bytes over all levels, such as 500MB or 2GiB
    #[arg(long, global = true, hide_short_help = true, value_name = "SIZE", default_value = spelled(Limits::DEFAULT.expanded), value_parser = size)]
    max_size: u64,
    /// Expanded bytes per byte of input, beyond the first 64 MB
    #[arg(long, global = true, hide_short_help = true, value_name = "N", default_value_t = Limits::DEFAULT.ratio)]
    max_ratio: u64,
    /// Members over all levels
    #[arg(long, global = true, hide_short_help = true, value_name = "N", default_value_t = Limits::DEFAULT.members)]
    max_members: u64,
    /// Members held in memory; further ones go to an unlinked temporary file
    #[arg(long, global = true, hide_short_help = true, value_name = "SIZE", default_value = spelled(Limits::DEFAULT.memory), value_parser = size)]
    max_memory: u64,
}

impl LimitArguments {
    pub fn settings(&self) -> Settings {
        let limits = Limits {
            depth: self.max_depth.into(),
            expanded: self.max_size,
            ratio: self.max_ratio,
            members: self.max_members,
            memory: self.max_memory,
        };
        Settings { limits, ..Settings::default() }
    }
}

/// Reads a size such as `4096`, `500MB` or `2GiB`.
pub fn size(text: &str) -> Result<u64, parse_size::Error> {
    parse_size::parse_size(text)
}

/// Writes a size as [`size`] reads it.
pub fn spelled(bytes: u64) -> String {
    npuscope_core::ledger::text::size(bytes).replace(".0 ", "")
}
