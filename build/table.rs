//! Reads the tables that `scripts/generate-commands` writes.

pub struct Command {
    pub name: &'static str,
    /// The name that this one is an alias of, or its own.
    pub core: &'static str,
    pub category: &'static str,
    pub effect: String,
    pub role: &'static str,
    pub hot: bool,
    /// The proxy calls it by name.
    pub own: bool,
    /// The proxy calls it to restore a row of the table of state.
    pub restores: bool,
    pub providers: &'static str,
    /// As Rust spells it.
    pub result: &'static str,
    pub result_type: &'static str,
    pub result_object: Option<&'static str>,
    pub parameters: Vec<Parameter>,
}

pub struct Parameter {
    pub name: &'static str,
    pub gl_type: &'static str,
    pub rust_type: &'static str,
    pub object: Option<&'static str>,
    /// For a pointer.
    pub length: Option<&'static str>,
    pub written: bool,
}

fn rust_type(gl_type: &'static str) -> &'static str {
    match gl_type {
        "Boolean" | "U8" => "u8",
        "I8" | "Char" => "i8",
        "U16" => "u16",
        "I16" => "i16",
        "Enum" | "Bitfield" | "U32" => "u32",
        "I32" => "i32",
        "U64" => "u64",
        "I64" => "i64",
        "F32" => "f32",
        "F64" => "f64",
        "Size" => "isize",
        "Address" => "Pointer",
        "Void" => "()",
        other => other,
    }
}

/// The part of a field at this position, unless it is left out.
fn part(field: &'static str, at: usize) -> Option<&'static str> {
    field.split(':').nth(at).filter(|&part| part != "-")
}

fn rows(table: &'static str) -> impl Iterator<Item = Vec<&'static str>> {
    table.lines().filter(|line| !line.starts_with('#')).map(|line| line.split(' ').collect())
}

/// Sorted by name.
pub fn commands() -> Vec<Command> {
    rows(include_str!("../src/gl/commands.txt"))
        .map(|row| Command {
            name: row[0],
            core: if row[1] == "-" { row[0] } else { row[1] },
            category: row[2],
            effect: row[3].into(),
            role: row[4],
            restores: false,
            hot: row[5].contains("hot"),
            own: row[5].contains("own"),
            providers: row[6],
            result: rust_type(part(row[7], 0).unwrap_or_default()),
            result_type: part(row[7], 0).unwrap_or_default(),
            result_object: part(row[7], 1),
            parameters: row[8..].iter().map(|field| parameter(field)).collect(),
        })
        .collect()
}

fn parameter(field: &'static str) -> Parameter {
    let (gl_type, length) = (part(field, 1).unwrap_or_default(), part(field, 3));
    Parameter {
        name: part(field, 0).unwrap_or_default(),
        gl_type,
        rust_type: if length.is_some() { "Pointer" } else { rust_type(gl_type) },
        object: part(field, 2),
        length,
        written: part(field, 4).is_some(),
    }
}

/// Names with their values in hexadecimal.
pub fn enums() -> impl Iterator<Item = (&'static str, &'static str)> {
    rows(include_str!("../src/gl/enums.txt")).map(|row| (row[0], row[1]))
}
