//! Sharing a container's members between threads.

use std::sync::{Mutex, atomic::Ordering::Relaxed};

use super::{Walk, contentless, in_order, largest_first};
use crate::{
    Inspector, Names, Node, Problem,
    entry::{Data, Entry, Sink, Stop, Stored},
    memory::WHOLE,
    stream::Watched,
};

/// Below this size, waking another thread costs more than the member does.
const WORTH_SHARING: u64 = 8 << 10;

/// How many streamed bytes may wait for a thread. Past that, the reader does the work itself and so slows down.
const MOST_QUEUED: u64 = 16 << 20;

/// A member's place among its siblings, its name, and what is wrong with that name.
struct Label {
    index: usize,
    name: String,
    problems: Vec<Problem>,
}

impl Label {
    fn attach<N>(mut self, mut node: Node<N>) -> (usize, Node<N>) {
        self.problems.append(&mut node.problems);
        (self.index, Node { name: self.name, problems: self.problems, ..node })
    }
}

/// A walked member, with its place in the container.
type Numbered<Notes> = (usize, Node<Notes>);

/// The sink that walks each member: at once, on another thread, or when the container has been listed.
struct Members<'a, 'scope, I: Inspector> {
    walk: &'scope Walk<'scope, I>,
    scope: &'a rayon::Scope<'scope>,
    done: &'scope Mutex<Vec<Numbered<I::Notes>>>,
    depth: usize,
    prefix: &'a str,
    names: Names,
    count: usize,
    later: Vec<(u64, (Label, Stored))>,
    problems: Vec<Problem>,
}

impl<I: Inspector> Walk<'_, I> {
    /// Walks the members below `prefix` that `read` gives to its sink. The node holds them, and the container's problems.
    pub(super) fn members<T>(
        &self,
        depth: usize,
        prefix: &str,
        read: impl FnOnce(&mut dyn Sink) -> T,
    ) -> (Node<I::Notes>, T) {
        let done = Mutex::new(Vec::new());
        let depth = depth + 1;
        let (later, problems, result) = rayon::in_place_scope(|scope| {
            let (names, later, problems) = Default::default();
            let mut sink = Members { walk: self, scope, done: &done, depth, prefix, names, count: 0, later, problems };
            let result = read(&mut sink);
            (sink.later, sink.problems, result)
        });
        let mut children = done.into_inner().expect("a panic would have ended the scope");
        if later.len() > 1 {
            self.has_shared.store(true, Relaxed);
        }
        children.extend(largest_first(later, |(label, stored)| self.member(label, Data::Stored(stored), depth)));
        (Node { children: in_order(children), problems: self.reportable(problems), ..Node::default() }, result)
    }

    fn member(&self, label: Label, data: Data, depth: usize) -> (usize, Node<I::Notes>) {
        let node = match self.budget.exhausted() {
            Some(_) => contentless(Entry::file(data, 0)),
            None => data.open(&self.budget, |content| self.content(&label.name, content, depth)),
        };
        label.attach(node)
    }
}

impl<I: Inspector> Sink for Members<'_, '_, I> {
    fn entry(&mut self, name: &[u8], entry: Entry) -> Result<(), Stop> {
        let Self { walk, done, depth, .. } = *self;
        walk.budget.add_member()?;
        let (mut name, problems) = self.names.of_member(name);
        if !name.starts_with(self.prefix) {
            return Ok(());
        }
        name.drain(..self.prefix.len());
        let label = Label { index: self.count, name, problems };
        self.count += 1;
        let finish = move |child| done.lock().expect("adding a node cannot panic").push(child);
        match entry {
            Entry::File { data: Data::Stored(stored), .. } if walk.may_share => {
                self.later.push((stored.size(), (label, stored)))
            }
            Entry::File { data: Data::Stream { reader, size: Some(size @ ..=WHOLE) }, .. } => {
                let (bytes, problem) = walk.budget.memory.read_all(&mut Watched::new(reader, Some(size)), Some(size));
                let is_shared = walk.may_share && size >= WORTH_SHARING && walk.queued.load(Relaxed) < MOST_QUEUED;
                let job = move || {
                    let node = walk.buffered(&label.name, bytes, problem, depth);
                    finish(label.attach(node));
                };
                if is_shared {
                    walk.has_shared.store(true, Relaxed);
                    walk.queued.fetch_add(size, Relaxed);
                    self.scope.spawn(move |_| {
                        job();
                        walk.queued.fetch_sub(size, Relaxed);
                    });
                } else {
                    job();
                }
            }
            Entry::File { data, .. } => finish(walk.member(label, data, depth)),
            other => finish(label.attach(contentless(other))),
        }
        Ok(())
    }

    fn problem(&mut self, problem: Problem) {
        self.problems.push(problem);
    }
}
