//! Locking a mutex.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic in another thread does not keep this one out.
pub(crate) fn locked<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
