//! Records one call, with what its pointers point to.

use super::arrays::for_each_client_array;
use super::extent::{Extent, extent, most_uniform_bytes};
use super::memory::{readable, text};
use super::{Inspect, Recorder};
use crate::gl::known::known_or;
use crate::gl::{
    Category, Command, DrawForm, Effect, Known, Length, LiveCall, Parameter, Pointer, Type, Word,
};
use crate::state::State;
use crate::trace::encoder::Encoder;
use crate::trace::format::{REDUNDANT, SYNTHETIC};
use crate::trace::records::Output;

impl Recorder {
    /// Whether [`Self::record_plainly`] can take a call, once the fast path has.
    #[inline(always)]
    pub fn takes_plainly<K: Known>(
        &self,
        state: &State,
        call: LiveCall,
        effect: Effect,
        parameters: &[Parameter],
    ) -> bool {
        let is_plain = match known_or!(K::EFFECT, effect) {
            Effect::Set(_) | Effect::Vertex => {
                parameters
                    .iter()
                    .all(|each| matches!(each.length, None | Some(Length::Fixed(_) | Length::ClientArray)))
                    && !(self.watches_objects && parameters.iter().any(|each| each.object.is_some()))
            }
            Effect::Uniform(setter) => setter.is_one_plain_value(call.args()) && call.args().int(0) != -1,
            Effect::Draw(DrawForm::Direct(positions)) => {
                let has_index_buffer = || {
                    state
                        .vertex_array()
                        .and_then(|array| state.get(array.elements()))
                        .is_some_and(|name| name != 0)
                };
                let must_look = self.watches_objects
                    || self.watches_mappings
                    || !state.share.is_alone() && state.reads_program_memory();
                let mut reads_memory = false;
                !must_look
                    && for_each_client_array(state, |_| reads_memory = true)
                    && !reads_memory
                    && (positions.index_type.is_none() || has_index_buffer())
            }
            _ => false,
        };
        let is_sampled =
            self.sampler.as_ref().is_some_and(|sampler| sampler.is_due(call.command(), effect, call.args()));
        is_plain && !is_sampled && !self.encoder.output.is_full()
    }

    /// Records a call whose function has been described, and in which a pointer is an address or one value.
    #[inline(always)]
    pub fn record_plainly(&mut self, call: LiveCall, parameters: &[Parameter], is_repeat: bool) {
        let (command, args) = (call.command(), call.args());
        if let Some(sampler) = &mut self.sampler {
            sampler.skip(command);
        }
        self.encoder.call(command, if is_repeat { REDUNDANT } else { 0 });
        for (at, parameter) in parameters.iter().enumerate() {
            match parameter.length {
                None => self.encoder.value(parameter.kind, args.get(at)),
                Some(Length::Times(_, values) | Length::Fixed(values)) => {
                    // SAFETY: the call reads one value of this many parts there.
                    let bytes = unsafe { args.bytes(at, values as usize * parameter.kind.size()) };
                    self.encoder.data(bytes.unwrap_or_default());
                }
                Some(_) => self.encoder.address(args.get(at)),
            }
        }
        self.encoder.end_call();
    }

    /// The call must just have been made, or be one that could be.
    pub(super) fn encode(&mut self, gl: &mut impl Inspect, call: LiveCall, flags: u16, result: u64) {
        self.encoder.describe(call.command());
        let payloads = self.session.options.payloads;
        let mut writer = CallWriter { encoder: &mut self.encoder, payloads, data: None };
        if !writer.write(gl, call, flags, result) {
            let name = call.command().name();
            self.gap(format!("the data of some {name} calls, whose size is unknown or over 512 MiB"));
        }
    }

    /// Records a call that nobody makes.
    pub(super) fn make_up(&mut self, command: Command, args: &[Arg], result: u64) {
        self.encoder.describe(command);
        write_made_up(&mut self.encoder, command, args, result);
        self.commit_if_full();
    }
}

/// Whether it gives an object an image of the window system's. A trace has the pixels in its place.
pub fn is_import(command: Command) -> bool {
    command.name().starts_with("glEGLImageTarget")
}

/// An argument of a call that the recorder makes up. For a pointer, a word is an offset or null.
#[derive(Clone, Copy)]
pub enum Arg<'a> {
    Word(u64),
    Data(&'a [u8]),
}

macro_rules! from_words {
    ($($number:ty),*) => {$(
        impl From<$number> for Arg<'_> {
            fn from(number: $number) -> Self {
                Self::Word(number.to_word())
            }
        }
    )*};
}
from_words!(u32, i32, u64, usize, f32, f64);

impl<'a, T: bytemuck::Pod> From<&'a [T]> for Arg<'a> {
    fn from(values: &'a [T]) -> Self {
        Self::Data(bytemuck::cast_slice(values))
    }
}

impl<'a, T: bytemuck::Pod> From<&'a Vec<T>> for Arg<'a> {
    fn from(values: &'a Vec<T>) -> Self {
        values.as_slice().into()
    }
}

