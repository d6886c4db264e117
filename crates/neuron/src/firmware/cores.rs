//! The images of one core of one generation, and what only several of them together can tell.

use std::collections::BTreeSet;

use super::{Container, Dispatch, Image, ImageName, PoolDispatch, Role};
use crate::Generation;

/// One core's images.
#[derive(Clone, Copy, Debug)]
pub struct Core<'c, 'a> {
    /// Its generation, such as `CAYMAN`.
    pub generation: &'c str,
    /// Its class and engine, such as `NX_POOL`.
    pub name: &'c str,
    /// Its engine, such as `POOL`.
    pub engine: &'c str,
    /// Whether its container lost no image to damage or for want of a name. If one did, it may be this core's.
    pub is_whole: bool,
    images: &'c [Image<'a>],
}

/// One build of a sequencer, with the jump tables that its code and data hold together.
#[derive(Clone, Debug)]
pub struct Sequencer<'c, 'a> {
    /// The build's name, such as `DEBUG`.
    pub variant: &'c str,
    /// Its code.
    pub code: &'c Image<'a>,
    /// Its data.
    pub data: &'c Image<'a>,
    /// Its tables. A DEBUG build has one for each way of fetching instructions.
    pub tables: Vec<Dispatch>,
}

impl<'a> Container<'a> {
    /// Every core of every generation.
    pub fn cores(&self) -> impl Iterator<Item = Core<'_, 'a>> {
        fn owner<'c>(image: &'c Image) -> Option<(&'c str, &'c str)> {
            image.name.as_ref().map(|name| (name.generation.as_str(), name.core.as_str()))
        }
        let is_whole =
            self.damage.is_empty() && self.images.iter().all(|image| image.name.is_some() || image.bytes.is_empty());
        self.images.chunk_by(|a, b| owner(a) == owner(b)).filter_map(move |images| {
            let name = images[0].name.as_ref()?;
            Some(Core { generation: &name.generation, name: &name.core, engine: name.engine(), is_whole, images })
        })
    }

    /// The container's spelling of a generation that is given by its code name, a chip or a core version.
    pub fn find_generation(&self, wanted: &str) -> Option<&str> {
        let known = Generation::from_name(wanted);
        let is_wanted = |name: &&str| {
            name.eq_ignore_ascii_case(wanted) || (known.is_some() && Generation::from_name(name) == known)
        };
        self.generations().into_iter().find(is_wanted)
    }
}

impl<'c, 'a> Core<'c, 'a> {
    /// Its images, by variant and role.
    pub fn images(&self) -> impl Iterator<Item = (&'c ImageName, &'c Image<'a>)> + use<'c, 'a> {
        self.images.iter().filter_map(|image| Some((image.name.as_ref()?, image)))
    }

    /// Its builds that have both code and data; none unless it is a sequencer.
    pub fn sequencers(&self) -> Vec<Sequencer<'c, 'a>> {
        let images: Vec<_> =
            self.images().filter(|(_, image)| self.name.starts_with("NX_") && !image.bytes.is_empty()).collect();
        let build = |images: &[(&'c ImageName, &'c Image<'a>)]| {
            let find = |role| images.iter().find(|(name, _)| name.role == role).map(|(_, image)| *image);
            let (code, data) = (find(Role::Iram).or_else(|| find(Role::Sram))?, find(Role::Dram)?);
            Some(Sequencer {
                variant: &images[0].0.variant,
                code,
                data,
                tables: Dispatch::at_sites(code.bytes, data.bytes),
            })
        };
        let mut builds: Vec<_> = images.chunk_by(|a, b| a.0.variant == b.0.variant).filter_map(build).collect();

        // An optimised build hides its site in bundles. Its table still has the pattern of the DEBUG build's.
        let rank = |table: &Dispatch| (table.spans_control_opcodes(), table.targets.len());
        let best = builds.iter().flat_map(|build| &build.tables).max_by_key(|table| rank(table)).cloned();
        let certain = best.as_ref().filter(|best| best.spans_control_opcodes()).and_then(Dispatch::handled);
        let known = certain.or_else(|| self.published_opcodes()).unwrap_or_default();
        for build in builds.iter_mut().filter(|build| !build.tables.iter().any(Dispatch::spans_control_opcodes)) {
            let shaped = Dispatch::by_shape(build.code.bytes.len(), build.data.bytes, &known);
            // A narrower `switch` stands in only where nothing better is found. SUNDA is known to have no table.
            build.tables.retain(|table| self.generation != "SUNDA" && best.as_ref().map(rank) == Some(rank(table)));
            if build.tables.is_empty() || shaped.iter().any(|table| table.base.is_some()) {
                build.tables = shaped;
            }
        }
        builds
    }

    fn published_opcodes(&self) -> Option<BTreeSet<u8>> {
        let generation = Generation::from_name(self.generation).filter(|_| self.engine == "POOL")?;
        Some(PoolDispatch::published(generation).legal().collect())
    }
}

impl Sequencer<'_, '_> {
    /// The first table whose slots' opcodes are known.
    pub fn numbered_table(&self) -> Option<&Dispatch> {
        self.tables.iter().find(|table| table.base.is_some())
    }
}
