//! The exact solvers alone: the 99th percentile of the wait at 200 requests a second, held 20 ms, in a pool of 6.

#![cfg_attr(target_os = "none", no_std, no_main)]

use poolgauge_kernel::solve::Solution;
use poolgauge_kernel::{Hold, Measure, Model, Pool, Workload};

fn p99_wait(model: &Model) -> Option<f64> {
    Solution::new(model).ok()?.wait_measures().get(Measure::WaitP99)
}

poolgauge_board::demonstrate!("p99_us", || {
    let workload = Workload::Open { rate: 200.0, bursts: None, hold: Hold::Exponential(0.020) };
    // As if read at run time, so that every solver of the `solve` feature is linked.
    let model = core::hint::black_box(Model { workload, pool: Pool::new(6) });
    Some((p99_wait(&model)? * 1e6) as u64)
});
