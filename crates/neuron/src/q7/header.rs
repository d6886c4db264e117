//! The map as a C header.

use super::{Kind, Region, Slot, profile::Viewpoint};

/// `#define`s for every region and register that `view` sees.
pub fn header(view: &Viewpoint) -> String {
    let Viewpoint { map, cluster, core } = *view;
    let guard = format!("Q7_MAP_{}_H", map.generation.name().to_uppercase());
    let whose = core.map_or("the Q7 cores".into(), |core| format!("Q7 core {core}"));
    let mut lines = vec![
        format!("/* The address space of {whose} in {} of {}.", cluster.region.name, map.generation),
        "   Written by `npuscope q7 map`; `--json` gives the evidence for each entry. */".into(),
        format!("#ifndef {guard}\n#define {guard}\n"),
        define("Q7_CORE_COUNT", cluster.cores.to_string()),
    ];
    lines.extend(core.map(|core| define("Q7_CORE", core.to_string())));

    lines.push("\n/* Local addresses */".into());
    for region in view.visible(&map.local).filter(|region| region.kind != Kind::Slice) {
        lines.extend(bounds(&format!("Q7_{}", region.name), region, 0, "u"));
    }
    if map.has_custom_ops() {
        let first = Slot::Core(0).slice();
        let (start, size) = (first.start, first.size);
        lines.push(format!("\n/* code, data and .bss of each core's custom op{} */", mark(first)));
        lines.push(define("Q7_SLICE_BASE(core)", format!("({start}u + (core) * {size:#x}u)")));
        lines.push(define("Q7_SLICE_SIZE", format!("{size:#x}u")));
        let slices = view.visible(&map.local).filter(|region| region.kind == Kind::Slice);
        lines.extend(slices.map(|it| define(&format!("Q7_{}_BASE", it.name.to_uppercase()), format!("{}u", it.start))));
    }

    lines.push("\n/* Registers */".into());
    for register in view.registers() {
        let suffix = if u32::try_from(register.address.0).is_ok() { "u" } else { "ull" };
        lines.push(define(&format!("Q7_REG_{}", register.name), format!("{}{suffix}", register.address)));
    }

    lines.push("\n/* SoC addresses */".into());
    for unit in &map.units {
        let name = format!("SOC_{}", unit.region.name);
        lines.extend(bounds(&name, &unit.region, 0, "ull"));
        for part in view.visible(unit.parts).filter(|_| view.details(unit)) {
            lines.extend(bounds(&format!("{name}_{}", part.name), part, unit.region.start.0, "ull"));
        }
    }
    lines.push("\n#endif\n".into());
    lines.join("\n")
}

fn bounds(name: &str, region: &Region, base: u64, suffix: &str) -> [String; 3] {
    let name = name.to_uppercase();
    [
        format!("\n/* {}{} */", region.about, mark(region)),
        define(&format!("{name}_BASE"), format!("{:#010x}{suffix}", base + region.start.0)),
        define(&format!("{name}_SIZE"), format!("{:#x}{suffix}", region.size)),
    ]
}

fn mark(region: &Region) -> &'static str {
    if region.evidence.is_inferred() { " (inferred)" } else { "" }
}

fn define(name: &str, value: String) -> String {
    format!("#define {name:<36} {value}")
}
