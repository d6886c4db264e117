//! The options of `check` for an SDK.

use npuscope_core::{
    QualifyOptions,
    ledger::Digest,
    vivante::sdk::gates::{Release, Route},
};

#[derive(clap::Args)]
pub struct Gates {
    /// The SHA-256 that the download must have
    #[arg(long, value_name = "HASH", help_heading = "For an SDK")]
    sha256: Option<Digest>,
    /// The route to an NBG that must be open [default: either]
    #[arg(long, value_name = "no-kernel|simulator", help_heading = "For an SDK")]
    route: Option<Route>,
    /// The oldest release that the no-kernel route accepts [default: 6.4.22]
    #[arg(long, value_name = "RELEASE", help_heading = "For an SDK")]
    min_version: Option<Release>,
    /// Print the gates that did not pass as a request to the vendor
    #[arg(long, help_heading = "For an SDK")]
    request: bool,
}

impl Gates {
    pub fn options(&self) -> QualifyOptions {
        let Self { sha256, route, request, .. } = *self;
        QualifyOptions { sha256, route, min_version: self.min_version.clone(), request }
    }
}
