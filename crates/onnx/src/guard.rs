//! Turns tract's errors and panics into messages.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use tract_onnx::prelude::TractResult;

/// tract's errors can quote whole tensors.
const LONGEST_MESSAGE: usize = 300;

thread_local! {
    static INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Calls tract, which indexes and unwraps on the assumption that a model is well formed.
///
/// Whatever `call` was changing must be dropped if it fails.
pub(crate) fn guarded<T>(call: impl FnOnce() -> TractResult<T>) -> Result<T, String> {
    static QUIETEN: Once = Once::new();
    QUIETEN.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !INSIDE.get() {
                report(panic);
            }
        }));
    });
    let was_inside = INSIDE.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(call));
    INSIDE.set(was_inside);
    match outcome {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(error)) if error.chain().count() > 1 => {
            Err(format!("{}: {}", first_line(&error.to_string()), first_line(&error.root_cause().to_string())))
        }
        Ok(Err(error)) => Err(first_line(&error.to_string())),
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
            Err(first_line(text.unwrap_or("an assertion of tract's failed")))
        }
    }
}

fn first_line(text: &str) -> String {
    text.chars().take_while(|&character| character != '\n').take(LONGEST_MESSAGE).collect()
}
