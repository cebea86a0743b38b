//! A call's arguments as untyped words, so that one function can serve every command.

use std::ffi::c_void;

pub type Pointer = *const c_void;

/// `GLhandleARB`, whose width depends on the platform.
#[cfg(target_vendor = "apple")]
pub type Handle = isize;
#[cfg(not(target_vendor = "apple"))]
pub type Handle = u32;

/// A C value that fits 64 bits. Floats keep their bits.
pub trait Word: Copy {
    fn to_word(self) -> u64;
    fn from_word(word: u64) -> Self;
}

macro_rules! words {
    ($($ty:ty: |$value:pat_param| $to:expr, |$word:pat_param| $from:expr;)*) => {$(
        impl Word for $ty {
            #[inline(always)]
            fn to_word(self) -> u64 {
                let $value = self;
                $to
            }
            #[inline(always)]
            fn from_word($word: u64) -> Self {
                $from
            }
        }
    )*};
    ($($integer:ty),*) => { words! { $($integer: |value| value as u64, |word| word as $integer;)* } };
}

words!(u8, i8, u16, i16, u32, i32, u64, i64, isize, usize);
words! {
    f32: |value| value.to_bits().into(), |word| f32::from_bits(word as u32);
    f64: |value| value.to_bits(), |word| f64::from_bits(word);
    Pointer: |value| value as usize as u64, |word| word as usize as Pointer;
}

impl Word for () {
    fn to_word(self) -> u64 {
        0
    }

    fn from_word(_: u64) {}
}

pub trait AsPointer: Copy {
    fn as_pointer(self) -> Pointer;
}

impl<T> AsPointer for *const T {
    fn as_pointer(self) -> Pointer {
        self.cast()
    }
}

impl<T> AsPointer for *mut T {
    fn as_pointer(self) -> Pointer {
        self.cast_const().cast()
    }
}

/// The arguments of one call, in order.
#[derive(Clone, Copy, Debug)]
pub struct Args<'a>(pub &'a [u64]);

impl<'a> Args<'a> {
    #[inline(always)]
    pub fn get<T: Word>(self, at: usize) -> T {
        T::from_word(self.0[at])
    }

    #[inline(always)]
    pub fn uint(self, at: usize) -> u32 {
        self.get(at)
    }

    #[inline(always)]
    pub fn int(self, at: usize) -> i32 {
        self.get(at)
    }

    #[inline(always)]
    pub fn pointer(self, at: usize) -> Pointer {
        self.get(at)
    }

    /// The array that argument `at` points to. A null pointer or a negative count gives an empty one.
    ///
    /// # Safety
    /// The command must be one that reads `count` values of `T` there.
    #[inline(always)]
    pub unsafe fn array<T: Copy>(self, at: usize, count: i32) -> impl Iterator<Item = T> + 'a {
        let start = self.pointer(at) as usize;
        let count = if start == 0 { 0 } else { count.max(0) as usize };
        // SAFETY: the caller vouches for the length, and GL does not ask for alignment.
        (0..count).map(move |index| unsafe { (start as *const T).add(index).read_unaligned() })
    }

    /// The `length` bytes that argument `at` points to, unless it is null.
    ///
    /// # Safety
    /// The command must be one that reads `length` bytes there.
    #[inline(always)]
    pub unsafe fn bytes(self, at: usize, length: usize) -> Option<&'a [u8]> {
        let start = self.pointer(at).cast::<u8>();
        // SAFETY: the caller vouches for the length.
        (!start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start, length) })
    }
}
