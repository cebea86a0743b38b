//! Turns calls into records.

use std::ffi::CStr;

use super::extent::Extent;
use super::{Pipeline, Recorder};
use crate::gl::{Args, COMMAND_COUNT, Category, Command, Length, Parameter, Pointer, Type};
use crate::trace::Signature;
use crate::trace::format::*;

pub struct Encoder {
    pub bytes: Vec<u8>,
    pub keeps_payloads: bool,
    described: Vec<bool>,
}

impl Encoder {
    pub fn new(keeps_payloads: bool) -> Self {
        Self { bytes: Vec::new(), keeps_payloads, described: vec![false; COMMAND_COUNT] }
    }

    #[inline(always)]
    fn value(&mut self, kind: Type, word: u64) {
        self.bytes.extend_from_slice(&word.to_le_bytes()[..kind.width()]);
    }

    #[inline(always)]
    fn address(&mut self, word: u64) {
        self.bytes.push(if word == 0 { NULL } else { ADDRESS });
        if word != 0 {
            self.value(Type::Address, word);
        }
    }

    #[inline(always)]
    fn data(&mut self, bytes: &[u8]) {
        let [a, b, c, d] = (bytes.len() as u32).to_le_bytes();
        self.bytes.extend_from_slice(&[DATA, a, b, c, d]);
        self.bytes.extend_from_slice(bytes);
    }

    fn omitted(&mut self, length: usize) {
        self.bytes.push(OMITTED);
        self.value(Type::U64, length as u64);
    }

    /// A call that has been described, in which a pointer is an offset or one uniform value.
    ///
    /// # Safety
    /// That value must be readable.
    #[inline(always)]
    pub unsafe fn plain_call(&mut self, command: Command, flags: u16, parameters: &[Parameter], args: Args) {
        self.value(Type::U16, command.index() as u64 | u64::from(flags));
        for (at, parameter) in parameters.iter().enumerate() {
            match parameter.length {
                None => self.value(parameter.kind, args.get(at)),
                Some(Length::Times(_, values)) => {
                    // SAFETY: passed on to the caller.
                    self.data(unsafe { args.bytes(at, values as usize * 4) }.unwrap_or_default())
                }
                Some(_) => self.address(args.get(at)),
            }
        }
    }

    fn start_call(&mut self, command: Command, flags: u16) {
        if !std::mem::replace(&mut self.described[command.index()], true) {
            let signature = serde_json::to_vec(&Signature::of(command)).expect("a signature is plain data");
            push_other(&mut self.bytes, SIGNATURE, &[&(command.index() as u16).to_le_bytes(), &signature]);
        }
        self.value(Type::U16, command.index() as u64 | u64::from(flags));
    }
}

/// Whether memory can be read. A call that GL refuses may come with a size far beyond its pointer's memory.
pub fn is_readable(start: Pointer, length: usize) -> bool {
    const PAGE: usize = 4096;
    if (start as usize) < PAGE || length > MAX_PAYLOAD_BYTES {
        return length == 0;
    }
    #[cfg(target_os = "linux")]
    if length > PAGE {
        // One byte of each page, copied by the kernel, which reports a fault instead of raising it.
        let probes: Vec<_> = (0..length)
            .step_by(PAGE)
            .chain([length - 1])
            .map(|at| libc::iovec { iov_base: start.wrapping_byte_add(at).cast_mut(), iov_len: 1 })
            .collect();
        let mut copied = [0_u8; 1024];
        return probes.chunks(copied.len()).all(|probes| {
            let local = libc::iovec { iov_base: copied.as_mut_ptr().cast(), iov_len: probes.len() };
            // SAFETY: there is room for a byte from each probe.
            let read = unsafe {
                libc::process_vm_readv(libc::getpid(), &local, 1, probes.as_ptr(), probes.len() as _, 0)
            };
            // A sandbox that forbids the call says nothing of the memory.
            read == probes.len() as isize
                || read < 0 && std::io::Error::last_os_error().raw_os_error() != Some(libc::EFAULT)
        });
    }
    true
}

