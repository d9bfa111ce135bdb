//! Counts kernel launches, which shows how well work fuses even without a GPU.

use std::sync::{Arc, Mutex};

use burn::cubecl::logging::{LaunchObservation, LaunchObserver};
use burn::tensor::Device;

#[derive(Default)]
struct Names(Mutex<Vec<&'static str>>);

impl LaunchObserver for Names {
    fn launched(&self, kernel: &'static str) {
        self.0.lock().expect("nobody panics with the names").push(kernel);
    }
}

/// The kernels that the whole process launches while `work` runs and its result is computed.
pub fn kernel_launches<T>(device: &Device, work: impl FnOnce() -> T) -> Vec<&'static str> {
    let sync = || device.sync().expect("the device works");
    sync();
    let names = Arc::new(Names::default());
    let _observation = LaunchObservation::new(names.clone());
    let _result = work();
    sync();
    std::mem::take(&mut names.0.lock().expect("nobody panics with the names"))
}
