//! The real entry points of one context.

use std::ffi::{CStr, c_void};
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering};

use super::{Api, Args, COMMAND_COUNT, CallCounts, Command, Device, Pointer};

/// The address of one of the driver's functions.
#[derive(Clone, Copy)]
pub struct Entry(NonNull<c_void>);

// SAFETY: it is the address of code, which belongs to no thread.
unsafe impl Send for Entry {}

impl Entry {
    /// # Safety
    /// `F` must be the function pointer type of the command that this entry was loaded for.
    #[inline(always)]
    pub unsafe fn cast<F: Copy>(self) -> F {
        // SAFETY: a function pointer is an address.
        unsafe { std::mem::transmute_copy(&self.0) }
    }

    /// # Safety
    /// This entry must have been loaded for `command`, and the call must be sound in GL's terms.
    #[inline]
    pub unsafe fn invoke(self, command: Command, args: Args) -> u64 {
        // SAFETY: the invoker has the command's signature.
        unsafe { generated::INVOKERS[command.index()](self, args) }
    }
}

impl Command {
    /// A function with this one's signature that does nothing.
    #[cfg(feature = "cli")]
    pub fn ignorer(self) -> Pointer {
        generated::IGNORERS[self.index()]
    }
}

/// What a loader answered for each command.
pub struct Entries([AtomicPtr<c_void>; COMMAND_COUNT]);

impl Entries {
    pub const fn new() -> Self {
        Self([const { AtomicPtr::new(ptr::null_mut()) }; COMMAND_COUNT])
    }

    #[inline]
    pub fn get(&self, command: Command) -> Option<Entry> {
        NonNull::new(self.0[command.index()].load(Ordering::Relaxed)).map(Entry)
    }

    pub fn set(&self, command: Command, address: Pointer) {
        self.0[command.index()].store(address.cast_mut(), Ordering::Relaxed);
    }

    /// Loads what the proxy calls itself, which the program's own loading may not cover.
    pub fn load_own(&self, mut loader: impl FnMut(&CStr) -> Pointer) {
        for &command in generated::OWN_COMMANDS {
            self.set(command, loader(command.c_name()));
        }
    }
}

pub enum Fill {
    Replace { usage: u32 },
    At { offset: usize },
}

/// Makes the proxy's own calls, through methods named after the commands.
pub struct Driver {
    pub entries: Arc<Entries>,
    /// By core command: the entry of whichever of its names the context offers.
    own: Box<[Option<Entry>; COMMAND_COUNT]>,
    /// The calls made while `counting` was set.
    pub calls: CallCounts,
    pub uploaded_bytes: u64,
    /// Set while optimising. What the proxy asks merely in order to measure is not counted.
    pub counting: bool,
}

impl Driver {
    pub fn new(entries: Arc<Entries>) -> Self {
        Self {
            entries,
            own: Box::new([None; COMMAND_COUNT]),
            calls: CallCounts::default(),
            uploaded_bytes: 0,
            counting: false,
        }
    }

    /// Picks the entries for the proxy's own calls. An address proves nothing, as loaders answer for any name,
    /// so only a context that has not been identified yet gets core names unchecked.
    pub fn resolve(&mut self, device: Option<&Device>) {
        self.own.fill(None);
        for &command in generated::OWN_COMMANDS {
            if device.map_or(command == command.core(), |device| device.offers(command)) {
                let own = &mut self.own[command.core().index()];
                let entry = self.entries.get(command);
                // Aliases come after their core name. On ES, an extension's enums may need its own entry points.
                *own = if device.is_some_and(|device| device.api == Api::Es) {
                    entry.or(*own)
                } else {
                    own.or(entry)
                };
            }
        }
    }

    /// The entry that does a core command's work in this context, under whichever name.
    #[cfg(feature = "overlay")]
    pub fn own_address(&self, command: Command) -> Option<Pointer> {
        self.own[command.index()].map(|entry| entry.0.as_ptr().cast_const())
    }

    pub fn can_call(&self, command: Command) -> bool {
        self.own[command.index()].is_some()
    }

    fn own_entry(&mut self, command: Command) -> Entry {
        if self.counting {
            self.calls.add(command);
        }
        self.own[command.index()].unwrap_or_else(|| panic!("the loader gave no address for {command:?}"))
    }

    /// # Safety
    /// The context must be current, and `name` must have exactly `N` values.
    pub unsafe fn integers<const N: usize>(&mut self, name: u32) -> [u32; N] {
        let mut values = [0_u32; N];
        // SAFETY: the caller vouches for the length.
        unsafe { self.GetIntegerv(name, values.as_mut_ptr()) };
        values
    }

