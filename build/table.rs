//! Reads the tables that `scripts/generate-commands` writes.

pub struct Command {
    pub name: &'static str,
    /// The name that this one is an alias of, or its own.
    pub core: &'static str,
    pub category: &'static str,
    pub effect: &'static str,
    pub hot: bool,
    pub own: bool,
    pub providers: &'static str,
    pub result: &'static str,
    pub parameters: Vec<Parameter>,
}

pub struct Parameter {
    pub name: &'static str,
    pub rust_type: &'static str,
    pub object: Option<&'static str>,
    pub length: Option<&'static str>,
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
            effect: row[3],
            hot: row[4].contains("hot"),
            own: row[4].contains("own"),
            providers: row[5],
            result: row[6],
            parameters: row[7..].iter().map(|field| parameter(field)).collect(),
        })
        .collect()
}

fn parameter(field: &'static str) -> Parameter {
    let parts: Vec<_> = field.split(':').collect();
    Parameter {
        name: parts[0],
        rust_type: parts[1],
        object: parts.get(2).copied(),
        length: parts.get(3).copied(),
    }
}

/// Names with their values in hexadecimal.
pub fn enums() -> impl Iterator<Item = (&'static str, &'static str)> {
    rows(include_str!("../src/gl/enums.txt")).map(|row| (row[0], row[1]))
}
