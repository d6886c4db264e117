//! A progress line on standard error, for a person who is waiting at a terminal.

use std::{
    io::{self, IsTerminal},
    sync::mpsc::{RecvTimeoutError, channel},
    thread,
    time::Duration,
};

use indicatif::{ProgressBar, ProgressStyle};
use npuscope_core::{Progress, ledger::text};

/// Most commands are done before this, and then nothing flickers.
const QUIET_START: Duration = Duration::from_millis(400);
const REFRESH: Duration = Duration::from_millis(100);

/// Runs `work`, showing `progress` meanwhile.
pub fn shown_during<T>(progress: &Progress, work: impl FnOnce() -> T) -> T {
    if !io::stderr().is_terminal() {
        return work();
    }
    thread::scope(|scope| {
        let (_working, finished) = channel::<()>();
        scope.spawn(move || {
            let bar = ProgressBar::new_spinner();
            let mut wait = QUIET_START;
            while finished.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                update(&bar, progress);
                wait = REFRESH;
            }
            bar.finish_and_clear();
        });
        work()
    })
}

fn update(bar: &ProgressBar, progress: &Progress) {
    match progress.steps() {
        Some((done, total)) => {
            bar.set_style(
                ProgressStyle::with_template("{wide_bar} {percent}% {elapsed}").expect("the template is valid"),
            );
            bar.set_length(total);
            bar.set_position(done);
        }
        None => bar.set_message(format!("{} read", text::size(progress.bytes()))),
    }
    bar.tick();
}
