//! Writes the table of state as Rust: its rows, its families, and each command's setters.

use crate::emit::{join, optional};
use crate::state_table::{Group, Row, Table, Template, list};
use crate::table::{self, Command};

/// Vertex array rows that nearly every program sets. The others get room only when they are used.
const COMMON_ARRAY_ROWS: [&str; 4] =
    ["ATTRIBUTE_ENABLED", "ATTRIBUTE_POINTER", "ATTRIBUTE_DIVISOR", "ELEMENT_BUFFER"];

/// A number, or the value of an enum.
fn number(word: &str) -> f64 {
    let hexadecimal = word
        .strip_prefix("0x")
        .or_else(|| table::enums().find(|&(name, _)| name == word).map(|found| found.1));
    match hexadecimal {
        Some(digits) => u32::from_str_radix(digits, 16).map(f64::from).ok(),
        None => word.parse().ok(),
    }
    .unwrap_or_else(|| panic!("`{word}` is neither a number nor an enum"))
}

fn integer(word: &str) -> u32 {
    number(word) as u32
}

/// The bits of a field's value.
fn bits(letter: char, word: &str) -> u64 {
    match letter {
        'f' | 'c' => (number(word) as f32).to_bits().into(),
        'd' => number(word).to_bits(),
        _ => integer(word).into(),
    }
}

fn fields(row: &Row) -> String {
    let name = |letter| match letter {
        'i' => "Int",
        's' => "Short",
        'b' => "Boolean",
        'f' => "Float",
        'c' => "Color",
        'd' => "Double",
        'u' => "Unit",
        'o' => "Offset",
        'z' => "Size",
        'p' => "Address",
        _ => panic!("{} has an unknown field", row.name),
    };
    format!("&[{}]", join(row.field_letters().chars(), ",", |letter| format!("Field::{}", name(letter))))
}

fn defaults(row: &Row) -> Vec<u64> {
    let given = row.get("default").map_or(Vec::new(), |text| list(text, ','));
    let letters = row.field_letters().chars().enumerate();
    letters.map(|(at, letter)| given.get(at).map_or(0, |word| bits(letter, word))).collect()
}

fn checks(table: &Table, row: &Row) -> String {
    let check = |word: &str| {
        let word = table.sets.get(word).copied().unwrap_or(word);
        if word.contains('|') || word.contains('{') {
            format!("Check::OneOf(&[{}])", join(list(word, '|'), ",", |each| integer(&each).to_string()))
        } else {
            format!("Check::{word}")
        }
    };
    let Some(text) = row.get("valid") else { return "&[]".into() };
    // Commas within braces belong to one set of enums.
    let given: Vec<&str> = if text.contains('{') { vec![text] } else { text.split(',').collect() };
    let each = (0..row.field_letters().len()).map(|at| given[at.min(given.len() - 1)]);
    format!("&[{}]", join(each, ",", check))
}

fn since(row: &Row) -> String {
    let text = row.get("since").unwrap_or("20/20");
    let version = |word: &str| word.parse().unwrap_or(u8::MAX);
    let (desktop, es) = text.split_once('/').unwrap_or((text, "-"));
    let compatibility = if desktop == "compat" { 20 } else { version(desktop) };
    format!("Since::new({},{},{compatibility})", version(es), version(desktop))
}

fn stack_bits(row: &Row, of_client: bool) -> u32 {
    let names = row.get("stack").map_or(Vec::new(), |text| list(text, '+'));
    let wanted = names.iter().filter(|name| name.starts_with("CLIENT_") == of_client);
    wanted.fold(0, |bits, name| bits | integer(&format!("{name}_BIT")))
}

fn names(row: &Row, attribute: &str) -> String {
    let names = row.get(attribute).map_or(Vec::new(), |text| list(text, ','));
    let value = |name: String| if name == "-" { "None".into() } else { format!("Some({})", integer(&name)) };
    format!("&[{}]", join(names, ",", value))
}

fn tag_bit(table: &Table, tag: Option<&str>) -> u16 {
    let mut tags: Vec<_> = table.rows.iter().filter_map(|row| row.get("tag")).collect();
    tags.sort_unstable();
    tags.dedup();
    tag.map_or(0, |tag| 1 << tags.binary_search(&tag).unwrap_or_else(|_| panic!("no row has the tag {tag}")))
}

fn owner(row: &Row) -> String {
    format!("Owner::{}", row.get("owner").unwrap_or("Context"))
}

fn per(row: &Row) -> String {
    format!("Per::{}", row.get("per").unwrap_or("One"))
}

