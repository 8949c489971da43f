use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use opsmith_core::run_on_pool;

/// Whether `count` workers can all be running at once.
fn workers_meet(count: usize) -> bool {
    let (arrived, met) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let deadline = Instant::now() + Duration::from_secs(60);
    run_on_pool(count, &|_| {
        arrived.fetch_add(1, Relaxed);
        while arrived.load(Relaxed) < count && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(1));
        }
        met.fetch_add(usize::from(arrived.load(Relaxed) == count), Relaxed);
    });
    met.into_inner() == count
}

#[test]
fn each_worker_runs_once_with_many_callers() {
    let caller = || {
        for round in 0..300 {
            let runs: Vec<_> = (0..round % 7).map(|_| AtomicUsize::new(0)).collect();
            run_on_pool(runs.len(), &|worker| _ = runs[worker].fetch_add(1, Relaxed));
            assert!(runs.iter().all(|count| count.load(Relaxed) == 1));
        }
    };
    thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(caller)));
}

#[test]
fn workers_run_together_after_sleeping_and_after_a_fork() {
    assert!(workers_meet(3));
    thread::sleep(Duration::from_millis(20));
    assert!(workers_meet(4));

    #[cfg(target_os = "linux")]
    // SAFETY: the child only starts threads, which glibc allows, and exits without unwinding.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::_exit(i32::from(!(opsmith_core::has_forked() && workers_meet(3))));
        }
        let mut status = -1;
        libc::waitpid(child, &mut status, 0);
        assert_eq!(status, 0);
    }
}
