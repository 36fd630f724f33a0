//! Exponential backoff, for everything that retries with growing pauses.

use std::time::Duration;

/// Pauses that start at `first` and double up to `max`.
#[derive(Clone, Copy)]
pub(crate) struct Backoff {
    pub first: Duration,
    pub max: Duration,
}

impl Backoff {
    /// The pause after this many failures in a row, counted from 1.
    pub(crate) fn after(self, failures: u32) -> Duration {
        self.first.saturating_mul(2_u32.saturating_pow(failures.saturating_sub(1))).min(self.max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_the_limit_and_stay_there() {
        let backoff = Backoff { first: Duration::from_secs(2), max: Duration::from_secs(300) };
        let pauses = [1, 2, 3, 8, 9, 33, u32::MAX].map(|count| backoff.after(count).as_secs());
        assert_eq!(pauses, [2, 4, 8, 256, 300, 300, 300]);
    }
}
