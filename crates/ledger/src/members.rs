//! Finding a member by its name, as a program would after unpacking: through links.

use std::collections::HashMap;

use crate::{Artifact, ArtifactId, Ledger};

/// Linux gives up after this many links in a row.
const MOST_LINKS: usize = 40;

/// The members of every container in a ledger, by name.
pub struct Members<'a> {
    ledger: &'a Ledger,
    by_name: HashMap<(ArtifactId, &'a str), &'a Artifact>,
}

impl<'a> Members<'a> {
    /// Indexes `ledger`.
    pub fn of(ledger: &'a Ledger) -> Self {
        let keyed = ledger.artifacts().iter().filter_map(|member| Some((ledger.place_of(member)?, member)));
        Self { ledger, by_name: keyed.collect() }
    }

    /// The member that `path` names, starting from the folder that holds `sibling`. A link is not followed.
    pub fn beside(&self, sibling: &Artifact, path: &str) -> Option<&'a Artifact> {
        let (container, name) = self.ledger.place_of(sibling)?;
        let folder = name.rsplit_once('/').filter(|_| !path.starts_with('/')).map_or("", |(folder, _)| folder);
        let mut parts = Vec::new();
        for part in folder.split('/').chain(path.split('/')) {
            match part {
                "" | "." => {}
                ".." => drop(parts.pop()?),
                _ => parts.push(part),
            }
        }
        self.by_name.get(&(container, parts.join("/").as_str())).copied()
    }

    /// What `artifact` leads to: itself, unless it is a link. `None` for a link that leaves its container or dangles.
    pub fn follow(&self, mut artifact: &'a Artifact) -> Option<&'a Artifact> {
        for _ in 0..MOST_LINKS {
            let Some(target) = &artifact.link else { return Some(artifact) };
            // A hard link names its target from the top of the archive.
            let top = if artifact.kind == "hardlink" { "/" } else { "" };
            artifact = self.beside(artifact, &format!("{top}{target}"))?;
        }
        None
    }
}

impl Ledger {
    /// The container that holds `member`, and its name there; `None` for an input.
    pub fn place_of<'a>(&self, member: &'a Artifact) -> Option<(ArtifactId, &'a str)> {
        let container = member.parent?;
        Some((container, member.name_in(self.artifact(container))?))
    }

    /// `root` and everything inside it, which follows it in the list.
    pub fn below(&self, root: ArtifactId) -> &[Artifact] {
        let rest = &self.artifacts()[root.0..];
        let inside = rest[1..].iter().take_while(|artifact| artifact.parent.is_some_and(|parent| parent >= root));
        &rest[..=inside.count()]
    }
}
