//! Threads and interruption.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use arc_swap::ArcSwapOption;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Error, Result};

/// How often the caller is asked whether to stop.
const POLL_INTERVAL: Duration = Duration::from_millis(40);

/// One thread's work. It takes tasks from its argument until there are none.
type Job<'a, T> = &'a (dyn Fn(&mut dyn FnMut() -> Result<Option<T>>) -> Result<()> + Sync);

/// The thread count of one call, and the means to interrupt it.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    threads: usize,
    interrupt: Option<&'a Interrupt<'a>>,
}

/// Asks the caller, now and then and only on the thread that made it, whether to stop.
pub struct Interrupt<'a> {
    requested: &'a (dyn Fn() -> bool + Sync),
    owner: ThreadId,
    last_poll: Mutex<Option<Instant>>,
    stopped: AtomicBool,
}

impl<'a> Interrupt<'a> {
    /// Work stops soon after `requested` first returns true.
    pub fn new(requested: &'a (dyn Fn() -> bool + Sync)) -> Self {
        Self {
            requested,
            owner: thread::current().id(),
            last_poll: Mutex::new(None),
            stopped: AtomicBool::new(false),
        }
    }

    fn should_stop(&self) -> bool {
        if !self.stopped.load(Ordering::Relaxed) && thread::current().id() == self.owner {
            let now = Instant::now();
            let mut last_poll = lock(&self.last_poll);
            if now - *last_poll.get_or_insert(now) >= POLL_INTERVAL {
                *last_poll = Some(now);
                self.stopped.store((self.requested)(), Ordering::Relaxed);
            }
        }
        self.stopped.load(Ordering::Relaxed)
    }
}

impl Default for Context<'_> {
    /// Every CPU that the process may use.
    fn default() -> Self {
        Self::new(thread::available_parallelism().map_or(1, usize::from))
    }
}

impl<'a> Context<'a> {
    /// Runs on at most `threads` threads, the caller's among them.
    pub fn new(threads: usize) -> Self {
        Self { threads: threads.max(1), interrupt: None }
    }

    /// The same threads, stopping with [`Error::Interrupted`] when `interrupt` says so.
    pub fn interrupted_by(self, interrupt: &'a Interrupt<'a>) -> Self {
        Self { interrupt: Some(interrupt), ..self }
    }

    /// The most threads that work may use.
    pub fn threads(self) -> usize {
        self.threads
    }

    /// One thread and the same interruption, for use inside a task.
    pub fn serial(self) -> Self {
        Self { threads: 1, ..self }
    }

    /// Fails if the caller wants to stop. Long loops call this every few milliseconds.
    pub fn check(self) -> Result<()> {
        match self.interrupt {
            Some(interrupt) if interrupt.should_stop() => Err(Error::Interrupted),
            _ => Ok(()),
        }
    }

    /// Runs `work` on every task. See [`Context::fold`].
    pub fn for_each<T>(
        self,
        tasks: impl Iterator<Item = T> + Send,
        work: impl Fn(T) -> Result<()> + Sync,
    ) -> Result<()> {
        if self.workers(&tasks) <= 1 {
            let checked = |order| if order > 0 { self.check() } else { Ok(()) };
            return tasks
                .enumerate()
                .try_for_each(|(order, task)| checked(order).and_then(|()| work(task)));
        }
        self.fold(tasks, || Ok(()), |(), task| work(task)).map(drop)
    }