fn row_info(table: &Table, at: usize) -> String {
    let row = &table.rows[at];
    let flag = |name| row.get(name).is_some();
    let own = [Some(Group::Row(at)), row.family.map(Group::Family)];
    let restorers = table
        .templates
        .iter()
        .enumerate()
        .filter(|(_, each)| each.restores && own.contains(&Some(each.group)));
    format!(
        "RowInfo{{name:{:?},family:{},key:{},target:{},fields:{},default:{},since:{},extensions:&{:?},limit:{:?},\
         getter:Getter::{},queries:[{},{}],checks:{},object:{},breaks:{},attribute_bits:{},client_bits:{},mode:{},\
         overlay:{},is_client:{},is_current:{},is_in_eye_space:{},clamps:{},gpu_writes:{},restorers:&[{}]}}",
        row.name,
        row.family.map_or("None".into(), |family| format!("Some({:?})", table.families[family])),
        if row.family.is_some() { integer(&row.name) } else { 0 },
        row.get("target").map_or(0, integer),
        fields(row),
        if row.attributes.get("default").is_some_and(|text| text == "-") {
            "None".into()
        } else {
            format!("Some(&{:?})", defaults(row))
        },
        since(row),
        row.get("ext").map_or(Vec::new(), |text| list(text, ',')),
        row.get("limit").map(integer),
        row.get("get").unwrap_or("State"),
        names(row, "query"),
        names(row, if flag("back") { "back" } else { "query" }),
        checks(table, row),
        optional("ObjectKind", row.get("object")),
        optional(
            "BreakReason",
            if row.attributes.contains_key("breaks") { row.get("breaks") } else { Some("State") }
        ),
        stack_bits(row, false),
        stack_bits(row, true),
        optional("Mode", row.get("mode")),
        optional(
            "OverlayUse",
            row.get("overlay").map(|word| if word == "reset" { "Reset" } else { "Saved" })
        ),
        flag("client"),
        flag("current"),
        flag("eye"),
        flag("clamps"),
        flag("gpu_writes"),
        join(restorers, ",", |(at, template)| format!("(Command::{},&SETTER_{at})", template.command)),
    )
}

/// Each row as a constant, with where its cells start among its owner's.
fn row_constants(table: &Table) -> String {
    let is_common = |row: &Row| row.constant().is_some_and(|name| COMMON_ARRAY_ROWS.contains(&name));
    let mut order: Vec<usize> = (0..table.rows.len()).collect();
    order.sort_by_key(|&at| !is_common(&table.rows[at]));
    // How many indices each row has, for the rows whose cells lie in a context and in a vertex array.
    let (mut context_rows, mut array_rows) = (Vec::new(), Vec::new());
    let mut text = String::new();
    for at in order {
        let row = &table.rows[at];
        let append = |rows: &mut Vec<String>, list: &str| {
            rows.push(per(row));
            format!("cells_before({list},{})", rows.len() - 1)
        };
        let first_cell = match row.get("owner") {
            None => append(&mut context_rows, "CONTEXT_ROWS"),
            Some("VertexArray") => append(&mut array_rows, "ARRAY_ROWS"),
            Some(_) => "0".into(),
        };
        text += &format!(
            "const ROW_{at}:Row=Row{{id:{at},first_cell:{first_cell},owner:{},per:{},tag:{},undoes:{},defers:{},\
             needs_slow_path:{},has_checks:{}}};\n",
            owner(row),
            per(row),
            tag_bit(table, row.get("tag")),
            tag_bit(table, row.get("undoes")),
            row.get("defers").is_some(),
            row.get("slow").or(row.get("mode")).is_some(),
            row.get("valid").is_some(),
        );
        if let Some(name) = row.constant() {
            text += &format!("impl Row{{pub const {name}:Row=ROW_{at};}}\n");
        }
    }
    for (name, rows) in [("CONTEXT", context_rows), ("ARRAY", array_rows)] {
        text += &format!("const {name}_ROWS:&[Per]=&[{}];\n", rows.join(","));
        text += &format!("pub const {name}_CELLS:usize=cells_before({name}_ROWS,{}) as usize;\n", rows.len());
    }
    let common = COMMON_ARRAY_ROWS.len();
    text + &format!("pub const COMMON_ARRAY_CELLS:usize=cells_before(ARRAY_ROWS,{common}) as usize;\n")
}

