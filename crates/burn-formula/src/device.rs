//! What the engine knows about back ends.

use std::cell::Cell;

use burn::tensor::Device;

thread_local! {
    static PLAIN_ONLY: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work` with the fast path off on this thread, to compare the two paths.
pub fn with_plain_path<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            PLAIN_ONLY.set(self.0);
        }
    }
    let _restore = Restore(PLAIN_ONLY.replace(true));
    work()
}

#[cfg(any(feature = "flex", feature = "wgpu"))]
pub(crate) fn fast_path_allowed() -> bool {
    !PLAIN_ONLY.get()
}

/// A user's own `burn` dependency can turn on the CPU back end without our feature for it.
#[cfg(not(any(feature = "flex", target_family = "wasm")))]
pub(crate) fn warn_of_slow_path(device: &Device) {
    static CHECKED: std::sync::Mutex<Vec<Device>> = std::sync::Mutex::new(Vec::new());
    let Ok(mut checked) = CHECKED.lock() else { return };
    let device = device.clone().without_autodiff();
    if !checked.contains(&device) {
        if format!("{device:?}").contains("Flex") {
            eprintln!(
                "warning: losses and regularizers are many times slower on this device without \
                 the `flex` feature of burn-losses or burn-regularization; turn it on"
            );
        }
        checked.push(device);
    }
}

/// Whether `device` is one of the CPU back ends, where reading a tensor makes nobody wait.
pub fn is_host(device: &Device) -> bool {
    let device = device.clone().without_autodiff();
    ["flex", "ndarray"].into_iter().any(|name| host_device(name).as_ref() == Some(&device))
}

/// Whether a gradient can flow into `tensor`. Without the `autodiff` feature Burn may lack the
/// means to ask, and any tensor on an autodiff device counts.
pub fn is_tracked<const D: usize>(tensor: &burn::Tensor<D>) -> bool {
    #[cfg(feature = "autodiff")]
    return tensor.is_tracked();
    #[cfg(not(feature = "autodiff"))]
    return tensor.is_autodiff();
}

/// The back end that Cargo's features choose: `wgpu`, or else `ndarray`, or else `flex`.
pub fn backend_name() -> &'static str {
    if cfg!(feature = "wgpu") {
        "wgpu"
    } else if cfg!(feature = "ndarray") {
        "ndarray"
    } else {
        "flex"
    }
}

/// The device of the back end called `flex`, `ndarray` or `wgpu`, and never another in its place.
///
/// # Errors
///
/// Says what to do if the back end is not compiled in, or if wgpu finds no adapter.
pub fn named_device(name: &str) -> Result<Device, String> {
    #[cfg(all(feature = "wgpu", not(target_family = "wasm")))]
    if name == "wgpu" {
        // wgpu can be set up only once in a process.
        static WGPU: std::sync::LazyLock<Result<Device, String>> = std::sync::LazyLock::new(|| {
            Device::wgpu_options().init().map_err(|error| {
                let cause = error.to_string().replace('\n', " ");
                format!(
                    "wgpu found no usable adapter: install your GPU's Vulkan driver, or Mesa's \
                     software one (Debian: apt install mesa-vulkan-drivers libvulkan1), or build \
                     without the wgpu feature to use the CPU ({cause})"
                )
            })
        });
        return WGPU.clone();
    }
    host_device(name).ok_or_else(|| {
        format!("no back end {name:?} is compiled in: flex, ndarray and wgpu each have a feature")
    })
}

fn host_device(name: &str) -> Option<Device> {
    match name {
        #[cfg(feature = "flex")]
        "flex" => Some(Device::flex()),
        #[cfg(feature = "ndarray")]
        #[allow(deprecated)]
        "ndarray" => Some(Device::ndarray()),
        _ => None,
    }
}
