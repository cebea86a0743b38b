//! Lists the calls that a test makes through [`Gl`](crate::raw::Gl), to print them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::Write;
use std::sync::LazyLock;

thread_local!(static LOG: RefCell<Option<Vec<String>>> = const { RefCell::new(None) });

/// Gives the result of `work`, and the calls that it made on this thread.
pub fn logged<R>(work: impl FnOnce() -> R) -> (R, Vec<String>) {
    LOG.set(Some(Vec::new()));
    let result = work();
    (result, LOG.take().unwrap())
}

/// `line` is not called unless calls are being logged, or `GLOWSCOPE_PRINT_CALLS` is set, which is for finding a crash.
pub fn log(line: impl FnOnce() -> String) {
    static PRINTS: LazyLock<bool> = LazyLock::new(|| std::env::var_os("GLOWSCOPE_PRINT_CALLS").is_some());
    LOG.with_borrow_mut(|log| match log {
        Some(log) => log.push(line()),
        None if *PRINTS => _ = writeln!(std::io::stderr(), "{}", line()),
        None => {}
    });
}

pub fn spell_call(name: &str, arguments: &[&dyn Argument]) -> String {
    let mut arguments: Vec<_> = arguments.iter().map(|argument| argument.spell()).collect();
    let modes = [
        "POINTS",
        "LINES",
        "LINE_LOOP",
        "LINE_STRIP",
        "TRIANGLES",
        "TRIANGLE_STRIP",
        "TRIANGLE_FAN",
        "QUADS",
    ];
    if (name == "Begin" || name.starts_with("DrawArrays") || name.starts_with("DrawElements"))
        && let Some(mode) = arguments[0].parse().ok().and_then(|mode: usize| modes.get(mode))
    {
        arguments[0] = format!("GL_{mode}");
    }
    format!("gl{name}({})", arguments.join(", "))
}

pub trait Argument {
    fn spell(&self) -> String;
}

macro_rules! plain_arguments {
    ($($ty:ty),*) => {
        $(impl Argument for $ty {
            fn spell(&self) -> String {
                format!("{self:?}")
            }
        })*
    };
}

plain_arguments!(u8, i8, u16, i16, i32, u64, i64, isize, usize, f32, f64);

/// Small values are names and counts. Larger ones get the first enum of that value, which for a mask may be the wrong one.
impl Argument for u32 {
    fn spell(&self) -> String {
        static NAMES: LazyLock<HashMap<u32, &str>> = LazyLock::new(|| {
            let parse = |line: &'static str| {
                let mut words = line.split(' ');
                let name = words.next()?;
                Some((u32::from_str_radix(words.next()?, 16).ok()?, name))
            };
            include_str!("../../src/gl/enums.txt").lines().rev().filter_map(parse).collect()
        });
        match NAMES.get(self) {
            _ if *self <= 0x100 => self.to_string(),
            Some(name) => format!("GL_{name}"),
            None => format!("{self:#X}"),
        }
    }
}

impl<T> Argument for *const T {
    fn spell(&self) -> String {
        let is_offset = self.addr() < 1 << 16;
        if is_offset { self.addr().to_string() } else { "memory".into() }
    }
}

impl<T> Argument for *mut T {
    fn spell(&self) -> String {
        self.cast_const().spell()
    }
}
