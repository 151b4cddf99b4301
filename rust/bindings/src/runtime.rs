//! Running core work: the thread count, the GIL and Ctrl-C.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use covara::Context;
use covara::parallel::Interrupt;
use pyo3::prelude::*;

use crate::errors::OrRaise;

static PROCESS_THREADS: AtomicUsize = AtomicUsize::new(1);

thread_local! {
    /// Set inside `with covara.threads(n)`, so that blocks on different threads stay apart.
    static LOCAL_THREADS: Cell<Option<usize>> = const { Cell::new(None) };
}

fn thread_count() -> usize {
    LOCAL_THREADS.get().unwrap_or_else(|| PROCESS_THREADS.load(Ordering::Relaxed))
}

/// Runs `work` without the GIL, on the configured threads. A signal handler's exception stops it.
pub fn run<T: Send>(
    py: Python,
    work: impl FnOnce(Context) -> covara::Result<T> + Send,
) -> PyResult<T> {
    let raised = OnceLock::new();
    let poll = || {
        let outcome = Python::try_attach(|py| py.check_signals());
        outcome.and_then(Result::err).is_some_and(|error| raised.set(error).is_ok())
    };
    let interrupt = Interrupt::new(&poll);
    let context = Context::new(thread_count()).interrupted_by(&interrupt);
    let outcome = py.detach(|| work(context));
    raised.into_inner().map_or_else(|| outcome.or_raise(), Err)
}

/// The `numbers` of work that may be long, whatever its size.
pub const LONG: usize = usize::MAX;

/// As [`run`], but work on so few `numbers` that releasing the GIL would show keeps it.
pub fn run_sized<T: Send>(
    py: Python,
    numbers: usize,
    work: impl FnOnce(Context) -> covara::Result<T> + Send,
) -> PyResult<T> {
    if numbers <= 1024 { work(Context::new(1)).or_raise() } else { run(py, work) }
}

#[pymodule]
pub mod runtime {
    use super::*;

    #[pyfunction]
    fn get_threads() -> usize {
        thread_count()
    }

    #[pyfunction]
    fn set_threads(count: usize) {
        match LOCAL_THREADS.get() {
            Some(_) => LOCAL_THREADS.set(Some(count)),
            None => PROCESS_THREADS.store(count, Ordering::Relaxed),
        }
    }

    #[pyfunction]
    fn swap_local_threads(count: Option<usize>) -> Option<usize> {
        LOCAL_THREADS.replace(count)
    }

    #[pyfunction]
    fn available_cpus() -> usize {
        Context::default().threads()
    }

    #[pyfunction]
    fn instruction_set() -> PyResult<&'static str> {
        Ok(covara::instruction_set().or_raise()?.name())
    }

    #[pyfunction]
    fn version() -> &'static str {
        env!("CARGO_PKG_VERSION")
    }
}
