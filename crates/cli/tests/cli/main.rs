//! End-to-end tests of the `npuscope` command. They share one binary, because linking is the slow part.
//!
//! Ignored tests read real files. Those named `real_*` run in CI; those named `manual_*` need files that it lacks.

mod containers;
mod damage;
mod extract;
mod scan;
mod support;
