//! Reading everything below an input, in parallel, into a tree of [`Node`]s.

mod file;
mod members;

use std::{
    cmp::Reverse,
    path::Path,
    sync::{
        LazyLock, Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
};

use bytes::Bytes;
use rayon::prelude::*;

use crate::{
    Input, Inspector, Limits, Node, Problem, Unpacker,
    containers::directory::{self, Item},
    entry::Entry,
    limits::Budget,
    locate::Target,
};

/// Each level of nesting takes stack, and a waiting thread starts other work on top of its own.
static POOL: LazyLock<Option<rayon::ThreadPool>> =
    LazyLock::new(|| rayon::ThreadPoolBuilder::new().stack_size(Limits::DEEPEST * (64 << 10)).build().ok());

/// The walk of one input file.
struct Walk<'a, I> {
    inspector: &'a I,
    budget: Budget,
    /// Whether members may go to other threads, and whether any did.
    may_share: bool,
    has_shared: AtomicBool,
    /// Bytes that were read from streams and wait for a thread.
    queued: AtomicU64,
    has_reported_limit: AtomicBool,
}

impl<I: Inspector> Unpacker<'_, I> {
    /// Reads and hashes everything below `input`. The result does not depend on the number of threads.
    pub fn walk(&self, input: &Input) -> Node<I::Notes> {
        let walk = || match &input.target {
            Target::Directory(root) => self.walk_directory(root),
            Target::File(bytes) => self.walk_file(bytes, input.file_name(), None),
            Target::Folder { archive, prefix } => self.walk_file(archive, "", Some(prefix)),
        };
        let node = POOL.as_ref().map_or_else(walk, |pool| pool.install(walk));
        Node { name: input.path.clone(), ..node }
    }

    fn walk_directory(&self, root: &Path) -> Node<I::Notes> {
        let folder = Node { kind: Node::<()>::DIRECTORY.into(), ..Node::default() };
        let (items, is_whole) = match directory::list(root, self.limits.members) {
            Ok(listing) => listing,
            Err(problem) => return Node { problems: vec![problem], ..folder },
        };
        let mut files = Vec::new();
        let mut children = Vec::with_capacity(items.len());
        for (index, (name, item)) in items.into_iter().enumerate() {
            match item {
                Item::File { path, size } => files.push((size, (index, name, path))),
                Item::Other(entry) => children.push((index, Node { name, ..contentless(entry) })),
            }
        }
        children.extend(largest_first(files, |(index, name, path)| {
            let node = match self.memory.read_file(&path) {
                Ok(bytes) => self.walk_file(&bytes, &name, None),
                Err(problem) => contentless(Entry::Unreadable(problem)),
            };
            (index, Node { name, ..node })
        }));
        let problems = (!is_whole).then_some(Problem::Members(self.limits.members)).into_iter().collect();
        Node { children: in_order(children), problems, ..folder }
    }

    fn walk_file(&self, bytes: &Bytes, name: &str, folder: Option<&str>) -> Node<I::Notes> {
        let attempt = |may_share| {
            let walk = Walk {
                inspector: self.inspector,
                budget: self.budget(bytes.len()),
                may_share,
                has_shared: false.into(),
                queued: 0.into(),
                has_reported_limit: false.into(),
            };
            let node = match folder {
                Some(prefix) => walk.folder(bytes, prefix),
                None => walk.whole(name, bytes.clone(), 0),
            };
            (node, walk.budget.exhausted().is_some() && walk.has_shared.load(Relaxed))
        };
        match attempt(true) {
            (node, false) => node,
            // Which member meets a limit depends on the race between threads. One thread gives one answer.
            raced => {
                drop(raced);
                attempt(false).0
            }
        }
    }
}

/// The node of an entry that has no bytes to read.
fn contentless<N: Default>(entry: Entry) -> Node<N> {
    let (kind, link, problem) = match entry {
        Entry::Symlink(target) => ("symlink", Some(target), None),
        Entry::Hardlink(target) => ("hardlink", Some(target), None),
        Entry::Device => ("device", None, None),
        Entry::Unreadable(problem) => ("unread", None, Some(problem)),
        Entry::File { .. } => ("unread", None, None),
    };
    Node { kind: kind.into(), link, problems: problem.into_iter().collect(), ..Node::default() }
}

/// Works through sized jobs on all threads. The largest start first, so that none is left to run alone at the end.
fn largest_first<J: Send, T: Send>(mut jobs: Vec<(u64, J)>, work: impl Fn(J) -> T + Sync) -> Vec<T> {
    jobs.sort_by_key(|(size, _)| Reverse(*size));
    let workers = rayon::current_num_threads().min(jobs.len());
    let queue = Mutex::new(jobs.into_iter());
    let next = || queue.lock().expect("taking a job cannot panic").next();
    (0..workers).into_par_iter().flat_map_iter(|_| std::iter::from_fn(&next).map(|(_, job)| work(job))).collect()
}

fn in_order<T>(mut numbered: Vec<(usize, T)>) -> Vec<T> {
    numbered.sort_unstable_by_key(|(index, _)| *index);
    numbered.into_iter().map(|(_, item)| item).collect()
}