/// A family, with a multiplier that gives each of its keys a bucket of its own.
fn family(table: &Table, family: usize) -> String {
    let rows = table.rows_of(Group::Family(family));
    let mut members: Vec<(u32, usize, Option<usize>)> = Vec::new();
    for &at in &rows {
        let row = &table.rows[at];
        for key in [Some(&*row.name), row.get("also")].into_iter().flatten().map(integer) {
            match members.iter_mut().find(|member| member.0 == key) {
                Some(member) => member.2 = Some(at),
                None => members.push((key, at, None)),
            }
        }
    }
    let size =
        (members.len() * members.len() / 8).next_power_of_two().max(members.len().next_power_of_two() * 2);
    let shift = 32 - size.ilog2();
    let buckets_for = |multiplier: u32| {
        let mut buckets = vec![None; size];
        for (at, member) in members.iter().enumerate() {
            if buckets[(member.0.wrapping_mul(multiplier) >> shift) as usize].replace(at).is_some() {
                return None;
            }
        }
        Some((multiplier, buckets))
    };
    let mut multipliers =
        std::iter::successors(Some(0x9E37_79B9_u32), |last| Some(last.wrapping_mul(0x2C1B_3C6D)));
    let (multiplier, buckets) = multipliers.find_map(buckets_for).expect("the search has no end");
    format!(
        "impl Family{{pub const {}:&Family=&Family{{rows:&[{}],members:&[{}],multiplier:{multiplier},shift:{shift},buckets:&[{}]}};}}",
        table.families[family],
        join(&rows, ",", |at| format!("ROW_{at}")),
        join(&members, ",", |(key, row, second)| {
            let second = second.map_or("None".into(), |at| format!("Some(ROW_{at})"));
            format!("Member{{key:{key},row:ROW_{row},second:{second}}}")
        }),
        join(buckets, ",", |bucket| bucket.unwrap_or(0).to_string()),
    )
}

/// Where a setter takes its value from.
fn values(table: &Table, template: &Template, command: &Command, salt: usize) -> String {
    let rows = table.rows_of(template.group);
    let first = &table.rows[rows[0]];
    let rest = template.parameters.iter().position(|word| word.contains("..."));
    let array = template.parameters.iter().position(|word| word.starts_with('[')).or(rest);
    let pointer = array.and_then(|from| {
        (from..command.parameters.len()).find(|&at| command.parameters[at].length.is_some())
    });
    if template.suffix.contains(['~', '+']) {
        return format!(
            "Values::Digest{{salt:{salt},pointer:{pointer:?},accumulates:{}}}",
            template.suffix.contains('+')
        );
    }
    if let Some(at) = pointer.filter(|_| rest.is_some()) {
        let length =
            command.parameters[at].length.and_then(|text| text.strip_prefix("Fixed(")?.strip_suffix(')'));
        let given = length.map_or("None".into(), |count| format!("Some({count})"));
        return format!(
            "Values::Array{{at:{at},kind:Type::{},given:{given}}}",
            command.parameters[at].gl_type
        );
    }
    let mut sources: Vec<Option<String>> = vec![None; 16];
    for (at, parameter) in command.parameters.iter().enumerate() {
        let kind = if parameter.length == Some("ClientArray") || parameter.gl_type == "Void" {
            "Address"
        } else {
            parameter.gl_type
        };
        let word = match rest.filter(|&from| at >= from) {
            Some(from) => (at - from).to_string(),
            None => template.parameters[at].to_owned(),
        };
        let form = if word.starts_with('[') { "Element" } else { "Argument" };
        for field in word.trim_matches(['[', ']']).split('+').filter_map(|field| field.parse::<usize>().ok())
        {
            // An array's address is not read, whatever it points to.
            let kind =
                if first.field_letters().as_bytes().get(field) == Some(&b'p') { "Address" } else { kind };
            sources[field] = Some(format!("Source::{form}({at},Type::{kind})"));
        }
    }
    if let Some(constant) = template.suffix.trim_end_matches('?').strip_prefix('=') {
        let (field, word) = constant.split_once(':').unwrap_or(("0", constant));
        sources[integer(field) as usize] = Some(format!("Source::Constant({})", integer(word)));
    }
    if first.get("fields") == Some("pointer") {
        sources[0].get_or_insert("Source::ArrayBuffer".into());
    }
    // In a family whose values differ in length, a setter fits those that it fills.
    let is_uniform =
        rows.iter().all(|&at| table.rows[at].field_letters().len() == first.field_letters().len());
    let count = if is_uniform { first.field_letters().len() } else { sources.iter().flatten().count() };
    let each = sources.into_iter().take(count).zip(defaults(first).into_iter().chain(std::iter::repeat(0)));
    format!(
        "Values::Each(&[{}])",
        join(each, ",", |(source, default)| source.unwrap_or(format!("Source::Constant({default})")))
    )
}

