//! Working ahead on several threads, while results are taken in order.

use std::collections::VecDeque;
use std::thread::ScopedJoinHandle;

/// Waits for a thread's result. If the thread panicked, the panic goes on in this one.
pub fn joined<T>(thread: ScopedJoinHandle<T>) -> T {
    thread
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Runs `make` on each item in a thread of its own, and gives the results to `take` in the order of
/// the items.
///
/// At most `jobs` items are being made or taken at once. Once `take` fails, no more are started.
pub fn in_order<I: Send, T: Send, E>(
    items: impl IntoIterator<Item = I>,
    jobs: usize,
    make: impl Fn(I) -> T + Sync,
    mut take: impl FnMut(T) -> Result<(), E>,
) -> Result<(), E> {
    std::thread::scope(|scope| {
        // Each thread takes a copy of this reference, and not the function itself.
        let make = &make;
        let mut running = VecDeque::new();
        for item in items {
            running.push_back(scope.spawn(move || make(item)));
            if running.len() >= jobs
                && let Some(oldest) = running.pop_front()
            {
                take(joined(oldest))?;
            }
        }
        for thread in running {
            take(joined(thread))?;
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::in_order;

    #[test]
    fn results_are_taken_in_order_until_the_first_error() {
        let mut taken = Vec::new();
        let take = |number: u32| {
            taken.push(number);
            if number == 40 { Err("stop") } else { Ok(()) }
        };
        assert_eq!(in_order(1..10, 3, |item: u32| item * 10, take), Err("stop"));
        assert_eq!(taken, [10, 20, 30, 40]);
    }
}
