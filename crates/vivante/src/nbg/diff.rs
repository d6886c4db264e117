//! What changed between two builds of a model.

use std::{collections::BTreeMap, fmt::Display};

use npuscope_ledger::{Difference, Finding, compare_keyed, text::grouped};

use super::{Nbg, Port};

impl Nbg<'_> {
    /// Each change from `self` to `new`. `label` names a target.
    pub fn diff(&self, new: &Nbg, label: impl Fn(u32) -> String) -> Vec<Finding> {
        let mut changes = keyed("nbg.header_changed", self.header_items(&label), new.header_items(&label));
        for (what, old, new) in [("input", &self.inputs, &new.inputs), ("output", &self.outputs, &new.outputs)] {
            // Names are often generic, and a program binds tensors by position.
            let items = |ports: &[Port]| -> Vec<_> {
                ports.iter().enumerate().map(|(index, port)| (format!("{what} {index}"), port.to_string())).collect()
            };
            if let (Some(old), Some(new)) = (old, new) {
                changes.extend(keyed("nbg.port_changed", items(old), items(new)));
            }
        }
        if self.layers.is_some() && new.layers.is_some() {
            changes.extend(keyed("nbg.layers_changed", self.layer_items(), new.layer_items()));
        }
        let tables = |nbg: &Nbg| -> Vec<_> {
            let text = |size: usize, digest: String| format!("{} bytes ({digest})", grouped(size as u64));
            nbg.table_facts().into_iter().map(|table| (table.name, text(table.size, table.sha256.short()))).collect()
        };
        changes.extend(keyed("nbg.table_changed", tables(self), tables(new)));
        changes
    }

    fn header_items(&self, label: impl Fn(u32) -> String) -> Vec<(&'static str, String)> {
        let mut items = vec![("format version", format!("{:#x}", self.version)), ("target", label(self.target))];
        if let Some(network) = &self.network {
            let bytes = |size| format!("{} bytes", grouped(size));
            items.push(("network name", network.name.clone()));
            items.push(("memory pool", bytes(network.memory.pool)));
            items.push(("AXI SRAM", bytes(network.memory.axi_sram)));
            items.extend(network.memory.vip_sram.map(|size| ("VIP SRAM", bytes(size))));
            items.extend(network.memory.cores.map(|cores| ("cores", cores.to_string())));
        }
        items
    }

    /// For each kind of layer, how many run on which engines. Layers have no identity that survives a rebuild.
    fn layer_items(&self) -> Vec<(String, String)> {
        let mut kinds = BTreeMap::<&str, BTreeMap<String, usize>>::new();
        for layer in self.layers.iter().flatten() {
            *kinds.entry(&layer.name).or_default().entry(layer.engines_text()).or_default() += 1;
        }
        let item = |(name, engines): (&str, BTreeMap<String, usize>)| {
            let engines: Vec<_> = engines.iter().map(|(engines, layers)| format!("{layers} on {engines}")).collect();
            (format!("layer {name}"), engines.join(", "))
        };
        kinds.into_iter().map(item).collect()
    }
}

fn keyed<K: Ord + Clone + Display>(code: &str, old: Vec<(K, String)>, new: Vec<(K, String)>) -> Vec<Finding> {
    let message = |difference| match difference {
        Difference::Added(key, value) => Some(format!("{key} added: {value}")),
        Difference::Removed(key, value) => Some(format!("{key} removed: {value}")),
        Difference::Kept(key, old, new) => (old != new).then(|| format!("{key}: {old} -> {new}")),
    };
    compare_keyed(old, new).into_iter().filter_map(message).map(|message| Finding::info(code, message)).collect()
}
