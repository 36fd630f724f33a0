//! Work that other cores do ahead of the thread that wants it, and that it takes in order.

use std::{
    collections::VecDeque,
    sync::{LazyLock, mpsc},
};

use rayon_core::{ThreadPool, ThreadPoolBuilder};

/// One thread takes all the results, and could not keep up with more.
const THREADS_MAX: usize = 4;
/// Enough to keep a thread busy. Results that wait longer have left the processor's cache.
const JOBS_PER_THREAD: usize = 2;

/// If threads cannot be had, each job is done by its caller.
static POOL: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    let threads = std::thread::available_parallelism().ok()?.get().min(THREADS_MAX);
    ThreadPoolBuilder::new().num_threads(threads).build().ok()
});

pub(crate) struct Ahead<T> {
    results: VecDeque<mpsc::Receiver<T>>,
    has_begun: bool,
}

impl<T> Default for Ahead<T> {
    fn default() -> Self {
        Self { results: VecDeque::new(), has_begun: false }
    }
}

impl<T: Send + 'static> Ahead<T> {
    pub(crate) fn has_room(&self) -> bool {
        let waiting = self.results.len();
        waiting < JOBS_PER_THREAD
            || POOL
                .as_ref()
                .is_some_and(|pool| waiting < JOBS_PER_THREAD * pool.current_num_threads())
    }

    /// The first job is done on the spot, so that short work starts no thread.
    pub(crate) fn push(&mut self, job: impl FnOnce() -> T + Send + 'static) {
        let (give, result) = mpsc::sync_channel(1);
        let job = move || drop(give.send(job()));
        match std::mem::replace(&mut self.has_begun, true).then(|| POOL.as_ref()).flatten() {
            Some(pool) => pool.spawn(job),
            None => job(),
        }
        self.results.push_back(result);
    }

    /// Waits for the oldest job.
    pub(crate) fn pop(&mut self) -> Option<T> {
        self.results.pop_front().map(|result| result.recv().expect("a panic in the pool aborts"))
    }
}
