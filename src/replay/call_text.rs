//! Spells calls as text or as JSON.

use std::io::Write;

use crate::gl::enums::{self, *};
use crate::stats::is_unprintable;
use crate::trace::{Argument, Call, ParameterInfo, Type};

/// Longer arrays are given by their size. A matrix fits.
const MAX_SHOWN_VALUES: usize = 64;

const PRIMITIVES: [&str; 15] = [
    "GL_POINTS",
    "GL_LINES",
    "GL_LINE_LOOP",
    "GL_LINE_STRIP",
    "GL_TRIANGLES",
    "GL_TRIANGLE_STRIP",
    "GL_TRIANGLE_FAN",
    "GL_QUADS",
    "GL_QUAD_STRIP",
    "GL_POLYGON",
    "GL_LINES_ADJACENCY",
    "GL_LINE_STRIP_ADJACENCY",
    "GL_TRIANGLES_ADJACENCY",
    "GL_TRIANGLE_STRIP_ADJACENCY",
    "GL_PATCHES",
];

const CLEAR_BITS: &[(u32, &str)] = &[
    (COLOR_BUFFER_BIT, "GL_COLOR_BUFFER_BIT"),
    (DEPTH_BUFFER_BIT, "GL_DEPTH_BUFFER_BIT"),
    (STENCIL_BUFFER_BIT, "GL_STENCIL_BUFFER_BIT"),
];
const MAP_BITS: &[(u32, &str)] = &[
    (MAP_READ_BIT, "GL_MAP_READ_BIT"),
    (MAP_WRITE_BIT, "GL_MAP_WRITE_BIT"),
    (MAP_INVALIDATE_RANGE_BIT, "GL_MAP_INVALIDATE_RANGE_BIT"),
    (MAP_INVALIDATE_BUFFER_BIT, "GL_MAP_INVALIDATE_BUFFER_BIT"),
    (MAP_FLUSH_EXPLICIT_BIT, "GL_MAP_FLUSH_EXPLICIT_BIT"),
    (MAP_UNSYNCHRONIZED_BIT, "GL_MAP_UNSYNCHRONIZED_BIT"),
    (MAP_PERSISTENT_BIT, "GL_MAP_PERSISTENT_BIT"),
    (MAP_COHERENT_BIT, "GL_MAP_COHERENT_BIT"),
];

/// Small values have many names, so the function and the parameter pick among them.
fn enum_name(value: u32, function: &str, parameter: &str) -> Option<&'static str> {
    match value {
        0 if function == "glGetError" => Some("GL_NO_ERROR"),
        0 | 1 if function.starts_with("glBlendFunc") || function.starts_with("glStencilOp") => {
            Some(["GL_ZERO", "GL_ONE"][value as usize])
        }
        0..0x100 if parameter == "mode" && !function.ends_with("Buffer") => {
            PRIMITIVES.get(value as usize).copied()
        }
        0 => Some("GL_NONE"),
        1..0x100 => None,
        _ => enums::name(value),
    }
}

/// Whether a call has a `pname` that names a choice, and not a quantity such as `GL_TEXTURE_MAX_LEVEL`.
#[inline]
fn takes_enum(call: &Call) -> bool {
    const ENDINGS: [&str; 8] =
        ["_FILTER", "_MODE", "_FUNC", "_CONTROL", "_ORIGIN", "_DECODE_EXT", "_SRC", "_SOURCE"];
    const STARTS: [&str; 6] =
        ["GL_TEXTURE_WRAP_", "GL_TEXTURE_SWIZZLE_", "GL_COMBINE_", "GL_SOURCE", "GL_SRC", "GL_OPERAND"];
    let [.., name, value] = &call.signature.parameters[..] else { return false };
    if name.name != "pname" || !value.name.starts_with("param") {
        return false;
    }
    let Some(Argument::Value(name)) = call.arguments().nth(call.signature.parameters.len() - 2) else {
        return false;
    };
    enums::name(name as u32).is_some_and(|name| {
        ENDINGS.iter().any(|end| name.ends_with(end)) || STARTS.iter().any(|start| name.starts_with(start))
    })
}

