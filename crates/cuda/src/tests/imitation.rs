//! What only the imitation of the driver can stage: its faults, and a fork.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};
use std::num::NonZero;

use cudarc::driver::{result, sys};
use monolayer_core::{Backend, BackendError, Data, Level, Sums, Want};
use monolayer_parallel::{Parallel, Threads};

use super::{assert_same, data, noise};
use crate::Cuda;
use crate::device::Device;

/// A function that `imitation/driver.cpp` adds to the driver's.
///
/// # Safety
/// `F` is that function's type.
unsafe fn control<F: Copy>(name: &CStr) -> F {
    // SAFETY: the caller gives the type, and the library is never unloaded.
    *unsafe { sys::culib().get(name.to_bytes_with_nul()) }.expect("the driver should be the imitation")
}

/// Makes the driver go wrong, for this thread only.
fn set_fault(fault: &CStr) {
    // SAFETY: this is its type.
    let set = unsafe { control::<extern "C" fn(*const c_char)>(c"imitation_set_fault") };
    set(fault.as_ptr());
}

/// Opens `data` on this thread alone, and also gives the bytes that this sent to the device.
fn open<'a>(data: &Data<'a, f64>) -> (Result<Cuda<'a, f64>, BackendError>, usize) {
    // SAFETY: this is its type.
    let uploaded = unsafe { control::<extern "C" fn() -> usize>(c"imitation_uploaded_bytes") };
    let (before, kernels) = (uploaded(), monolayer_simd::kernels(Level::new()));
    (Cuda::new(&kernels, data.clone(), Threads::new(NonZero::new(1))), uploaded() - before)
}

fn sums(backend: &mut dyn Backend<f64>) -> Vec<f64> {
    let (parameters, rows) = (noise(backend.data().parameters(), 4, 0.1), backend.data().features.rows());
    let mut sums = Sums::default();
    backend.pass(&parameters, rows, Want::Both, &mut sums).unwrap();
    [vec![sums.loss], sums.gradient].concat()
}

#[test]
#[ignore = "needs .ci/imitation"]
fn the_callers_context_stays_current() {
    let (values, current) = (noise(300 * 20, 0, 1.0), || result::ctx::get_current().unwrap());
    let assert_stays = |expected| {
        Device::open().unwrap();
        assert_eq!(current(), expected, "after opening the device");
        let mut backend = open(&data(&values, 20, 3, 7)).0.unwrap();
        assert_eq!(current(), expected, "after the upload");
        sums(&mut backend);
        assert_eq!(current(), expected, "after a pass");
        drop(backend);
        assert_eq!(current(), expected, "after freeing");
    };
    assert_stays(None);
    // SAFETY: the device came from the driver.
    assert_stays(Some(unsafe { result::ctx::create_v3(0, result::device::get(0).unwrap()) }.unwrap()));
}

#[test]
#[ignore = "needs .ci/imitation"]
fn a_forked_child_is_advised_to_spawn() {
    crate::gpu().unwrap();
    // SAFETY: the child takes no lock but the allocator's, which glibc resets, and never returns.
    let child = unsafe { libc::fork() };
    if child == 0 {
        // The second is the case in which another library had started the driver.
        let errors = [Device::get().err(), Device::open().err()];
        let is_advised = errors
            .iter()
            .all(|error| error.as_ref().is_some_and(|error| error.to_string().contains("`spawn`")));
        // SAFETY: this ends only the child.
        unsafe { libc::_exit((!is_advised).into()) };
    }
    let mut status = -1;
    // SAFETY: the pointer is to a live local.
    assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
    assert_eq!(status, 0);
}

#[test]
#[ignore = "needs .ci/imitation"]
fn the_toolkits_stub_is_named() {
    set_fault(c"stub");
    let message = Device::open().err().unwrap().to_string();
    assert!(message.contains("toolkit's stub"), "{message}");
}

#[test]
#[ignore = "needs .ci/imitation"]
fn wrong_tensor_cores_are_replaced_without_another_upload() {
    let values = noise(300 * 20, 0, 1.0);
    let data = data(&values, 20, 30, 6);
    let (_, once) = open(&data);
    set_fault(c"tensor cores");
    let (backend, uploaded) = open(&data);
    assert_eq!(uploaded, once + data.parameters() * size_of::<f64>(), "only a second self-check");
    let mut cpu = Parallel::new(&monolayer_simd::kernels(Level::new()), data.clone(), Threads::new(None));
    assert_same(&sums(&mut backend.unwrap()), &sums(&mut cpu), "without tensor cores");
}

#[test]
#[ignore = "needs .ci/imitation"]
fn wrong_plain_kernels_are_an_error_at_once() {
    let values = noise(300 * 20, 0, 1.0);
    let data = data(&values, 20, 3, 6);
    let (_, once) = open(&data);
    set_fault(c"kernels");
    let (backend, uploaded) = open(&data);
    assert!(backend.err().unwrap().to_string().contains("failed its self-check"));
    assert_eq!(uploaded, once);
}