    /// # Safety
    /// The context must be current, and `name` must have one value.
    pub unsafe fn integer(&mut self, name: u32) -> u32 {
        // SAFETY: passed on to the caller.
        unsafe { self.integers::<1>(name)[0] }
    }

    /// Makes one of the proxy's own calls from its words, if the context has the command.
    ///
    /// # Safety
    /// The context must be current, and the call must be sound in GL's terms.
    pub unsafe fn call(&mut self, command: Command, args: Args) {
        if self.can_call(command) {
            // SAFETY: passed on to the caller.
            unsafe { self.own_entry(command).invoke(command, args) };
        }
    }

    /// # Safety
    /// The context must be current, and must have the attribute and the name.
    pub unsafe fn attribute(&mut self, index: u32, name: u32) -> u32 {
        // SAFETY: passed on to the caller; each of an array's names has one value.
        self.read(|gl, to| unsafe { gl.GetVertexAttribiv(index, name, to) })
    }

    /// An attribute array's buffer, size, type, normalisation and stride.
    ///
    /// # Safety
    /// The context must be current, and must have the attribute.
    pub unsafe fn attribute_layout(&mut self, index: u32) -> [u32; 5] {
        use super::enums::*;
        let names = [
            VERTEX_ATTRIB_ARRAY_BUFFER_BINDING,
            VERTEX_ATTRIB_ARRAY_SIZE,
            VERTEX_ATTRIB_ARRAY_TYPE,
            VERTEX_ATTRIB_ARRAY_NORMALIZED,
            VERTEX_ATTRIB_ARRAY_STRIDE,
        ];
        // SAFETY: passed on to the caller.
        names.map(|name| unsafe { self.attribute(index, name) })
    }

    /// Fills `bytes` from the bound buffer, and tells whether it could. The range must be readable.
    pub unsafe fn read_buffer(&mut self, target: u32, offset: usize, bytes: &mut [u8]) -> bool {
        let (offset, length) = (offset as isize, bytes.len() as isize);
        // SAFETY: the caller vouches that the context is current, and exactly `bytes` is written.
        unsafe {
            // Without the wait, what NVIDIA gives can lack the latest `glBufferSubData`.
            self.Finish();
            if self.can_call(Command::GetBufferSubData) {
                self.GetBufferSubData(target, offset, length, bytes.as_mut_ptr());
                return true;
            }
            let mapping = self.MapBufferRange(target, offset, length, super::enums::MAP_READ_BIT);
            if mapping.is_null() {
                return false;
            }
            bytes.copy_from_slice(std::slice::from_raw_parts(mapping.cast(), bytes.len()));
            self.UnmapBuffer(target) != 0
        }
    }

    /// Fills the bound buffer.
    ///
    /// # Safety
    /// The context must be current.
    pub unsafe fn upload(&mut self, target: u32, how: Fill, bytes: &[u8]) {
        self.uploaded_bytes += bytes.len() as u64;
        // SAFETY: the length is the slice's.
        unsafe {
            match how {
                Fill::Replace { usage } => {
                    self.BufferData(target, bytes.len() as isize, bytes.as_ptr(), usage)
                }
                Fill::At { offset } => {
                    self.BufferSubData(target, offset as isize, bytes.len() as isize, bytes.as_ptr())
                }
            }
        }
    }

    /// Reads one value through a getter whose last argument is where to put it.
    pub fn read<T: Default>(&mut self, get: impl FnOnce(&mut Self, *mut T)) -> T {
        let mut value = T::default();
        get(self, &raw mut value);
        value
    }

    /// Reads text through a getter that takes a capacity, where to put the length, and where to put the text.
    pub fn read_text(
        &mut self,
        capacity: u32,
        get: impl FnOnce(&mut Self, i32, *mut i32, *mut u8),
    ) -> Vec<u8> {
        let mut text = vec![0_u8; capacity as usize + 1];
        let mut length = 0;
        get(self, text.len() as i32, &raw mut length, text.as_mut_ptr());
        text.truncate(length.max(0) as usize);
        text
    }
}

#[allow(dead_code, non_snake_case, clippy::all, clippy::undocumented_unsafe_blocks)]
mod generated {
    use super::{Driver, Entry};
    use crate::gl::{Args, AsPointer, COMMAND_COUNT, Command, Handle, Pointer, Word};

    include!(concat!(env!("OUT_DIR"), "/driver.rs"));
}
