//! Finds a shader's uniform declarations, and anything that could tell merged draws apart.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::lex::{Item, Token, lex};

/// Every name that the rewriter adds starts with this.
pub const PREFIX: &str = "glowscope_";

/// Built-ins whose value does not depend on which draw a primitive belongs to.
/// A draw that is not instanced has instance 0, merged or not.
const SAFE_BUILT_INS: &str = "gl_Position gl_PointSize gl_ClipDistance gl_FragColor gl_FragData gl_FragDepth \
    gl_FragDepthEXT gl_FragCoord gl_FrontFacing gl_PointCoord gl_DepthRange gl_InstanceID gl_InstanceIDARB \
    gl_InstanceIDEXT gl_Vertex gl_Normal gl_Color gl_TexCoord gl_FrontColor gl_BackColor gl_FrontSecondaryColor \
    gl_BackSecondaryColor gl_SecondaryColor gl_FogCoord gl_FogFragCoord gl_ClipVertex gl_ClipPlane gl_Fog gl_Point";

/// The limits, and the fixed-function inputs and state.
const SAFE_PREFIXES: &str = "gl_Max gl_MultiTexCoord gl_ModelView gl_Projection gl_Texture gl_Normal gl_Light \
    gl_FrontLight gl_BackLight gl_FrontMaterial gl_BackMaterial gl_EyePlane gl_ObjectPlane";

const SAFE_EXTENSIONS: &str = "GL_OES_standard_derivatives GL_EXT_shader_texture_lod GL_ARB_shader_texture_lod \
    GL_OES_texture_3D GL_EXT_texture_array GL_ARB_texture_rectangle GL_EXT_shadow_samplers GL_EXT_frag_depth \
    GL_EXT_draw_buffers GL_ARB_draw_buffers GL_ARB_explicit_attrib_location GL_ARB_explicit_uniform_location \
    GL_ARB_separate_shader_objects GL_ARB_shading_language_420pack GL_ARB_uniform_buffer_object \
    GL_ARB_draw_instanced GL_EXT_draw_instanced GL_ARB_shader_bit_encoding GL_ARB_texture_gather \
    GL_ARB_texture_cube_map_array GL_ARB_texture_query_lod GL_ARB_fragment_coord_conventions GL_EXT_gpu_shader4 \
    GL_OES_EGL_image_external GL_OES_EGL_image_external_essl3";

fn is_listed(list: &str, name: &str) -> bool {
    list.split(' ').any(|listed| listed == name)
}

/// One `uniform TYPE a, b;` statement.
pub struct Declaration {
    pub span: Range<usize>,
    /// The precision and type, as written.
    pub kind: String,
    pub declarators: Vec<Declarator>,
}

impl Declaration {
    pub fn declares(&self, name: &str) -> bool {
        self.declarators.iter().any(|declarator| declarator.name == name)
    }
}

pub struct Declarator {
    pub name: String,
    /// With any array size and initialiser.
    pub span: Range<usize>,
}

pub struct Shader {
    pub text: Arc<str>,
    /// As in `#version`, or 0 without that line.
    pub version: u32,
    pub declarations: Vec<Declaration>,
    pub mains: Vec<Range<usize>>,
    /// Every name in it, in whichever branch, and in the macros that those lead to.
    names: BTreeSet<String>,
    /// Names that may be read before `main` runs, and so cannot be filled in by it.
    early: FxHashSet<String>,
    /// A function is called before `main` runs, which could read anything.
    calls_early: bool,
}

pub type Macros<'a> = FxHashMap<&'a str, Vec<&'a str>>;