/// The text that has not been written out yet.
pub struct Line {
    pub bytes: Vec<u8>,
    json: bool,
    /// The call sets a parameter whose values are enums, whatever type it passes them in.
    takes_enum: bool,
}

impl Line {
    pub fn new(json: bool) -> Self {
        Self { bytes: Vec::new(), json, takes_enum: false }
    }

    #[inline(always)]
    fn put(&mut self, text: &str) {
        self.bytes.extend_from_slice(text.as_bytes());
    }

    #[inline(always)]
    fn either(&mut self, text: &str, json: &str) {
        if self.json { self.put(json) } else { self.put(text) }
    }

    #[inline]
    fn number(&mut self, number: impl itoa::Integer) {
        self.put(itoa::Buffer::new().format(number));
    }

    /// What is a bare word in text is a string in JSON.
    #[inline]
    fn word(&mut self, word: &str) {
        self.either("", "\"");
        self.put(word);
        self.either("", "\"");
    }

    /// JSON has no comments, and gives each call its frame and context instead.
    pub fn remark(&mut self, text: std::fmt::Arguments) {
        if !self.json {
            _ = writeln!(self.bytes, "// {text}");
        }
    }

    pub fn call(&mut self, call: &Call, frame: u64, number: u64, context: u32) {
        if self.json {
            self.put("{\"frame\":");
            self.number(frame);
            self.put(",\"context\":");
            self.number(context);
        }
        self.either("", ",\"call\":");
        if call.synthetic {
            self.either("-", "null")
        } else {
            self.number(number)
        }
        self.either(" ", ",\"function\":");
        self.word(call.name());
        self.either("(", ",\"arguments\":{");
        self.takes_enum = takes_enum(call);
        for (at, (parameter, argument)) in call.signature.parameters.iter().zip(call.arguments()).enumerate()
        {
            if at > 0 {
                self.either(", ", ",");
            }
            self.word(&parameter.name);
            self.either(" = ", ":");
            self.argument(call.name(), parameter, argument);
        }
        self.either(")", "}");
        if let Some(result) = call.result() {
            self.either(" = ", ",\"result\":");
            match result {
                Argument::Data(text) => self.text(text),
                Argument::Value(bits) | Argument::Omitted(bits) => {
                    self.value(call.name(), "", call.signature.result, bits)
                }
            }
        }
        if call.redundant {
            self.either("  // redundant", ",\"redundant\":true")
        } else {
            self.either("", ",\"redundant\":false")
        }
        if call.synthetic {
            self.either("  // synthetic", ",\"synthetic\":true");
        }
        self.either("\n", "}\n");
    }

    #[inline]
    fn argument(&mut self, function: &str, parameter: &ParameterInfo, argument: Argument) {
        let (name, kind) = (&*parameter.name, parameter.kind);
        match argument {
            Argument::Value(bits) => {
                self.value(function, name, if parameter.pointer { Type::Address } else { kind }, bits)
            }
            Argument::Data(text) if kind == Type::Char => self.text(text),
            Argument::Data(texts) if kind == Type::Address && name != "indices" => {
                self.list(texts.split_inclusive(|&byte| byte == 0), Self::text)
            }
            Argument::Data(data) if kind != Type::Void && data.len() <= MAX_SHOWN_VALUES * kind.width() => {
                self.list(data.chunks_exact(kind.width()), |line, bytes| {
                    let bits = bytes
                        .first_chunk()
                        .filter(|_| bytes.len() == 4)
                        .map(|&word| u32::from_le_bytes(word).into());
                    line.value(
                        function,
                        name,
                        kind,
                        bits.unwrap_or_else(|| {
                            bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
                        }),
                    );
                });
            }
            Argument::Data(data) => {
                self.either("<", "{\"bytes\":");
                self.number(data.len());
                self.either(" bytes>", "}");
            }
            Argument::Omitted(0) => self.either("<not recorded>", "{\"recorded\":false}"),
            Argument::Omitted(length) => {
                self.either("<", "{\"bytes\":");
                self.number(length);
                self.either(" bytes, not recorded>", ",\"recorded\":false}");
            }
        }
    }

