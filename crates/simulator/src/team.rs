//! Threads that share the work inside one instruction.
//!
//! An instruction takes microseconds, which is too short for a work-stealing pool to wake up in. Helpers here spin for
//! a while between jobs, and each always serves the same partitions, which therefore stay in its cache.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::*};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};

use crate::simd::Aligned;

/// The partitions that are handed to a thread together. One Q7 core of the Pool engine serves as many.
pub(crate) const GROUP: usize = 16;
/// With more threads than this, some would have no group.
const MAX_THREADS: usize = 8;
/// How long a thread polls before it gives up its processor: some tens of microseconds.
const SPINS: u32 = 4000;

/// Working memory of one thread.
#[derive(Default)]
pub(crate) struct Scratch {
    pub values: Aligned<f32>,
    pub operand: Aligned<f32>,
    pub bytes: Aligned<u8>,
    pub staging: Aligned<u8>,
}

/// One thread's share of a job.
#[derive(Clone, Copy)]
pub(crate) struct Share {
    index: usize,
    of: usize,
}

impl Share {
    /// This share's groups of channels, out of `0..channels`.
    pub fn groups(self, channels: usize) -> impl Iterator<Item = Range<usize>> + Clone {
        (self.index * GROUP..channels).step_by(self.of * GROUP).map(move |start| start..channels.min(start + GROUP))
    }
}

type Job<'a> = &'a (dyn Fn(Share, &mut Scratch) + Sync);

const IDLE: u8 = 0;
const OFFERED: u8 = 1;
const TAKEN: u8 = 2;

/// Aligned so that polling one seat does not disturb the others.
#[derive(Default)]
#[repr(align(128))]
struct Seat {
    state: AtomicU8,
    job: Mutex<Option<Job<'static>>>,
}

#[derive(Default)]
struct Room {
    seats: [Seat; MAX_THREADS],
    closed: AtomicBool,
    failed: AtomicBool,
}

/// The calling thread and its helpers.
pub(crate) struct Team<'a> {
    room: &'a Room,
    helpers: Vec<Thread>,
    scratch: Scratch,
}

/// Locks a mutex that guards no invariant, so that an earlier panic does not matter.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `body` with a team of up to `threads` threads.
pub(crate) fn with_team<R>(threads: usize, body: impl FnOnce(&mut Team) -> R) -> R {
    let room = &Room::default();
    // A power of two divides the eight groups evenly.
    let size = 1 << threads.clamp(1, MAX_THREADS).ilog2();
    thread::scope(|scope| {
        let mut team = Team { room, helpers: Vec::new(), scratch: Scratch::default() };
        for index in 1..size {
            // A seat without a thread does no harm: the caller takes back every share that nobody claims.
            let helper = thread::Builder::new().spawn_scoped(scope, move || room.serve(Share { index, of: size }));
            team.helpers.push(helper.map_or_else(|_| thread::current(), |handle| handle.thread().clone()));
        }
        body(&mut team)
    })
}

impl Room {
    fn serve(&self, share: Share) {
        let seat = &self.seats[share.index];
        let mut scratch = Scratch::default();
        let mut spins = 0;
        while !self.closed.load(Acquire) {
            if seat.state.load(Relaxed) == OFFERED && seat.claim(TAKEN) {
                let job = lock(&seat.job).expect("a job is stored before it is offered");
                let work = std::panic::AssertUnwindSafe(|| job(share, &mut scratch));
                if std::panic::catch_unwind(work).is_err() {
                    self.failed.store(true, Relaxed);
                }
                seat.state.store(IDLE, Release);
                spins = 0;
            } else if spins < SPINS {
                spins += 1;
                std::hint::spin_loop();
            } else {
                thread::park();
                spins = 0;
            }
        }
    }
}

impl Seat {
    fn claim(&self, next: u8) -> bool {
        self.state.compare_exchange(OFFERED, next, Acquire, Relaxed).is_ok()
    }
}

/// Ends a job, even on a panic: afterwards no helper is running it or can start it.
struct Join<'a>(&'a [Seat]);

impl Drop for Join<'_> {
    fn drop(&mut self) {
        for seat in self.0 {
            let mut spins = 0;
            while seat.state.load(Acquire) != IDLE && !seat.claim(IDLE) {
                spins += 1;
                if spins < SPINS { std::hint::spin_loop() } else { thread::yield_now() }
            }
        }
    }
}

impl Team<'_> {
    /// The calling thread's working memory.
    pub fn scratch(&mut self) -> &mut Scratch {
        &mut self.scratch
    }

    /// Calls `job` once for each share. Unless `split`, there is one share, which has all the groups.
    pub fn run(&mut self, split: bool, job: Job<'_>) {
        if !split || self.helpers.is_empty() {
            return job(Share { index: 0, of: 1 }, &mut self.scratch);
        }
        let of = self.helpers.len() + 1;
        let seats = &self.room.seats[1..of];
        let join = Join(seats);
        // SAFETY: a helper uses the job only between claiming its seat and idling it, and `join` outlasts both.
        let erased = unsafe { std::mem::transmute::<Job<'_>, Job<'static>>(job) };
        for (seat, helper) in seats.iter().zip(&self.helpers) {
            *lock(&seat.job) = Some(erased);
            seat.state.store(OFFERED, Release);
            helper.unpark();
        }
        job(Share { index: 0, of }, &mut self.scratch);
        // A helper that is asleep, or has lost its processor, must not hold up the run.
        for (index, seat) in (1..).zip(seats) {
            if seat.state.load(Relaxed) == OFFERED && seat.claim(IDLE) {
                job(Share { index, of }, &mut self.scratch);
            }
        }
        drop(join);
        assert!(!self.room.failed.load(Relaxed), "a simulator thread panicked");
    }
}

impl Drop for Team<'_> {
    fn drop(&mut self) {
        self.room.closed.store(true, Release);
        self.helpers.iter().for_each(Thread::unpark);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;

    use super::*;

    #[test]
    fn every_channel_is_served_once_whatever_the_team_size() {
        for threads in [1, 2, 3, 8, 64] {
            let served: [AtomicUsize; 100] = std::array::from_fn(|_| AtomicUsize::new(0));
            with_team(threads, |team| {
                for _ in 0..50 {
                    team.run(true, &|share, _| {
                        for channel in share.groups(served.len()).flatten() {
                            served[channel].fetch_add(1, Relaxed);
                        }
                    });
                }
            });
            assert!(served.iter().all(|count| count.load(Relaxed) == 50), "{threads} threads");
        }
    }
}