    /// Runs `work` on every task, with one state from `init` per thread, and returns the states.
    ///
    /// Tasks are taken in order, and the error of the earliest that fails is the one returned.
    /// A task should last from tens of microseconds to tens of milliseconds.
    pub fn fold<T, State: Send>(
        self,
        mut tasks: impl Iterator<Item = T> + Send,
        init: impl Fn() -> Result<State> + Sync,
        work: impl Fn(&mut State, T) -> Result<()> + Sync,
    ) -> Result<Vec<State>> {
        let states = Mutex::new(Vec::new());
        self.share(&mut tasks, &|next| {
            let mut state = init()?;
            while let Some(task) = next()? {
                work(&mut state, task)?;
            }
            lock(&states).push(state);
            Ok(())
        })?;
        Ok(states.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    /// Runs `job` on each worker, and returns the failure of the earliest task. It is compiled once
    /// for each type of task, and not for each kernel.
    fn share<T>(self, tasks: &mut (dyn Iterator<Item = T> + Send), job: Job<T>) -> Result<()> {
        let workers = self.workers(&tasks);
        let (queue, failures) = (Mutex::new(Some(tasks.enumerate())), Mutex::new(Vec::new()));
        self.on_threads(workers, &|| {
            let mut order = 0;
            let outcome = job(&mut || {
                let Some((number, task)) = lock(&queue).as_mut().and_then(Iterator::next) else {
                    return Ok(None);
                };
                order = number;
                if order > 0 { self.check().map(|()| Some(task)) } else { Ok(Some(task)) }
            });
            *lock(&queue) = None;
            lock(&failures).extend(outcome.err().map(|error| (order, error)));
        })?;
        let earliest = lock(&failures).drain(..).min_by_key(|(order, _)| *order);
        earliest.map_or(Ok(()), |(_, error)| Err(error))
    }

    fn workers(self, tasks: &impl Iterator) -> usize {
        self.threads.min(tasks.size_hint().1.unwrap_or(usize::MAX))
    }

    /// Runs `job` on `workers` threads at once. The caller is one, so that it can poll.
    fn on_threads(self, workers: usize, job: &(dyn Fn() + Sync)) -> Result<()> {
        if workers <= 1 {
            job();
            return Ok(());
        }
        let pool = &*pool(self.threads)?;
        let (running, finished) = mpsc::channel::<()>();
        pool.threads.in_place_scope(|scope| {
            // Only idle threads are enlisted, so a short call never queues behind a long one.
            for _ in (1..workers).take_while(|_| pool.reserve()) {
                let running = running.clone();
                scope.spawn(move |_| {
                    job();
                    pool.idle.fetch_add(1, Ordering::Relaxed);
                    drop(running);
                });
            }
            drop(running);
            job();
            // The last tasks may be long, and only this thread can hear an interrupt for them.
            let began = Instant::now();
            while finished.try_recv() == Err(mpsc::TryRecvError::Empty) {
                if began.elapsed() < Duration::from_micros(200) {
                    std::hint::spin_loop();
                } else {
                    let _ = finished.recv_timeout(POLL_INTERVAL);
                    let _ = self.check();
                }
            }
        });
        self.check()
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Pool {
    process: u32,
    threads: ThreadPool,
    /// How many more threads may be enlisted. A caller works too, so one is held back.
    idle: AtomicUsize,
}

impl Pool {
    fn reserve(&self) -> bool {
        let take_one = |idle: usize| idle.checked_sub(1);
        self.idle.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take_one).is_ok()
    }
}

/// This process's pool. It is held without a lock, which a fork could copy while taken.
fn pool(size: usize) -> Result<Arc<Pool>> {
    static CURRENT: ArcSwapOption<Pool> = ArcSwapOption::const_empty();
    let process = std::process::id();
    if let Some(pool) = CURRENT.load_full() {
        if pool.process != process {
            // Its threads stayed in the parent, so dropping it would wait on them.
            std::mem::forget(pool);
        } else if pool.threads.current_num_threads() >= size {
            return Ok(pool);
        }
    }
    let threads = ThreadPoolBuilder::new()
        .num_threads(size)
        .thread_name(|index| format!("covara-{index}"))
        .build()
        .map_err(|cause| match crate::simd::require_room(size, 4 << 20) {
            Err(no_room_for_stacks) => no_room_for_stacks,
            Ok(()) => Error::Invalid(format!("cannot start {size} threads: {cause}")),
        })?;
    let pool = Arc::new(Pool { process, threads, idle: AtomicUsize::new(size - 1) });
    CURRENT.store(Some(pool.clone()));
    Ok(pool)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_task_runs_once() {
        for threads in [1, 2, 7] {
            let add = |sum: &mut u64, task| {
                *sum += task;
                Ok(())
            };
            let sums = Context::new(threads).fold(0..1000u64, || Ok(0), add).unwrap();
            assert_eq!(sums.iter().sum::<u64>(), 499_500);
        }
    }

    #[test]
    fn the_earliest_error_wins() {
        let outcome = Context::new(7).for_each(0..1000, |task| match task {
            ..100 => Ok(()),
            _ => Err(Error::Invalid(task.to_string())),
        });
        assert_eq!(outcome, Err(Error::Invalid("100".into())));
    }

    #[test]
    fn an_interrupt_ends_endless_work() {
        let interrupt = Interrupt::new(&|| true);
        let outcome = Context::new(2).interrupted_by(&interrupt).for_each(0u64.., |_| Ok(()));
        assert_eq!(outcome, Err(Error::Interrupted));
    }
}