impl Shader {
    /// Succeeds only if the shader is understood, and draws the same whether or not draws are merged.
    /// An error completes "program 19".
    pub fn scan(text: Arc<str>) -> Result<Self, String> {
        let items = lex(&text).ok_or("pastes tokens, splits a line inside a word, or is not ASCII")?;
        let mut shader = Self {
            text: text.clone(),
            version: 0,
            declarations: Vec::new(),
            mains: Vec::new(),
            names: BTreeSet::new(),
            early: FxHashSet::default(),
            calls_early: false,
        };
        let (mut macros, mut used) = (Macros::default(), Vec::new());
        for item in &items {
            let tokens = match item {
                Item::Code(token) => std::slice::from_ref(token),
                Item::Directive(tokens) => {
                    match tokens.iter().map(|token| token.text).collect::<Vec<_>>()[..] {
                        ["version", number, ..] => {
                            shader.version = number.parse().or(Err("has no valid version"))?
                        }
                        ["extension", name, ..] if !is_listed(SAFE_EXTENSIONS, name) => {
                            return Err(format!("uses {name}"));
                        }
                        ["define", name, ref body @ ..] => macros.entry(name).or_default().extend(body),
                        ["include", ..] => return Err("includes other text".into()),
                        _ => {}
                    }
                    tokens
                }
            };
            let is_definition = matches!(item, Item::Directive(_))
                && tokens.first().is_some_and(|first| first.text == "define");
            for token in tokens.iter().filter(|token| token.is_name()) {
                if !is_definition || token.text.starts_with(PREFIX) {
                    used.push(token.text);
                }
                if token.text == "main" {
                    shader.mains.push(token.span.clone());
                }
            }
        }
        let mut names = FxHashSet::default();
        while let Some(name) = used.pop() {
            if names.insert(name) {
                used.extend(macros.get(name).into_iter().flatten());
            }
        }
        shader.names = names
            .into_iter()
            .filter(|name| name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_'))
            .map(str::to_owned)
            .collect();
        if let Some(name) = shader.names().find(|name| !shader.is_safe(name)) {
            return Err(format!("{} {name}", if name.starts_with("gl_") { "reads" } else { "uses" }));
        }
        shader.scan_top_level(&items, &macros).ok_or("has braces that conditionals or macros unbalance")?;
        Ok(shader)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(String::as_str)
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    pub fn declares(&self, uniform: &str) -> bool {
        self.declarations.iter().any(|declaration| declaration.declares(uniform))
    }

    pub fn can_move(&self, uniform: &str) -> bool {
        !self.calls_early && !self.early.contains(uniform)
    }

    fn is_safe(&self, word: &str) -> bool {
        let has_storage = self.version >= 310 && self.version != 330;
        let writes_memory = matches!(word, "buffer" | "imageStore" | "subroutine")
            || word.starts_with("imageAtomic")
            || word.starts_with("atomic");
        let unsafe_built_in = word.starts_with("gl_")
            && !is_listed(SAFE_BUILT_INS, word)
            && !SAFE_PREFIXES.split(' ').any(|prefix| word.starts_with(prefix));
        // A packed block may be laid out differently in a variant, and rewriting moves lines.
        let unsafe_word = matches!(word, "packed" | "__LINE__") || word.starts_with(PREFIX);
        !(has_storage && writes_memory || unsafe_built_in || unsafe_word)
    }

    /// Reads every branch of every conditional, as though all were compiled.
    fn scan_top_level<'a>(&mut self, items: &[Item<'a>], macros: &Macros<'a>) -> Option<()> {
        let mut statement: Vec<Token> = Vec::new();
        let mut interrupted = false;
        let mut depth = 0_u32;
        let (mut functions, mut early) = (FxHashSet::default(), Vec::new());
        let assigning = reaching(macros, ["="]);
        let is_balanced = |body: &Vec<&str>| {
            let count = |brace| body.iter().filter(|&&word| word == brace).count();
            count("{") == count("}")
        };
        if !macros.values().all(is_balanced) {
            return None;
        }
        for item in items {
            let Item::Code(token) = item else {
                interrupted |= !statement.is_empty();
                continue;
            };
            let in_initialiser = || statement.iter().any(|token| token.text == "=");
            match token.text {
                "{" if depth == 0 && statement.last().is_some_and(|last| last.text == "=") => return None,
                "{" => depth += 1,
                "}" => depth = depth.checked_sub(1)?,
                _ if depth > 0 => continue,
                ";" if !interrupted => {
                    self.declarations.extend(declaration(&statement, token.span.end, macros))
                }
                ";" => {}
                word => {
                    if token.is_name() && (macros.contains_key(word) || in_initialiser()) {
                        early.push(word);
                    }
                    statement.push(token.clone());
                    continue;
                }
            }
            let before_parenthesis = statement.windows(2).filter(|pair| pair[1].text == "(");
            if token.text == "{" {
                functions
                    .extend(before_parenthesis.map(|pair| pair[0].text).filter(|&name| name != "layout"));
            }
            // A macro can put any of a statement's names into an initialiser, if it or its arguments have an `=`.
            let is_macro = |token: &Token| macros.contains_key(token.text);
            let has_assignment = statement.iter().any(|token| assigning.contains(token.text));
            if has_assignment && statement.iter().any(is_macro) {
                let hides_it =
                    statement.iter().any(|token| is_macro(token) && assigning.contains(token.text));
                if hides_it || statement.windows(2).any(|pair| is_macro(&pair[0]) && pair[1].text == "(") {
                    early.extend(statement.iter().filter(|token| token.is_name()).map(|token| token.text));
                }
            }
            statement.clear();
            interrupted = false;
        }
        while let Some(name) = early.pop() {
            self.calls_early |= functions.contains(name) && !macros.contains_key(name);
            if self.early.insert(name.to_owned()) {
                early.extend(macros.get(name).into_iter().flatten());
            }
        }
        if depth > 0 {
            return None;
        }
        Some(())
    }
}

/// These words, and the name of each body that has one of them or of such names.
pub fn reaching<'a>(bodies: &Macros<'a>, words: impl IntoIterator<Item = &'a str>) -> FxHashSet<&'a str> {
    let mut users = Macros::default();
    for (&name, body) in bodies {
        for &word in body {
            users.entry(word).or_default().push(name);
        }
    }
    let (mut found, mut waiting) = (FxHashSet::default(), Vec::from_iter(words));
    while let Some(word) = waiting.pop() {
        if found.insert(word) {
            waiting.extend(users.get(word).into_iter().flatten());
        }
    }
    found
}

