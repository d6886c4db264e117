//! The map as an SVG picture: the cores side by side, above what they share.

use super::{Kind, Region, binary_size, profile::Viewpoint};
use crate::CoreMemory;

const WIDTH: u32 = 1280;
const MARGIN: u32 = 20;
const GAP: u32 = 8;
const BOX: u32 = 54;
const LINE: u32 = 15;

const STYLE: &str = "\
.q7 text{font:11px ui-monospace,Menlo,Consolas,monospace;fill:#1c2430}\
.q7 .name{font:600 12px system-ui,sans-serif}.q7 .title{font:600 17px system-ui,sans-serif}\
.q7 .legend{font:12px system-ui,sans-serif;fill:#4a5565}\
.q7 rect{stroke:#64748b}.q7 line{stroke:#64748b;stroke-width:1.5}.q7 .paper{fill:#fff;stroke:none}\
.q7 .core{fill:#f4f6f9}.q7 .chosen{fill:#fff7d6;stroke:#a16207;stroke-width:2}\
.q7 .private{fill:#d7e7fb}.q7 .window{fill:#ece3fa}.q7 .shared{fill:#d8f0de}.q7 .inferred{stroke-dasharray:4 3}";

/// A picture of the cores of `view`'s cluster, with its core highlighted. It needs no other file and runs no script.
pub fn picture(view: &Viewpoint) -> String {
    let mut canvas = Canvas { view, body: String::new(), y: 58 };
    canvas.cores();
    canvas.shared();
    let title = format!("The Q7 cores of {} in {}", view.cluster.region.name, view.map.generation);
    canvas.text(MARGIN, 34, "title", &title);
    let legend =
        "Blue: private to a core. Violet: windows. Green: shared. Dashed or ?: inferred. Hover for the evidence.";
    canvas.text(MARGIN, canvas.y + LINE, "legend", legend);
    let (body, height) = (canvas.body, canvas.y + LINE + MARGIN);
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"q7\" viewBox=\"0 0 {WIDTH} {height}\" width=\"{WIDTH}\" \
         height=\"{height}\" role=\"img\" aria-label=\"{title}\">\n<style>{STYLE}</style>\n\
         <rect class=\"paper\" width=\"{WIDTH}\" height=\"{height}\"/>\n{body}</svg>\n"
    )
}

struct Canvas<'a> {
    view: &'a Viewpoint,
    body: String,
    /// The top of the space that is still free.
    y: u32,
}

/// The left edge and the width of column `index` out of `count`.
fn column(index: u32, count: u32) -> (u32, u32) {
    let pitch = (WIDTH - 2 * MARGIN + GAP) / count;
    (MARGIN + index * pitch, pitch - GAP)
}

/// The same, drawn inside a frame.
fn inset((x, width): (u32, u32)) -> (u32, u32) {
    (x + 5, width - 10)
}

