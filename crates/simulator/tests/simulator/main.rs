//! Programs built with the encoder, compared with plain arithmetic; and real models, compared with their references.

mod control;
mod dma;
mod elementwise;
mod faults;
mod matmul;
mod movement;
mod mutation;
mod real;
mod support;

/// The choice of vector code is made once in a process, so each other choice needs a process of its own.
#[test]
#[cfg(target_arch = "x86_64")]
fn narrower_vector_code_passes_the_same_tests() {
    for vectors in ["avx2", "baseline"] {
        let mut tests = std::process::Command::new(std::env::current_exe().unwrap());
        tests
            .args(["elementwise::", "matmul::", "movement::", "dma::"])
            .env(npuscope_tensor::Vectors::VARIABLE, vectors);
        let output = tests.output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success() && !report.contains(" 0 passed"), "with {vectors}: {report}");
    }
}
