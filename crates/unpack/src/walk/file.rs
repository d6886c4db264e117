//! Walking one file: hashing it, then opening it or showing it to the inspector.

use std::{io::Read, sync::atomic::Ordering::Relaxed};

use bytes::Bytes;
use npuscope_ledger::{Digest, Hasher};

use super::Walk;
use crate::{
    Child, Inspector, Node, Problem,
    containers::{Archive, Opening},
    entry::Content,
    locate::{give_children, read_members},
    memory::WHOLE,
    sniff::{Closed, Container, HEAD, plain_kind},
    stream::{CHUNK, Watched, rejoin},
};

/// How far the pieces of a streamed file overlap: the size of an ELF header.
const OVERLAP: usize = 64;

impl<I: Inspector> Walk<'_, I> {
    pub(super) fn content(&self, name: &str, content: Content, depth: usize) -> Node<I::Notes> {
        let (reader, size) = match content {
            Content::Whole(bytes) => return self.whole(name, bytes, depth),
            Content::Stream { reader, size } => (reader, size),
        };
        let mut stream = Watched::new(reader, size);
        // A stream of unknown size is tried as a small one, so that compressing a file does not change the result.
        let known_large = size.is_some_and(|size| size > WHOLE);
        let head = if size.is_none() { stream.head(WHOLE as usize + 1) } else { stream.head(HEAD) };
        let is_large = known_large || head.len() as u64 > WHOLE;
        let container = Container::sniff(&head);
        let is_streamed = is_large && (container.is_some() || !self.inspector.needs_whole(&head));
        if is_streamed {
            return self.streamed(name, head, &mut stream, depth);
        }
        let size = size.or((!is_large).then_some(head.len() as u64));
        let (bytes, problem) = self.budget.memory.read_all(&mut rejoin(head, stream), size);
        self.buffered(name, bytes, problem, depth)
    }

    /// A member that was read into memory, whole or up to a problem.
    pub(super) fn buffered(&self, name: &str, bytes: Bytes, problem: Option<Problem>, depth: usize) -> Node<I::Notes> {
        let Some(problem) = problem else { return self.whole(name, bytes, depth) };
        // Facts from damaged bytes would mislead, but an archive's members can be intact.
        let size = bytes.len() as u64;
        let node = match Container::sniff(&bytes) {
            Some(container) if !problem.is_exhaustion() => {
                self.container(name, container, Content::Whole(bytes), depth)
            }
            _ => Node { kind: "unread".into(), ..Node::default() },
        };
        Node { size, problems: self.reportable(vec![problem]), ..node }
    }

    pub(super) fn whole(&self, name: &str, bytes: Bytes, depth: usize) -> Node<I::Notes> {
        let digest = || self.digest(&bytes);
        let look = || match (Container::sniff(&bytes), Closed::sniff(&bytes)) {
            (Some(container), _) => {
                let node = self.container(name, container, Content::Whole(bytes.clone()), depth);
                match container {
                    Container::Archive(Archive::Ar) => {
                        Node { notes: self.inspector.inspect_static_library(name, &bytes).notes, ..node }
                    }
                    _ => node,
                }
            }
            (None, Some(closed)) => not_opened(closed),
            (None, None) => {
                let inspection = self.inspector.inspect(name, &bytes);
                let kind = inspection.kind.unwrap_or_else(|| plain_kind(&bytes)).into();
                Node { kind, notes: inspection.notes, ..self.children(inspection.children, depth) }
            }
        };
        let (node, sha256) = if bytes.len() as u64 > WHOLE { rayon::join(look, digest) } else { (look(), digest()) };
        Node { size: bytes.len() as u64, sha256: Some(sha256), ..node }
    }

    /// The members of `archive` below `prefix`, as if they were a folder on disk.
    pub(super) fn folder(&self, archive: &Bytes, prefix: &str) -> Node<I::Notes> {
        let (node, _) = self.members(0, prefix, |sink| {
            read_members(self.inspector, "", archive, &self.budget, sink);
        });
        Node { kind: Node::<()>::DIRECTORY.into(), ..node }
    }

    fn digest(&self, bytes: &[u8]) -> Digest {
        let mut hasher = Hasher::default();
        for piece in bytes.chunks(WHOLE as usize) {
            hasher.update(piece);
            self.inspector.advanced(piece.len() as u64);
        }
        hasher.finish()
    }

    /// A large member that passes by once, without being held.
    fn streamed(&self, name: &str, head: Vec<u8>, rest: &mut dyn Read, depth: usize) -> Node<I::Notes> {
        let (container, closed, kind) = (Container::sniff(&head), Closed::sniff(&head), plain_kind(&head));
        let mut stream = Watched::new(rejoin(head, rest), None).hashing(true);
        let node = match (container, closed) {
            (Some(container), _) => {
                self.container(name, container, Content::Stream { reader: &mut stream, size: None }, depth)
            }
            (None, Some(closed)) => not_opened(closed),
            (None, None) => match self.carve(&mut stream) {
                Ok(children) => Node { kind: kind.into(), ..self.children(children, depth) },
                Err(problem) => Node { kind: "unread".into(), problems: vec![problem], ..Node::default() },
            },
        };
        match stream.finish() {
            Ok(sha256) => Node { size: stream.position, sha256, ..node },
            Err(problem) if problem.is_exhaustion() && node.problems.contains(&problem) && container.is_some() => {
                Node { size: stream.position, ..node }
            }
            Err(problem) => Node { size: stream.position, problems: self.reportable(vec![problem]), ..node },
        }
    }

    /// The files embedded in a stream. Nothing is buffered before the first sign of one.
    fn carve(&self, stream: &mut Watched<impl Read>) -> Result<Vec<Child>, Problem> {
        let mut piece = Vec::with_capacity(OVERLAP + 1 + CHUNK);
        loop {
            // One more byte than the overlap is kept, because the tail starts a byte before what was found.
            piece.drain(..piece.len().saturating_sub(OVERLAP + 1));
            let count = stream.by_ref().take(CHUNK as u64).read_to_end(&mut piece)?;
            self.inspector.advanced(count as u64);
            if count == 0 {
                return Ok(Vec::new());
            }
            if let Some(start) = self.inspector.first_embedded(&piece[1..]) {
                let offset = stream.position - (piece.len() - start) as u64;
                let tail = self.budget.memory.read_whole(&mut piece[start..].chain(stream), None)?;
                return Ok(self.inspector.embedded(&tail, offset));
            }
        }
    }

    fn container(&self, name: &str, container: Container, content: Content, depth: usize) -> Node<I::Notes> {
        if depth >= self.budget.limits.depth {
            return Node { kind: container.name().into(), ..self.too_deep() };
        }
        let hashing = self.inspector.wants_expanded_digests();
        let (mut node, opened) = self.members(depth, "", |sink| {
            Opening::new(name, &self.budget, sink).hashing_expanded(hashing).read(container, content)
        });
        // A stream that fails is reported by the member that it fails in.
        if opened.is_lone_file() && node.children.iter().any(|child| !child.problems.is_empty()) {
            node.problems.retain(|problem| !node.children[0].problems.contains(problem));
        }
        let has = |wanted: &str| node.children.iter().any(|child| child.name == wanted);
        let kind = match opened.kind() {
            kind if has("oci-layout") && has("index.json") => kind.replacen("tar", "oci", 1),
            kind if has("manifest.json") && has("repositories") => kind.replacen("tar", "docker", 1),
            kind => kind,
        };
        Node { kind, expanded_sha256: opened.expanded_sha256, ..node }
    }

    /// A node that holds what the inspector found inside a file.
    fn children(&self, children: Vec<Child>, depth: usize) -> Node<I::Notes> {
        match children.len() {
            0 => return Node::default(),
            _ if depth >= self.budget.limits.depth => return self.too_deep(),
            _ => {}
        }
        self.members(depth, "", |sink| give_children(children, &self.budget, sink)).0
    }

    fn too_deep(&self) -> Node<I::Notes> {
        Node { problems: vec![Problem::Depth(self.budget.limits.depth)], ..Node::default() }
    }

    /// A limit that ends the whole input is reported once, at the member that met it.
    pub(super) fn reportable(&self, mut problems: Vec<Problem>) -> Vec<Problem> {
        problems.retain(|problem| !problem.is_exhaustion() || !self.has_reported_limit.swap(true, Relaxed));
        problems
    }
}

fn not_opened<N: Default>(closed: &Closed) -> Node<N> {
    Node { kind: closed.kind.into(), problems: vec![Problem::NotOpened(closed.description.into())], ..Node::default() }
}
