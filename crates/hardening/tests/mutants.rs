//! Seeded damage to every kind of input.

use std::thread;

use npuscope_fixtures::Random;
use npuscope_hardening::SUBJECTS;

const MUTANTS: usize = 60;

#[test]
fn no_mutant_crashes_a_command() {
    thread::scope(|scope| {
        for subject in SUBJECTS {
            let mutate = move || {
                let (harness, samples, mut random) = (subject.harness(), (subject.samples)(), Random(11));
                // A sample that every command turns away, or a command that turns away every sample, tests nothing.
                let results: Vec<_> = samples.iter().map(|sample| harness.exercise(sample)).collect();
                let is_used = |command: usize| results.iter().any(|of_sample| of_sample[command].is_ok());
                assert!(results.iter().all(|of_sample| of_sample.iter().any(Result::is_ok)), "{results:#?}");
                assert!((0..results[0].len()).all(is_used), "{results:#?}");
                for sample in samples.iter().cycle().take(MUTANTS) {
                    harness.exercise(&random.mutate(sample));
                }
            };
            thread::Builder::new().name(subject.name.into()).spawn_scoped(scope, mutate).unwrap();
        }
    });
}
