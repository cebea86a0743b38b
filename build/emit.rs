//! Writes the Rust source that the crate includes.

use std::collections::BTreeMap;

use crate::table::{self, Command};

pub fn join<T>(items: impl IntoIterator<Item = T>, separator: &str, text: impl Fn(T) -> String) -> String {
    items.into_iter().map(text).collect::<Vec<_>>().join(separator)
}

impl Command {
    /// One piece of text per parameter, from its position and type.
    fn list(&self, text: impl Fn(usize, &str) -> String) -> String {
        join(self.parameters.iter().enumerate(), ",", |(at, parameter)| text(at, parameter.rust_type))
    }

    fn function_type(&self) -> String {
        format!("unsafe extern \"system\" fn({})->{}", self.list(|_, ty| ty.into()), self.result)
    }

    fn described_parameters(&self) -> String {
        join(&self.parameters, ",", |parameter| {
            format!(
                "Parameter{{name:{:?},kind:Type::{},object:{},length:{},written:{}}}",
                parameter.name,
                parameter.gl_type,
                optional("ObjectKind", parameter.object),
                optional("Length", parameter.length).replace('=', ":"),
                parameter.written,
            )
        })
    }
}

pub fn optional(scope: &str, variant: Option<&str>) -> String {
    variant.map_or("None".into(), |variant| format!("Some({scope}::{variant})"))
}

/// Qualifies an effect's argument, so that rules.txt can give bare variant names.
fn qualified(effect: &str) -> String {
    let scopes = [
        ("Uniform(", "UniformSetter::"),
        ("Draw(", "DrawForm::"),
        ("Stack(", "StackOp::"),
        ("List(", "ListOp::"),
        ("Buffer(", "BufferOp::"),
        ("Image(", "ImageArguments::"),
        ("Delete(", "ObjectKind::"),
        ("QueryScope(", "QueryOp::"),
    ];
    let scoped =
        scopes.iter().find_map(|(open, scope)| Some(format!("{open}{scope}{}", effect.strip_prefix(open)?)));
    let effect = scoped.unwrap_or_else(|| effect.into());
    format!("Effect::{effect}")
        .replace(",Bound(", ",BufferRef::Bound(")
        .replace(",Named(", ",BufferRef::Named(")
}

pub fn descriptions(commands: &[Command]) -> String {
    let infos = join(commands, ",\n", |command| {
        format!(
            "CommandInfo{{name:\"gl{}\\0\",core:Command::{},category:Category::{},effect:{},role:Role::{},providers:{:?},result:(Type::{},{}),parameters:&[{}]}}",
            command.name,
            command.core,
            command.category,
            qualified(&command.effect),
            command.role,
            command.providers,
            command.result_type,
            optional("ObjectKind", command.result_object),
            command.described_parameters(),
        )
    });
    let constants = join(commands.iter().enumerate(), "\n", |(id, command)| {
        format!("pub const {}:Command=Command({id});", command.name)
    });
    let count = commands.len();
    format!(
        "pub const COMMAND_COUNT:usize={count};\nstatic COMMANDS:[CommandInfo;COMMAND_COUNT]=[{infos}];\n\
         #[allow(non_upper_case_globals)] impl Command{{{constants}}}"
    )
}

pub fn driver(commands: &[Command]) -> String {
    let mut signatures = BTreeMap::new();
    for command in commands {
        let next = signatures.len();
        signatures.entry(command.function_type()).or_insert((next, command));
    }
    let invokers = join(&signatures, "\n", |(function_type, (index, command))| {
        format!(
            "unsafe fn invoke{index}(entry:Entry,_args:Args)->u64{{unsafe{{entry.cast::<{function_type}>()({}).to_word()}}}}",
            command.list(|at, _| format!("_args.get({at})"))
        )
    });
    let ignorers = join(&signatures, "\n", |(_, (index, command))| {
        let parameters = command.list(|_, ty| format!("_:{ty}"));
        format!("extern \"system\" fn ignore{index}({parameters})->{}{{Word::from_word(0)}}", command.result)
    });
    let ignorer_by_command =
        join(commands, ",", |command| format!("ignore{} as Pointer", signatures[&command.function_type()].0));
    let by_command =
        join(commands, ",", |command| format!("invoke{}", signatures[&command.function_type()].0));
    let own = join(commands.iter().filter(|command| command.own || command.restores), ",", |command| {
        format!("Command::{}", command.name)
    });
    let by_name = commands.iter().filter(|command| command.own && command.core == command.name);
    let methods = join(by_name, "\n", |command| {
        // With the context current, only a pointer or a draw can make a call touch memory that is not its own.
        let touches_memory =
            command.category == "Draw" || command.parameters.iter().any(|each| each.rust_type == "Pointer");
        format!(
            "pub {5} fn {0}(&mut self,{1})->{2}{{unsafe{{self.own_entry(Command::{0}).cast::<{3}>()({4})}}}}",
            command.name,
            command.list(|at, ty| format!("a{at}:{}", ty.replace("Pointer", "impl AsPointer"))),
            command.result,
            command.function_type(),
            command.list(|at, ty| format!("a{at}{}", if ty == "Pointer" { ".as_pointer()" } else { "" })),
            if touches_memory { "unsafe" } else { "" },
        )
    });
    format!(
        "{ignorers}\npub const IGNORERS:&[Pointer]=&[{ignorer_by_command}];\n\
         {invokers}\npub static INVOKERS:[unsafe fn(Entry,Args)->u64;COMMAND_COUNT]=[{by_command}];\n\
         pub static OWN_COMMANDS:&[Command]=&[{own}];\nimpl Driver{{{methods}}}"
    )
}