    #[inline]
    fn list<T>(&mut self, items: impl Iterator<Item = T>, mut item: impl FnMut(&mut Self, T)) {
        self.put("[");
        for (at, each) in items.enumerate() {
            if at > 0 {
                self.either(", ", ",");
            }
            item(self, each);
        }
        self.put("]");
    }

    /// Escaped, so that it stays on its line and cannot steer a terminal.
    fn text(&mut self, text: &[u8]) {
        let text = String::from_utf8_lossy(text.strip_suffix(&[0]).unwrap_or(text));
        let quoted = serde_json::to_string(&text).unwrap_or_default();
        // JSON itself escapes only the characters below a space.
        for part in quoted.split_inclusive(is_unprintable) {
            match part.chars().next_back().filter(|&last| is_unprintable(last)) {
                Some(last) => {
                    self.put(&part[..part.len() - last.len_utf8()]);
                    _ = write!(self.bytes, "\\u{:04x}", u32::from(last));
                }
                None => self.put(part),
            }
        }
    }

    #[inline]
    fn float(&mut self, value: impl zmij::Float + Into<f64> + Copy) {
        let wide: f64 = value.into();
        match wide {
            // Most of a matrix is these, and they need no digits worked out.
            _ if wide.to_bits() == 0 => self.put("0"),
            1.0 => self.put("1"),
            _ if wide.is_finite() => self.put(zmij::Buffer::new().format_finite(value)),
            _ => self.word(&wide.to_string()),
        }
    }

    #[inline]
    fn value(&mut self, function: &str, parameter: &str, kind: Type, bits: u64) {
        let narrow = bits as u32;
        if self.takes_enum && parameter.starts_with("param") {
            let number = match kind {
                Type::F32 => f64::from(f32::from_bits(narrow)),
                Type::F64 => f64::from_bits(bits),
                _ => f64::from(narrow),
            };
            if let Some(name) =
                enums::name(number as u32).filter(|_| number >= 256.0 && number.fract() == 0.0)
            {
                return self.word(name);
            }
        }
        // This is an integer in C.
        let is_format = || narrow >= 0x200 && parameter.eq_ignore_ascii_case("internalformat");
        match kind {
            Type::Enum | Type::I32 if kind == Type::Enum || is_format() => {
                match enum_name(narrow, function, parameter) {
                    Some(name) => self.word(name),
                    None => self.number(narrow),
                }
            }
            Type::Bitfield => {
                let known = if parameter == "access" {
                    MAP_BITS
                } else if function == "glClear" || function.starts_with("glBlit") {
                    CLEAR_BITS
                } else {
                    &[]
                };
                let rest = known.iter().fold(narrow, |rest, (bit, _)| rest & !bit);
                let names =
                    known.iter().filter(|(bit, _)| narrow & bit != 0).map(|&(_, name)| name.to_owned());
                self.word(
                    &names
                        .chain((rest != 0 || narrow == 0).then(|| format!("{rest:#x}")))
                        .collect::<Vec<_>>()
                        .join(" | "),
                );
            }
            Type::Boolean if bits == 0 => self.either("GL_FALSE", "false"),
            Type::Boolean => self.either("GL_TRUE", "true"),
            Type::F32 => self.float(f32::from_bits(narrow)),
            Type::F64 => self.float(f64::from_bits(bits)),
            Type::I8 | Type::Char => self.number(bits as i8),
            Type::I16 => self.number(bits as i16),
            Type::I32 => self.number(bits as i32),
            Type::I64 | Type::Size => self.number(bits as i64),
            Type::Address if bits > u64::from(u32::MAX) => self.word(&format!("{bits:#x}")),
            _ => self.number(bits),
        }
    }
}
