//! Reads `src/gl/state.txt`, whose head describes its format.

use std::collections::BTreeMap;

pub type Attributes = BTreeMap<&'static str, String>;

pub struct Row {
    /// A single row's name, or a family member's key.
    pub name: String,
    pub family: Option<usize>,
    pub attributes: Attributes,
}

impl Row {
    /// `-` takes back what a family or a `like=` gave.
    pub fn get(&self, attribute: &str) -> Option<&str> {
        self.attributes.get(attribute).map(String::as_str).filter(|&value| value != "-")
    }

    pub fn constant(&self) -> Option<&str> {
        if self.family.is_some() { self.get("as") } else { Some(&self.name) }
    }

    pub fn field_letters(&self) -> &str {
        match self.get("fields").unwrap_or("i") {
            "pointer" => "iiibipi",
            letters => letters,
        }
    }
}

/// What some setters write.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Group {
    Row(usize),
    Family(usize),
}

/// One command, as a setter of a group.
pub struct Template {
    pub group: Group,
    pub command: String,
    pub parameters: Vec<&'static str>,
    /// What follows the bracket.
    pub suffix: &'static str,
    pub restores: bool,
}

#[derive(Default)]
pub struct Table {
    pub rows: Vec<Row>,
    pub families: Vec<&'static str>,
    pub templates: Vec<Template>,
    pub sets: BTreeMap<&'static str, &'static str>,
}

/// Each word that `A{B,C}` stands for.
pub fn expand(word: &str) -> Vec<String> {
    let Some((before, rest)) = word.split_once('{') else { return vec![word.to_owned()] };
    let (choices, after) = rest.split_once('}').unwrap_or_else(|| panic!("{word} has an open brace"));
    choices.split(',').flat_map(|choice| expand(&format!("{before}{choice}{after}"))).collect()
}

/// The items of a list, with their braces expanded.
pub fn list(text: &str, separator: char) -> Vec<String> {
    let mut is_in_braces = false;
    let is_separator = |each: char| {
        is_in_braces = each == '{' || is_in_braces && each != '}';
        each == separator && !is_in_braces
    };
    text.split(is_separator).flat_map(expand).collect()
}

impl Table {
    pub fn read(is_command: impl Fn(&str) -> bool) -> Self {
        let mut table = Self::default();
        let mut group = Group::Row(0);
        let mut family_attributes = Attributes::new();
        for line in include_str!("../src/gl/state.txt").lines() {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                [] => {}
                [first, ..] if first.starts_with('#') => {}
                ["define", name, enums] => _ = table.sets.insert(name, enums),
                // A name alone gives more setters to a row that stands above.
                ["row", name] => group = Group::Row(table.position(name)),
                ["row", name, ref words @ ..] => {
                    group = Group::Row(table.rows.len());
                    let attributes = table.extended(Attributes::new(), words);
                    table.rows.push(Row { name: name.into(), family: None, attributes });
                }
                ["family", name, ref words @ ..] => {
                    group = Group::Family(table.families.len());
                    table.families.push(name);
                    family_attributes = table.extended(Attributes::new(), words);
                }
                ["with", ref words @ ..] => match group {
                    Group::Row(at) => {
                        table.rows[at].attributes = table.extended(table.rows[at].attributes.clone(), words)
                    }
                    Group::Family(_) => family_attributes = table.extended(family_attributes, words),
                },
                [keyword @ ("set" | "also"), ref setters @ ..] => {
                    for setter in setters {
                        table.add_templates(group, setter, keyword == "set", &is_command);
                    }
                }
                [keys, ref words @ ..] => {
                    let Group::Family(family) = group else { panic!("`{line}` is in no family") };
                    for key in expand(keys) {
                        let mut attributes = table.extended(family_attributes.clone(), words);
                        attributes.entry("query").or_insert_with(|| key.clone());
                        table.rows.push(Row { name: key, family: Some(family), attributes });
                    }
                }
            }
        }
        table
    }

    fn position(&self, constant: &str) -> usize {
        let found = self.rows.iter().position(|row| row.constant() == Some(constant));
        found.unwrap_or_else(|| panic!("no row above is called {constant}"))
    }

    fn extended(&self, mut attributes: Attributes, words: &[&'static str]) -> Attributes {
        const KNOWN: &str = "fields default since ext owner per limit query back get valid object breaks stack mode tag \
            undoes overlay target also as defers client current eye clamps gpu_writes slow";
        for word in words {
            match word.split_once('=').unwrap_or((word, "")) {
                ("like", other) => attributes = self.rows[self.position(other)].attributes.clone(),
                (name, value) if KNOWN.split_whitespace().any(|known| known == name) => {
                    attributes.insert(name, value.into());
                }
                _ => panic!("`{word}` is not an attribute"),
            }
        }
        attributes
    }

    fn add_templates(
        &mut self,
        group: Group,
        text: &'static str,
        restores: bool,
        is_command: impl Fn(&str) -> bool,
    ) {
        let parts = text.split_once('(').and_then(|(names, rest)| Some((names, rest.split_once(')')?)));
        let (names, (parameters, suffix)) = parts.unwrap_or_else(|| panic!("`{text}` has no brackets"));
        let commands: Vec<_> = expand(names).into_iter().filter(|name| is_command(name)).collect();
        assert!(!commands.is_empty(), "`{text}` names no command");
        for command in commands {
            let parameters = parameters.split_terminator(',').collect();
            self.templates.push(Template { group, command, parameters, suffix, restores });
        }
    }

    /// The positions of a group's rows.
    pub fn rows_of(&self, group: Group) -> Vec<usize> {
        match group {
            Group::Row(at) => vec![at],
            Group::Family(family) => {
                (0..self.rows.len()).filter(|&at| self.rows[at].family == Some(family)).collect()
            }
        }
    }
}