/// A string that ends at a NUL, or after `length` bytes if that is not negative.
unsafe fn text<'a>(start: Pointer, length: i32) -> &'a [u8] {
    // SAFETY: the caller vouches that GL reads it in the same way.
    unsafe {
        match usize::try_from(length) {
            _ if start.is_null() => &[],
            Ok(length) if is_readable(start, length) => std::slice::from_raw_parts(start.cast(), length),
            Ok(_) => &[],
            Err(_) => CStr::from_ptr(start.cast()).to_bytes(),
        }
    }
}

impl Pipeline {
    /// # Safety
    /// The call must just have been made with these arguments, or be one that could be.
    pub(super) unsafe fn encode(
        &mut self,
        recorder: &mut Recorder,
        command: Command,
        flags: u16,
        args: Args,
        result: u64,
    ) {
        recorder.encoder.start_call(command, flags);
        for (at, parameter) in command.parameters().iter().enumerate() {
            let word = args.get(at);
            match parameter.length {
                None => recorder.encoder.value(parameter.kind, word),
                Some(_) if word == 0 => recorder.encoder.address(0),
                // SAFETY: passed on to the caller.
                Some(_) => unsafe { self.encode_pointer(recorder, command, at, args) },
            }
        }
        match command.result().0 {
            Type::Void => {}
            Type::Address if result != 0 && command.name().starts_with("glGetString") => {
                // SAFETY: the driver's strings end in a NUL.
                recorder.encoder.data(unsafe { text(result as Pointer, -1) })
            }
            Type::Address => recorder.encoder.address(result),
            kind => recorder.encoder.value(kind, result),
        }
    }

    unsafe fn encode_pointer(&mut self, recorder: &mut Recorder, command: Command, at: usize, args: Args) {
        let (Recorder { encoder, session, .. }, parameter, start) =
            (recorder, command.parameters()[at], args.pointer(at));
        let is_payload = command.category() == Category::Upload
            || matches!(parameter.length, Some(Length::Indices { .. } | Length::Pixels { .. }));
        // SAFETY: passed on to the caller, and large sizes are checked against the memory that is there.
        unsafe {
            let extent = match self.extent(command, at, args) {
                Extent::Bytes(length) => Extent::Bytes(length.min(self.most_uniform_bytes(command, args))),
                other => other,
            };
            match extent {
                Extent::Offset | Extent::Opaque => encoder.address(start as u64),
                // What GL writes is kept only where it is a few values, or names.
                Extent::Bytes(length)
                    if parameter.written
                        && (length > 64 && parameter.object.is_none() || parameter.kind == Type::Void) =>
                {
                    encoder.omitted(length)
                }
                Extent::Bytes(length) if is_payload && !encoder.keeps_payloads => encoder.omitted(length),
                Extent::Bytes(length)
                    if is_readable(start, length) && parameter.kind.size() == parameter.kind.width() =>
                {
                    encoder.data(args.bytes(at, length).unwrap_or_default());
                }
                Extent::Text(length) => encoder.data(text(start, length)),
                Extent::Texts { count, lengths } => {
                    let length =
                        |index| lengths.and_then(|at| args.array::<i32>(at, count).nth(index)).unwrap_or(-1);
                    let texts = args
                        .array::<usize>(at, count)
                        .enumerate()
                        .map(|(index, start)| text(start as Pointer, length(index)));
                    // Drivers stop at a NUL within a given length too.
                    encoder.data(
                        &texts
                            .flat_map(|text| text.iter().copied().take_while(|&byte| byte != 0).chain([0]))
                            .collect::<Vec<u8>>(),
                    );
                }
                Extent::Offsets(count) => encoder.data(
                    &args
                        .array::<usize>(at, count)
                        .flat_map(|offset| (offset as u64).to_le_bytes())
                        .collect::<Vec<u8>>(),
                ),
                Extent::Bytes(_) | Extent::Unknown => {
                    encoder.omitted(0);
                    if !command.effect().only_reads() {
                        session.writer.gap(format!(
                            "the data of some {} calls, whose size is unknown or over 512 MiB",
                            command.name()
                        ));
                    }
                }
            }
        }
    }
}