pub fn thunks(commands: &[Command]) -> String {
    let functions = join(commands, "\n", |command| {
        let Command { name, result, .. } = command;
        let parameters = command.list(|at, ty| format!("a{at}:{ty}"));
        let call =
            format!("LiveCall::new(Command::{name},&[{}])", command.list(|at, _| format!("a{at}.to_word()")));
        let arguments = command.list(|at, _| format!("a{at}"));
        let define = |attribute: &str, prefix: &str, body: String| {
            format!(
                "{attribute} unsafe extern \"system\" fn {prefix}{name}({parameters})->{result}{{unsafe{{{body}}}}}\n"
            )
        };
        let dispatched = |function: &str| format!("Word::from_word({function}({call}))");
        let reported = format!("report_call(Command::{name});");
        if !command.hot {
            return define("", "gl", reported + &dispatched("dispatch"));
        }
        // Each step ends in a jump to the driver or to the next, so a call pays only for the steps that it needs.
        let branch = |attempt: String, next: &str| {
            format!(
                "match {attempt}{{Action::Forward(entry)=>entry.cast::<{}>()({arguments}),\
                 Action::Withhold=>Word::from_word(0),Action::SlowPath=>{next}{name}({arguments})}}",
                command.function_type(),
            )
        };
        let effect = qualified(&command.effect);
        let known =
            format!("struct {name};impl Known for {name}{{const EFFECT:Option<Effect>=Some({effect});}}\n");
        let fast = |only_observes, next| branch(format!("fast_path::<{name},{only_observes}>({call})"), next);
        let recorded = format!("recorded_fast_path::<{name}>({call},const{{Command::{name}.parameters()}})");
        let full = format!(
            "if is_likely_recording(){{return recorded{name}({arguments})}}{}",
            fast(false, "recorded")
        );
        known
            + &define("", "gl", reported + &fast(true, "full"))
            + &define("#[inline(never)]", "full", full)
            + &define("#[inline(never)]", "recorded", branch(recorded, "slow"))
            + &define("#[inline(never)]", "slow", dispatched("dispatch_declined"))
    });
    let table = join(commands, ",", |command| format!("Thunk(gl{} as Pointer)", command.name));
    format!("{functions}\npub static THUNKS:[Thunk;COMMAND_COUNT]=[{table}];")
}

pub fn enums() -> String {
    let constants = join(table::enums(), "\n", |(name, value)| format!("pub const {name}:u32=0x{value};"));
    // A value goes by its first name that is not an extension's, and bits are not looked up by value.
    let is_extensions = |name: &str| {
        ["EXT", "ARB", "OES", "KHR", "NV", "AMD", "APPLE", "ANGLE"]
            .contains(&name.rsplit('_').next().unwrap_or(name))
    };
    let mut named: Vec<_> =
        table::enums().filter(|(name, _)| !name.contains("_BIT") || name.ends_with("_BITS")).collect();
    named.sort_by_key(|(name, _)| is_extensions(name));
    let mut names = BTreeMap::new();
    for (name, value) in named {
        names.entry(u32::from_str_radix(value, 16).expect("the table is in hexadecimal")).or_insert(name);
    }
    format!(
        "{constants}\npub static NAMES:&[(u32,&str)]=&[{}];",
        join(names, ",", |(value, name)| format!("({value},\"GL_{name}\")"))
    )
}