/// Reads `[layout(...)] uniform TYPE a[, b]...`. Any other statement is left alone.
fn declaration(statement: &[Token], end: usize, macros: &Macros) -> Option<Declaration> {
    let is_uniform = |token: &Token| {
        token.text == "uniform" || macros.get(token.text).is_some_and(|body| body == &["uniform"])
    };
    let keyword = statement.iter().position(is_uniform)?;
    let (layout, rest) = (&statement[..keyword], &statement[keyword + 1..]);
    let names = rest.iter().take_while(|token| token.is_name()).count();
    let (kind, declarators) = rest.split_at(names.checked_sub(1).filter(|&length| length > 0)?);
    let mut nesting = 0;
    let separates = |token: &Token| {
        nesting += i32::from(token.text == "(") - i32::from(token.text == ")");
        token.text == "," && nesting == 0
    };
    let declarators = declarators.split(separates).map(|tokens| {
        let name = tokens.first().filter(|token| token.is_name())?;
        let well_formed = tokens.get(1).is_none_or(|next| next.text == "=")
            || tokens[1].text == "["
                && tokens
                    .iter()
                    .skip_while(|token| token.text != "]")
                    .nth(1)
                    .is_none_or(|next| next.text == "=");
        well_formed.then_some(Declarator {
            name: name.text.to_owned(),
            span: name.span.start..tokens.last()?.span.end,
        })
    });
    let declarators = declarators.collect::<Option<Vec<_>>>()?;
    // The layout is dropped with the statement, which suits a lone uniform's explicit location and nothing else.
    let only_location =
        matches!(layout, [first, _, second, _, _, _] if first.text == "layout" && second.text == "location");
    let can_drop_layout = layout.is_empty() || only_location && declarators.len() == 1;
    if !can_drop_layout {
        return None;
    }
    Some(Declaration {
        span: statement[0].span.start..end,
        kind: kind.iter().map(|token| token.text).collect::<Vec<_>>().join(" "),
        declarators,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scan(text: &str) -> Option<Shader> {
        Shader::scan(text.into()).ok()
    }

    fn declared(text: &str) -> Vec<String> {
        let declarations = scan(text).unwrap().declarations.into_iter();
        declarations
            .flat_map(|d| d.declarators.into_iter().map(move |each| format!("{} {}", d.kind, each.name)))
            .collect()
    }

    #[test]
    fn declarations_are_found_in_every_usual_spelling() {
        let text = "#define extern uniform\nuniform /* x */ lowp vec4 a, b[2];\nextern float c = max(1.0, 2.0);\n\
                    layout(location = 3) uniform mat4 d;\nuniform Block { vec4 e; };\n// uniform int f;\nvoid main() {}";
        assert_eq!(declared(text), ["lowp vec4 a", "lowp vec4 b", "float c", "mat4 d"]);
    }

    #[test]
    fn a_declaration_split_by_a_conditional_is_left_alone() {
        assert!(declared("uniform\n#ifdef GL_ES\nlowp\n#endif\nvec4 a;").is_empty());
    }

    #[test]
    fn shaders_that_could_tell_draws_apart_are_refused() {
        for text in [
            "void main() { int i = gl_VertexID; }",
            "#define ID gl_PrimitiveID\n#define NUMBER ID\nvoid main() { int i = NUMBER; }",
            "#define JOIN(a, b) a ## b\nvoid main() {}",
            "#extension GL_EXT_shader_framebuffer_fetch : require\nvoid main() {}",
            "#version 310 es\nbuffer B { int n; };",
            "void main() { int i = gl_Vert\\\nexID; }",
            "#if 1\nvoid main() {\n#else\nvoid main() {\n#endif\n}",
        ] {
            assert!(scan(text).is_none(), "{text}");
        }
        assert!(scan("#define UNUSED gl_VertexID\nvoid main() {}").is_some());
        assert!(scan("#version 100\nuniform sampler2D buffer; // gl_VertexID").is_some());
    }

    #[test]
    fn a_uniform_that_is_read_before_main_stays_a_uniform() {
        let shader =
            scan("#define B b\nuniform float a, b, c;\nfloat g = a * B;\nfloat f(float c) { return c; }")
                .unwrap();
        assert_eq!(["a", "b", "c"].map(|name| shader.can_move(name)), [false, false, true]);
        for through_macro in [
            "#define P(n, v) float n = v\nuniform float a; P(g, a);",
            "#define P(n, o, v) float n o v\nuniform float a; P(a, g, =);",
        ] {
            assert!(!scan(through_macro).unwrap().can_move("a"), "{through_macro}");
        }
        assert!(!scan("uniform float a; float f() { return a; } float g = f();").unwrap().can_move("a"));
    }
}
