//! Finds the functions through which a name is reached from `main`.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::lex::{Item, Token, lex};
use super::scan::Shader;

/// A parameter list or an argument list.
pub struct List {
    /// Just inside its parenthesis, and over a lone `void`.
    pub start: Range<usize>,
    pub is_empty: bool,
    /// It is that of a definition or prototype, not of a call.
    pub declares: bool,
}

impl Shader {
    /// The lists of `main` and of every function that leads to `name`, at their definitions and at their calls.
    ///
    /// A function that is missed still reads the uniform, which the check after linking finds.
    pub fn lists_that_reach(&self, name: &str) -> Option<Vec<List>> {
        let items = lex(&self.text)?;
        // What each function and macro mentions. A function with a parameter of that name has no use for it.
        let mut mentions: FxHashMap<&str, FxHashSet<&str>> = FxHashMap::default();
        let (mut functions, mut lists) = (FxHashSet::default(), Vec::new());
        let (mut code, mut depth, mut parentheses) = (Vec::new(), 0, 0);
        for item in &items {
            match item {
                Item::Code(token) => code.push(token.clone()),
                Item::Directive(tokens) if tokens.len() > 2 && tokens[0].text == "define" => {
                    mentions
                        .entry(tokens[1].text)
                        .or_default()
                        .extend(tokens[2..].iter().map(|token| token.text));
                    lists.extend((2..tokens.len()).filter_map(|at| list_at(tokens, at, false)));
                }
                Item::Directive(_) => {}
            }
        }
        let (mut current, mut hidden) = ("", false);
        for (at, token) in code.iter().enumerate() {
            let top_level = depth == 0 && parentheses == 0;
            if let Some(list) = list_at(&code, at, top_level) {
                (current, hidden) = if top_level { (token.text, false) } else { (current, hidden) };
                lists.push(list);
            }
            match token.text {
                "{" if depth == 0 && at > 0 && code[at - 1].text == ")" => {
                    (depth, _) = (1, functions.insert(current))
                }
                "{" => depth += 1,
                "}" => depth -= 1,
                "(" => parentheses += 1,
                ")" => parentheses -= 1,
                word if word == name && depth == 0 => hidden |= parentheses > 0,
                word if depth > 0 && !(hidden && word == name) => {
                    _ = mentions.entry(current).or_default().insert(word)
                }
                _ => {}
            }
        }
        let mut reaching = FxHashSet::from_iter([name]);
        while let Some((&next, _)) =
            mentions.iter().find(|(user, used)| !reaching.contains(*user) && !used.is_disjoint(&reaching))
        {
            reaching.insert(next);
        }
        let wanted = |function: &str| {
            function == "main" || reaching.contains(function) && functions.contains(function)
        };
        Some(lists.into_iter().filter(|(function, _)| wanted(function)).map(|(_, list)| list).collect())
    }
}

/// The list that follows the name at position `at`, if one does.
fn list_at<'a>(tokens: &[Token<'a>], at: usize, declares: bool) -> Option<(&'a str, List)> {
    let [name, open, first, rest @ ..] = &tokens[at..] else { return None };
    let is_void = first.text == "void" && rest.first().is_some_and(|next| next.text == ")");
    let start = open.span.end..if is_void { first.span.end } else { open.span.end };
    (name.is_name() && open.text == "(")
        .then_some((name.text, List { start, is_empty: is_void || first.text == ")", declares }))
}
