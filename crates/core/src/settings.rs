//! What every command shares: its limits, its progress and the head of its ledger.

use std::sync::{
    Arc, LazyLock,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use npuscope_ledger::{Digest, Hasher, Ledger, Producer, Request};
use npuscope_unpack::Limits;

/// The data files that are built into npuscope.
const DATA: &[&[u8]] = &[
    npuscope_neuron::GENERATIONS_TOML.as_bytes(),
    npuscope_neuron::firmware::PoolDispatch::DATA.as_bytes(),
    npuscope_neuron::isa::Opcode::DATA.as_bytes(),
    npuscope_neuron::neff::FEATURES_TOML.as_bytes(),
    npuscope_neuron::q7::MAP_TOML.as_bytes(),
    npuscope_oracle::DATA.as_bytes(),
    #[cfg(feature = "onnx")]
    npuscope_onnx::ENGINE_DATA.as_bytes(),
    #[cfg(feature = "onnx")]
    npuscope_onnx::PROVIDER_DATA.as_bytes(),
    npuscope_vivante::chip::BOARDS.as_bytes(),
    npuscope_vivante::chip::HEADERS.as_bytes(),
    npuscope_vivante::nbg::DATA.as_bytes(),
    npuscope_vivante::op_types::DATA.as_bytes(),
];

/// Settings that apply to every command.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// What an input may cost.
    pub limits: Limits,
    /// Counters that another thread can watch.
    pub progress: Arc<Progress>,
    /// The ledger is only for a text view, so costly detail that no view shows is left out.
    pub text_only: bool,
}

impl Settings {
    /// An empty ledger for `request`, which also records each limit that is not at its default.
    pub(crate) fn ledger(&self, request: Request) -> Ledger {
        static DATA_DIGEST: LazyLock<Digest> = LazyLock::new(|| {
            let mut hasher = Hasher::default();
            DATA.iter().for_each(|file| hasher.update(file));
            hasher.finish()
        });
        let changed =
            |limit: fn(&Limits) -> u64| Some(limit(&self.limits)).filter(|value| *value != limit(&Limits::DEFAULT));
        let request = request
            .option("max-depth", changed(|limits| limits.depth as u64))
            .option("max-size", changed(|limits| limits.expanded))
            .option("max-ratio", changed(|limits| limits.ratio))
            .option("max-members", changed(|limits| limits.members));
        Ledger::new(Producer { version: env!("CARGO_PKG_VERSION").into(), data: *DATA_DIGEST }, request)
    }
}

/// How far a command has come.
#[derive(Debug, Default)]
pub struct Progress {
    bytes: AtomicU64,
    steps: AtomicU64,
    total_steps: AtomicU64,
}

impl Progress {
    /// The bytes that were read and hashed.
    pub fn bytes(&self) -> u64 {
        self.bytes.load(Relaxed)
    }

    /// The steps done and their total, once a job of known length has started.
    pub fn steps(&self) -> Option<(u64, u64)> {
        Some((self.steps.load(Relaxed), self.total_steps.load(Relaxed))).filter(|(_, total)| *total > 0)
    }

    /// Reports that `done` of `total` steps are done.
    pub fn set_steps(&self, done: u64, total: u64) {
        self.total_steps.store(total, Relaxed);
        self.steps.store(done, Relaxed);
    }

    pub(crate) fn add_bytes(&self, bytes: u64) {
        self.bytes.fetch_add(bytes, Relaxed);
    }
}