impl Canvas<'_> {
    fn cores(&mut self) {
        let Viewpoint { map, cluster, core: chosen } = *self.view;
        let private: Vec<_> = map.local.iter().filter(|it| matches!(it.kind, Kind::Memory | Kind::Registers)).collect();
        let windows: Vec<_> = map.local.iter().filter(|region| region.kind == Kind::Window).collect();
        let height = 28 + (private.len() as u32 + 1) * (BOX + 5);
        for core in 0..cluster.cores {
            let place = column(core.into(), cluster.cores.into());
            self.frame(place, height, if chosen == Some(core) { "chosen" } else { "core" }, &format!("Core {core}"));
            let mut y = self.y + 28;
            for region in &private {
                let soc = map.behind(region, cluster, core).map(|address| {
                    let is_inferred = map.soc_at(address).is_some_and(|place| place.region().evidence.is_inferred());
                    format!("SoC {address:#x}{}", if is_inferred { " ?" } else { "" })
                });
                self.region(
                    inset(place),
                    y,
                    "private",
                    region,
                    &region.name,
                    [extent(region), soc.unwrap_or_default()],
                );
                y += BOX + 5;
            }
            if let Some(first) = windows.first() {
                let name = format!("{} windows", windows.len());
                let lines = [format!("{} each,", binary_size(first.size)), "refilled in turn".into()];
                self.region(inset(place), y, "window", first, &name, lines);
            } else if let Some(registers) = cluster.part("local_reg") {
                let lines = ["programmable, for".into(), "one core or all".into()];
                self.region(inset(place), y, "window", registers, "40 windows", lines);
            }
            let (middle, bottom) = (place.0 + place.1 / 2, self.y + height);
            self.body += &format!("<line x1=\"{middle}\" x2=\"{middle}\" y1=\"{bottom}\" y2=\"{}\"/>\n", bottom + 20);
        }
        self.y += height + 20;
    }

    fn shared(&mut self) {
        let Viewpoint { map, cluster, .. } = *self.view;
        let base = cluster.region.start.0;
        if let Some(sbuf) = cluster.part("sbuf") {
            let each = CoreMemory::PARTITIONS / u32::from(cluster.cores);
            let window = map.local.iter().find(|region| map.behind(region, cluster, 0) == Some(base));
            let through = window.map(|window| format!(", through the window at {}", window.start)).unwrap_or_default();
            self.band(&format!("SBUF at SoC {base:#x}{through}. Each core is wired to {each} partitions:"), |core| {
                let first = u32::from(core) * each;
                let address = base + u64::from(first * CoreMemory::SBUF_PARTITION_STEP);
                let name = format!("{first} to {}", first + each - 1);
                (sbuf, "shared", name, format!("SoC {address:#x}"))
            });
        }
        if let Some(window) = map.scratch_window() {
            self.band(&format!("HBM scratch area, through the window at {}", window.start), |core| {
                let slice = super::Slot::Core(core).slice();
                (slice, "private", slice.name.clone(), extent(slice))
            });
        }
        let parts = cluster.parts.iter().filter(|part| part.shared && part.name != "sbuf").map(|part| (part, base));
        let units = map.units.iter().filter(|unit| unit.cores == 0).map(|unit| (&unit.region, 0));
        let rest: Vec<_> = parts.chain(units).collect();
        for row in rest.chunks(6) {
            for (index, (region, base)) in (0..).zip(row) {
                let lines = [format!("SoC {:#x}", base + region.start.0), binary_size(region.size)];
                self.region(column(index, 6), self.y, "shared", region, &region.name, lines);
            }
            self.y += BOX + GAP;
        }
    }

    /// One memory across the whole width, with a share under each core.
    fn band<'r>(&mut self, title: &str, share: impl Fn(u8) -> (&'r Region, &'static str, String, String)) {
        let (cores, height) = (self.view.cluster.cores, BOX + 33);
        self.frame(column(0, 1), height, "shared", title);
        for core in 0..cores {
            let (region, class, name, line) = share(core);
            let place = inset(column(core.into(), cores.into()));
            self.region(place, self.y + 28, class, region, &name, [line, String::new()]);
        }
        self.y += height + GAP;
    }

    fn frame(&mut self, place: (u32, u32), height: u32, class: &str, title: &str) {
        self.rectangle(place, self.y, height, class);
        self.text(place.0 + 10, self.y + 19, "name", title);
    }

    fn region(&mut self, place: (u32, u32), y: u32, class: &str, region: &Region, name: &str, lines: [String; 2]) {
        let evidence = &region.evidence;
        let hint = format!("{} ({}: {})", region.about, evidence.class, evidence.citation);
        self.body += &format!("<g><title>{}</title>\n", escape(&hint));
        self.rectangle(place, y, BOX, &format!("{class}{}", if evidence.is_inferred() { " inferred" } else { "" }));
        self.text(place.0 + 5, y + 16, "name", name);
        for (row, line) in (1..).zip(lines.iter().filter(|line| !line.is_empty())) {
            self.text(place.0 + 5, y + 16 + row * LINE, "", line);
        }
        self.body += "</g>\n";
    }

    fn rectangle(&mut self, (x, width): (u32, u32), y: u32, height: u32, class: &str) {
        self.body +=
            &format!("<rect class=\"{class}\" x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"{height}\" rx=\"4\"/>\n");
    }

    fn text(&mut self, x: u32, y: u32, class: &str, text: &str) {
        self.body += &format!("<text class=\"{class}\" x=\"{x}\" y=\"{y}\">{}</text>\n", escape(text));
    }
}

fn extent(region: &Region) -> String {
    format!("{} at {}", binary_size(region.size), region.start)
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}
