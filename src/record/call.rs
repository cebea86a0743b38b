//! Records one call, with what its pointers point to.

use super::arrays::for_each_client_array;
use super::extent::{Extent, extent, most_uniform_bytes};
use super::memory::{readable, text};
use super::{Inspect, Recorder};
use crate::gl::known::known_or;
use crate::gl::{Category, DrawForm, Effect, Known, Length, LiveCall, Parameter, Pointer, Type};
use crate::state::State;
use crate::trace::format::REDUNDANT;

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
            Effect::Set(_) | Effect::Vertex => parameters
                .iter()
                .all(|each| matches!(each.length, None | Some(Length::Fixed(_) | Length::ClientArray))),
            Effect::Uniform(setter) => setter.is_one_plain_value(call.args()) && call.args().int(0) != -1,
            Effect::Draw(DrawForm::Direct(positions)) => {
                let has_index_buffer = || {
                    state
                        .vertex_array()
                        .and_then(|array| state.get(array.elements()))
                        .is_some_and(|name| name != 0)
                };
                let mut reads_memory =
                    self.watches_mappings || !state.share.is_alone() && state.reads_program_memory();
                for_each_client_array(state, |_| reads_memory = true)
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
        let command = call.command();
        self.encoder.describe(command);
        self.encoder.call(command, flags);
        for (at, parameter) in command.parameters().iter().enumerate() {
            match (parameter.length, call.args().get(at)) {
                (None, word) => self.encoder.value(parameter.kind, word),
                (Some(_), 0) => self.encoder.address(0),
                (Some(_), _) => self.encode_pointer(gl, call, at),
            }
        }
        match command.result().0 {
            Type::Void => {}
            Type::Address if result != 0 && command.name().starts_with("glGetString") => {
                // SAFETY: the driver's strings end in a NUL.
                self.encoder.data(unsafe { text(result as Pointer, -1) })
            }
            Type::Address => self.encoder.address(result),
            kind => self.encoder.value(kind, result),
        }
        self.encoder.end_call();
    }

    fn encode_pointer(&mut self, gl: &mut impl Inspect, call: LiveCall, at: usize) {
        let (command, args) = (call.command(), call.args());
        let (parameter, start) = (command.parameters()[at], args.pointer(at));
        let is_payload = command.category() == Category::Upload
            || matches!(parameter.length, Some(Length::Indices { .. } | Length::Pixels { .. }));
        match extent(gl, command, at, args) {
            Extent::Offset | Extent::Opaque => self.encoder.address(start as u64),
            Extent::Bytes(length) => {
                let length = length.min(most_uniform_bytes(gl.state(), command, args));
                // What GL writes is kept only where it is a few values, or names.
                let is_bulk_output = parameter.written
                    && (length > 64 && parameter.object.is_none() || parameter.kind == Type::Void);
                if is_bulk_output || is_payload && !self.session.options.payloads {
                    return self.encoder.omitted(length);
                }
                // SAFETY: the call reads or has written this much there.
                match unsafe { readable(start, length) }
                    .filter(|_| parameter.kind.size() == parameter.kind.width())
                {
                    Some(bytes) => self.encoder.data(bytes),
                    None => self.omit_unknown(call),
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
            Extent::Unknown => self.omit_unknown(call),
        }
    }

    fn omit_unknown(&mut self, call: LiveCall) {
        self.encoder.omitted(0);
        if !call.command().effect().only_reads() {
            let name = call.command().name();
            self.session
                .writer
                .gap(format!("the data of some {name} calls, whose size is unknown or over 512 MiB"));
        }
    }
}
