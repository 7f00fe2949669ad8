//! How far each feature varies, which times its weight is its influence.

use monolayer_core::Float;
use monolayer_parallel::Threads;

use crate::data::{Dataset, Storage, typed};
use crate::engine::thread_count;
use crate::error::Result;

impl Dataset<'_> {
    /// Each feature's weighted standard deviation, as [`Fit::deviations`](crate::Fit::deviations) is in training.
    pub fn deviations(&self, threads: Option<usize>) -> Result<Vec<f64>> {
        fn of<T: Float>(storage: Storage<T>, data: &Dataset, threads: &Threads) -> Vec<f64> {
            let moments =
                storage.moments(data.weights.map(T::narrow_all).as_deref(), data.selected(), threads);
            (0..storage.width()).map(|column| moments.deviation(column)).collect()
        }
        self.check(0)?;
        let threads = Threads::new(thread_count(threads)?);
        Ok(typed!(self.matrix.values, storage => of(storage, self, &threads)))
    }
}
