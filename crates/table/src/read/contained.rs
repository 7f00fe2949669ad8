//! The decoders of binary formats panic on some damaged files. Here that becomes an error.

use std::{
    cell::Cell,
    panic::{self, AssertUnwindSafe},
    sync::Once,
};

use crate::{Result, error::fail};

thread_local! {
    static IS_CONTAINED: Cell<bool> = const { Cell::new(false) };
}

/// Runs `decode`, whose state must not be used after an error. `what` names the file.
pub(crate) fn contained<T>(what: &str, decode: impl FnOnce() -> Result<T>) -> Result<T> {
    static HOOK: Once = Once::new();
    // Any other panic is reported as it was before.
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_CONTAINED.get() {
                report(panic);
            }
        }));
    });
    IS_CONTAINED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(decode));
    IS_CONTAINED.set(false);
    outcome.unwrap_or_else(|_| fail!("{what} is damaged: its data cannot be decoded"))
}
