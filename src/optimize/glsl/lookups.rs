//! Finds the texture lookups that read one sampler.
//!
//! A lookup that is missed still reads the uniform, which the check after linking finds.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::lex::{Item, Token, lex};
use super::scan::{Declaration, Macros, Shader, reaching};

/// The parameters after the sampler, for each overload of a built-in on a `sampler2D`.
pub fn overloads(built_in: &str) -> Option<&'static [&'static [&'static str]]> {
    Some(match built_in {
        "texture" | "texture2D" => &[&["vec2"], &["vec2", "float"]],
        "textureProj" | "texture2DProj" => &[&["vec3"], &["vec4"], &["vec3", "float"], &["vec4", "float"]],
        "textureLod" | "texture2DLodEXT" => &[&["vec2", "float"]],
        "textureGrad" | "texture2DGradEXT" => &[&["vec2", "vec2", "vec2"]],
        "texelFetch" => &[&["ivec2", "int"]],
        "textureSize" => &[&["int"]],
        _ => return None,
    })
}

pub struct Lookup<'a> {
    /// The name that it is called by, which may be a macro, and the built-in that this stands for.
    pub spelling: &'a str,
    pub built_in: &'a str,
    /// From the name to the comma after the sampler.
    pub span: Range<usize>,
}

pub struct Lookups<'a> {
    pub found: Vec<Lookup<'a>>,
    /// Where each function's definition starts.
    pub functions: Vec<usize>,
    /// The sampler's precision, as written, which is also that of a lookup's result.
    pub precision: String,
    /// One of them may run inside a loop.
    pub is_in_a_loop: bool,
    /// Built-ins that are hidden by a macro only after the last lookup, as LÖVE hides `texture`.
    pub hidden_later: Vec<String>,
}

impl Shader {
    /// If it is the program's `only` sampler, then every sampler parameter that matters is this one too.
    pub fn lookups(&self, sampler: &str, only: bool) -> Option<Lookups<'_>> {
        let items = lex(&self.text)?;
        let mut code = Vec::new();
        let mut definitions: FxHashMap<&str, Vec<&[Token]>> = FxHashMap::default();
        for item in &items {
            match item {
                Item::Code(token) => code.push(token.clone()),
                Item::Directive(tokens) if tokens.len() > 1 && tokens[0].text == "define" => {
                    definitions.entry(tokens[1].text).or_default().push(&tokens[2..]);
                }
                Item::Directive(_) => {}
            }
        }
        let aliased = |name: &str| {
            definitions
                .get(name)
                .into_iter()
                .flatten()
                .map(|body| match body {
                    [word] => word.text,
                    _ => "",
                })
                .collect::<Vec<_>>()
        };
        let is_sampler_type = |word: &str| word == "sampler2D" || aliased(word) == ["sampler2D"];
        let default =
            code.windows(3).filter(|three| three[0].text == "precision" && is_sampler_type(three[2].text));
        let default = the_same(default.map(|three| three[1].text), "lowp")?;
        let written = |declaration: &'_ Declaration| {
            declaration.kind.rsplit_once(' ').map_or(default.to_owned(), |(first, _)| first.to_owned())
        };
        let precision = the_same(
            self.declarations.iter().filter(|each| each.declares(sampler)).map(written),
            String::new(),
        )?;

        let functions = functions(&code);
        let built_in = |name| {
            let is_function = functions.iter().any(|function| function.name == name);
            let mut meanings = aliased(name);
            if meanings.is_empty() {
                meanings.push(name);
            }
            let agree = meanings
                .iter()
                .all(|meaning| overloads(meaning).is_some() && overloads(meaning) == overloads(meanings[0]));
            (agree && !is_function).then_some(meanings[0])
        };
        let mut found = Vec::new();
        let mut find = |tokens: &[Token<'_>], reads: &dyn Fn(&str) -> bool| {
            for call in tokens
                .windows(4)
                .filter(|call| call[1].text == "(" && call[3].text == "," && reads(call[2].text))
            {
                let spelling = &self.text[call[0].span.clone()];
                if let Some(built_in) = built_in(spelling) {
                    found.push(Lookup { spelling, built_in, span: call[0].span.start..call[3].span.end });
                }
            }
        };
        let mut is_ever_hidden = false;
        for Function { parameters, body, .. } in &functions {
            let hidden = parameters.iter().any(|token| token.text == sampler);
            let is_same_kind = |name: &str| {
                parameters.split(|token| token.text == ",").any(|parameter| match parameter {
                    [kind, its] => its.text == name && is_sampler_type(kind.text) && precision == default,
                    [qualifier, kind, its] => {
                        its.text == name && is_sampler_type(kind.text) && qualifier.text == precision
                    }
                    _ => false,
                })
            };
            is_ever_hidden |= hidden && !(only && is_same_kind(sampler));
            find(body, &|name| name == sampler && !hidden || only && is_same_kind(name));
        }
        for body in definitions.values().flatten().filter(|_| !is_ever_hidden) {
            // A macro's parameters come first, and one of them may have the sampler's name.
            let mut parameters =
                body.iter().take_while(|token| token.text != ")").filter(|_| body[0].text == "(");
            let hidden = parameters.any(|token| token.text == sampler);
            find(body, &|name| name == sampler && !hidden);
        }
        let mut bodies = Macros::default();
        let defined =
            definitions.iter().flat_map(|(&name, bodies)| bodies.iter().map(move |&body| (name, body)));
        for (name, body) in
            defined.clone().chain(functions.iter().map(|function| (function.name, function.body)))
        {
            bodies.entry(name).or_default().extend(body.iter().map(|token| token.text));
        }
        let has_lookup = |tokens: &[Token]| {
            tokens.iter().any(|token| found.iter().any(|lookup| lookup.span.start == token.span.start))
        };
        let direct = defined.clone().chain(functions.iter().map(|function| (function.name, function.body)));
        let looking_up = reaching(&bodies, direct.filter(|(_, body)| has_lookup(body)).map(|(name, _)| name));
        let looks_up = |tokens: &[Token]| {
            has_lookup(tokens) || tokens.iter().any(|token| looking_up.contains(token.text))
        };
        let is_in_a_loop = defined.clone().any(|(_, body)| loops(body).next().is_some())
            || functions.iter().any(|function| loops(function.body).any(looks_up));
        let is_in_a_macro = defined.clone().any(|(_, body)| has_lookup(body));
        let last = found.iter().map(|lookup| lookup.span.end).max().filter(|_| !is_in_a_macro);
        let is_late =
            |body: &&[Token]| body.first().zip(last).is_some_and(|(first, last)| first.span.start > last);
        let hidden = definitions
            .iter()
            .filter(|(name, bodies)| overloads(name).is_some() && bodies.iter().all(is_late));
        let hidden_later = hidden.map(|(&name, _)| name.to_owned()).collect();
        Some(Lookups {
            hidden_later,
            is_in_a_loop,
            found,
            functions: functions.iter().map(|function| function.start).collect(),
            precision,
        })
    }
}