macro_rules! args {
    ($($value:expr),* $(,)?) => { [$($crate::record::call::Arg::from($value)),*] };
}
pub(super) use args;

pub fn write_made_up(encoder: &mut Encoder<impl Output>, command: Command, args: &[Arg], result: u64) {
    assert_eq!(args.len(), command.parameters().len(), "{command:?}");
    encoder.call(command, SYNTHETIC);
    for (parameter, &arg) in command.parameters().iter().zip(args) {
        match arg {
            Arg::Data(bytes) => encoder.data(bytes),
            Arg::Word(word) if parameter.length.is_some() => encoder.address(word),
            Arg::Word(word) => encoder.value(parameter.kind, word),
        }
    }
    write_result(encoder, command, result);
}

fn write_result(encoder: &mut Encoder<impl Output>, command: Command, result: u64) {
    match command.result().0 {
        Type::Void => {}
        Type::Address if result != 0 && command.name().starts_with("glGetString") => {
            // SAFETY: the driver's strings end in a NUL.
            encoder.data(unsafe { text(result as Pointer, -1) })
        }
        Type::Address => encoder.address(result),
        kind => encoder.value(kind, result),
    }
    encoder.end_call();
}

pub struct CallWriter<'a, O> {
    pub encoder: &'a mut Encoder<O>,
    pub payloads: bool,
    /// What to record for the pointer at a position, in place of what it leads to.
    pub data: Option<(usize, &'a [u8])>,
}

impl<O: Output> CallWriter<'_, O> {
    /// Tells whether all the memory that matters could be recorded.
    pub fn write(&mut self, gl: &mut impl Inspect, call: LiveCall, flags: u16, result: u64) -> bool {
        let (command, mut is_whole) = (call.command(), true);
        self.encoder.call(command, flags);
        for (at, parameter) in command.parameters().iter().enumerate() {
            match (parameter.length, call.args().get(at), self.data) {
                (None, word, _) => self.encoder.value(parameter.kind, word),
                (_, _, Some((position, bytes))) if position == at => self.encoder.data(bytes),
                (_, 0, _) => self.encoder.address(0),
                _ => {
                    if self.write_pointer(gl, call, at).is_none() {
                        self.encoder.omitted(0);
                        is_whole = false;
                    }
                }
            }
        }
        write_result(self.encoder, command, result);
        is_whole || command.effect().only_reads()
    }

    /// Writes nothing if the memory cannot be had.
    fn write_pointer(&mut self, gl: &mut impl Inspect, call: LiveCall, at: usize) -> Option<()> {
        let (command, args) = (call.command(), call.args());
        let (parameter, start) = (command.parameters()[at], args.pointer(at));
        let is_payload = command.category() == Category::Upload
            || matches!(parameter.length, Some(Length::Indices { .. } | Length::Pixels { .. }));
        match extent(gl, command, at, args) {
            Extent::Offset | Extent::Opaque | Extent::Retained(_) => self.encoder.address(start as u64),
            Extent::Bytes(length) => {
                let length = length.min(most_uniform_bytes(gl.state(), command, args));
                // What GL writes is kept only where it is a few values, or names.
                let is_bulk_output = parameter.written
                    && (length > 64 && parameter.object.is_none() || parameter.kind == Type::Void);
                if is_bulk_output || is_payload && !self.payloads {
                    self.encoder.omitted(length);
                } else if parameter.kind.size() == parameter.kind.width() {
                    // SAFETY: the call reads or has written this much there.
                    self.encoder.data(unsafe { readable(start, length) }?);
                } else {
                    return None;
                }
            }
            // SAFETY: the call reads this text.
            Extent::Text(length) => self.encoder.data(unsafe { text(start, length) }),
            Extent::Texts { count, lengths } => {
                let mut joined = Vec::new();
                // SAFETY: the call reads this many texts, with a length for each if it has any.
                unsafe {
                    let mut lengths = lengths.map(|at| args.array::<i32>(at, count));
                    for start in args.array::<usize>(at, count) {
                        let text =
                            text(start as Pointer, lengths.as_mut().and_then(Iterator::next).unwrap_or(-1));
                        // Drivers stop at a NUL within a given length too.
                        joined.extend(text.iter().take_while(|&&byte| byte != 0).chain(&[0]));
                    }
                }
                self.encoder.data(&joined);
            }
            Extent::Offsets(count) => {
                // SAFETY: the call reads this many offsets.
                let offsets = unsafe { args.array::<usize>(at, count) };
                self.encoder
                    .data(&offsets.flat_map(|offset| (offset as u64).to_le_bytes()).collect::<Vec<u8>>());
            }
            Extent::IndexLists { counts, draws, size } => {
                let mut joined = Vec::new();
                // SAFETY: the call reads a count and a pointer for each draw, and that many indices there.
                unsafe {
                    for (start, count) in args.array::<usize>(at, draws).zip(args.array::<i32>(counts, draws))
                    {
                        joined.extend_from_slice(readable(start as Pointer, count.max(0) as usize * size)?);
                    }
                }
                self.encoder.data(&joined);
            }
            Extent::Unknown => return None,
        }
        Some(())
    }
}
