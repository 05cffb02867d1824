//! Working ahead on several threads, while results are taken in order.

use std::collections::VecDeque;
use std::thread::ScopedJoinHandle;

pub fn joined<T>(thread: ScopedJoinHandle<T>) -> T {
    thread
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Gives `take` what `make` makes of each item, in order. At most `jobs` items are being made or taken at once.
pub fn in_order<I: Send, T: Send, E>(
    items: impl IntoIterator<Item = I>,
    jobs: usize,
    make: impl Fn(I) -> T + Sync,
    mut take: impl FnMut(T) -> Result<(), E>,
) -> Result<(), E> {
    std::thread::scope(|scope| {
        let (mut running, make) = (VecDeque::new(), &make);
        for item in items {
            running.push_back(scope.spawn(move || make(item)));
            if running.len() >= jobs {
                running.pop_front().map(joined).map_or(Ok(()), &mut take)?;
            }
        }
        running.into_iter().map(joined).try_for_each(take)
    })
}
