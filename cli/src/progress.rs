//! A line on the terminal while one file takes long.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(250);

pub fn while_running<T>(label: String, work: impl FnOnce() -> T) -> T {
    if !io::stderr().is_terminal() {
        return work();
    }
    let (running, finished) = mpsc::channel::<()>();
    let ticker = thread::spawn(move || {
        let (start, mut width) = (Instant::now(), 0);
        while finished.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
            let line = format!("rawbuf: {label}, {:.1} s", start.elapsed().as_secs_f32());
            width = line.len();
            write!(io::stderr(), "\r{line}").ok();
        }
        if width > 0 {
            write!(io::stderr(), "\r{:width$}\r", "").ok();
        }
    });
    let result = work();
    drop(running);
    ticker.join().ok();
    result
}