/// Each loop's tokens. One whose body has no braces is taken to run to the end.
fn loops<'a, 'b>(code: &'b [Token<'a>]) -> impl Iterator<Item = &'b [Token<'a>]> {
    let starts = (0..code.len()).filter(|&at| matches!(code[at].text, "for" | "while" | "do"));
    starts.map(|start| {
        let mut depth = 0;
        let end = code[start..].iter().position(|token| {
            depth += i32::from(token.text == "{") - i32::from(token.text == "}");
            token.text == "}" && depth == 0
        });
        let has_else =
            end.is_none_or(|end| code.get(start + end + 1).is_some_and(|next| next.text == "else"));
        &code[start..end.filter(|_| !has_else).map_or(code.len(), |end| start + end)]
    })
}

/// The one value that they all have, or `otherwise` if there are none.
fn the_same<T: PartialEq>(mut values: impl Iterator<Item = T>, otherwise: T) -> Option<T> {
    let first = values.next().unwrap_or(otherwise);
    values.all(|value| value == first).then_some(first)
}

struct Function<'a, 'b> {
    start: usize,
    name: &'a str,
    parameters: &'b [Token<'a>],
    body: &'b [Token<'a>],
}

/// The braces must balance.
fn functions<'a, 'b>(code: &'b [Token<'a>]) -> Vec<Function<'a, 'b>> {
    let mut found = Vec::new();
    let mut depth = 0;
    // Where the top-level statement starts, and where its body opens.
    let (mut start, mut open) = (0, 0);
    for (at, token) in code.iter().enumerate() {
        match (token.text, depth) {
            (";", 0) => start = at + 1,
            ("{", 0) => {
                depth = 1;
                open = at;
            }
            ("{", _) => depth += 1,
            ("}", 1) => {
                let head = &code[start..open];
                if let Some(list) = head
                    .iter()
                    .position(|token| token.text == "(")
                    .filter(|&list| list > 0 && code[open - 1].text == ")")
                {
                    let (name, parameters) = (head[list - 1].text, &head[list + 1..head.len() - 1]);
                    found.push(Function {
                        start: head[0].span.start,
                        name,
                        parameters,
                        body: &code[open..at],
                    });
                    start = at + 1;
                }
                depth = 0;
            }
            ("}", _) => depth -= 1,
            _ => {}
        }
    }
    found
}
