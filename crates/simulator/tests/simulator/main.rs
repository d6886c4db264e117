//! Programs built with the encoder, compared with plain arithmetic; and real models, compared with their references.

mod control;
mod dma;
mod elementwise;
mod faults;
mod matmul;
mod movement;
mod real;
mod support;
