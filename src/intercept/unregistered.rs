//! Entry points for functions that are newer than the command table, or made up.
//!
//! Their signatures are unknown. On these ABIs, a function that takes every argument register and some of the stack,
//! and passes them all on, stands in for any that GL is likely to gain.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::dispatch::before_unregistered_call;
use crate::gl::Pointer;

macro_rules! wide {
    ($($word:ident)*; $($float:ident)*) => {
        type Wide = unsafe extern "C" fn($($word: usize,)* $($float: f64,)*) -> usize;

        unsafe extern "C" fn stand_in<const ROW: usize, const COLUMN: usize>($($word: usize,)* $($float: f64,)*) -> usize {
            // SAFETY: this stands in for a GL function.
            unsafe { before_unregistered_call() };
            // SAFETY: a stand-in is handed out only once its target is set, and the caller vouches for the call.
            unsafe { std::mem::transmute::<usize, Wide>(TARGETS[ROW][COLUMN].load(Ordering::Acquire))($($word,)* $($float,)*) }
        }
    };
}

wide!(w0 w1 w2 w3 w4 w5 w6 w7 w8 w9 w10 w11 w12 w13 w14 w15; f0 f1 f2 f3 f4 f5 f6 f7);

macro_rules! grid {
    ($($row:literal)*; $columns:tt) => { [$(grid!(@row $row $columns)),*] };
    (@row $row:literal [$($column:literal)*]) => { [$(stand_in::<$row, $column>),*] };
}

static STAND_INS: [[Wide; 16]; 8] = grid!(0 1 2 3 4 5 6 7; [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15]);
static TARGETS: [[AtomicUsize; 16]; 8] = [const { [const { AtomicUsize::new(0) }; 16] }; 8];

/// Gives `None` on other ABIs, and once the stand-ins have run out.
pub fn wrap(address: Pointer) -> Option<Pointer> {
    let is_known_abi = cfg!(any(target_os = "linux", target_os = "android"))
        && cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));
    let claim = |target: &AtomicUsize| {
        let before = target.compare_exchange(0, address as usize, Ordering::AcqRel, Ordering::Acquire);
        before.is_ok() || before == Err(address as usize)
    };
    let at = is_known_abi.then(|| TARGETS.as_flattened().iter().position(claim))??;
    Some(STAND_INS.as_flattened()[at] as Pointer)
}
