//! A call into a wedged driver never returns, and that is when people most need an answer.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

/// Without the persistence daemon, a healthy driver can take seconds for each GPU to wake.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Does `work` on another thread, and leaves it behind if it takes longer than `patience`.
pub fn within<Outcome: Send + 'static>(patience: Duration, work: fn() -> Outcome) -> Option<Outcome> {
    let (done, outcome) = mpsc::channel();
    match thread::Builder::new().spawn(move || drop(done.send(work()))) {
        Ok(_) => outcome.recv_timeout(patience).ok(),
        Err(_) => Some(work()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_up_only_on_work_that_never_ends() {
        assert_eq!(within(PATIENCE, || 7), Some(7));
        assert_eq!(within(Duration::from_millis(1), || thread::sleep(Duration::MAX)), None);
    }
}