fn setter(table: &Table, template: &Template, command: &Command, salt: usize) -> String {
    let words = &template.parameters;
    let is_open = words.last() == Some(&"...");
    assert!(is_open || words.len() == command.parameters.len(), "gl{} has other parameters", command.name);
    let at = |wanted: &str| words.iter().position(|&word| word == wanted);
    let rows = match (template.group, at("key")) {
        (Group::Row(row), _) => format!("Rows::One(ROW_{row})"),
        (Group::Family(family), Some(key)) => {
            format!("Rows::ByKey(Family::{},{key})", table.families[family])
        }
        (Group::Family(family), None) if table.families[family] == "TEXTURE" => "Rows::ByTexture".into(),
        (Group::Family(_), None) => "Rows::ByMatrixMode".into(),
    };
    let index = match (at("index"), at("count"), at("unit"), at("face")) {
        (Some(first), Some(count), ..) => format!("Indices::Range{{first:{first},count:{count}}}"),
        (Some(at), ..) => format!("Indices::At({at})"),
        (_, _, Some(at), _) => format!("Indices::Unit({at})"),
        (.., Some(at)) => format!("Indices::Face({at})"),
        _ => "Indices::Implied".into(),
    };
    // What all its rows have in common is given here too, so that an entry point has it as a constant.
    let common = |text: &dyn Fn(&Row) -> String| {
        let mut texts: Vec<_> =
            table.rows_of(template.group).into_iter().map(|at| text(&table.rows[at])).collect();
        texts.retain(|text| text != "&[]");
        texts.dedup();
        match &texts[..] {
            [] => "Some(&[])".into(),
            [text] => format!("Some({text})"),
            _ => "None".into(),
        }
    };
    format!(
        "Setter{{rows:{rows},indices:{index},owner:{:?},target:{:?},values:{},is_provable:{},fields:{},checks:{},row_owner:{},per:{},object:{}}}",
        at("owner"),
        at("target"),
        values(table, template, command, salt),
        !template.suffix.contains(['?', '~', '+']),
        common(&fields),
        common(&|row| checks(table, row)),
        common(&owner),
        common(&per),
        common(&|row| optional("ObjectKind", row.get("object"))),
    )
}

pub fn rows(table: &Table, commands: &[Command]) -> String {
    let count = table.rows.len();
    let setters = join(table.templates.iter().enumerate(), "\n", |(at, template)| {
        let command =
            commands.iter().find(|command| command.name == template.command).expect("it was looked up");
        format!("pub const SETTER_{at}:Setter={};", setter(table, template, command, at))
    });
    format!(
        "pub const ROW_COUNT:usize={count};\n{}{}\npub static ROWS:[Row;ROW_COUNT]=[{}];\n\
         pub static INFOS:[RowInfo;ROW_COUNT]=[{}];\n{setters}",
        row_constants(table),
        join(0..table.families.len(), "\n", |at| family(table, at)),
        join(0..count, ",", |at| format!("ROW_{at}")),
        join(0..count, ",\n", |at| row_info(table, at)),
    )
}

/// Gives each command that the table names, and each of its aliases, its setters as its effect.
pub fn add_setters(table: &Table, commands: &mut [Command]) {
    for command in commands {
        let is_own =
            |(_, template): &(usize, &Template)| [command.core, command.name].contains(&&*template.command);
        let templates: Vec<_> = table.templates.iter().enumerate().filter(is_own).collect();
        let Some((_, first)) = templates.first() else { continue };
        let keys = |template: &Template| -> Vec<&str> {
            let is_keyed = template.parameters.contains(&"key");
            table
                .rows_of(template.group)
                .into_iter()
                .map(|at| if is_keyed { &*table.rows[at].name } else { "" })
                .collect()
        };
        let stands_alone =
            templates[1..].iter().all(|(_, other)| keys(other).iter().all(|key| !keys(first).contains(key)));
        let is_current = table.rows[table.rows_of(first.group)[0]].get("current").is_some();
        command.effect = format!(
            "Set(Setters{{all:&[{}],first_stands_alone:{stands_alone},is_per_vertex:{is_current}}})",
            join(&templates, ",", |(at, _)| format!("crate::gl::state_table::generated::SETTER_{at}")),
        );
        command.restores = templates.iter().any(|(_, template)| template.restores);
    }
}
