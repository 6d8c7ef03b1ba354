//! `import` and `@if`, through the `wesl` crate.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashSet;
use std::format;
use std::path::{Path, PathBuf};
use std::string::{String, ToString};
use std::vec::Vec;

use ::wesl::syntax::PathOrigin;
use ::wesl::{
    CompileOptions, Error, Mangler, ModulePath, NoMangler, ResolveError, Resolver, VirtualResolver,
};

use super::imports::{MAX_MODULES, Value};
use super::source::{WESL_MARK, unmangled};
use super::{imports, limits, tokens};
use crate::gpu::layout::error::LayoutError;
use crate::gpu::layout::tree::MAX_DEPTH;
use crate::gpu::shader::read::contents::{Contents, syntax};
use crate::gpu::shader::read::files::Settings;

/// A package's own items are in a file with one of these names.
const ROOTS: [&str; 2] = ["package", "lib"];

pub(super) fn compose(
    settings: &Settings,
    path: &Path,
    source: &str,
) -> Result<Contents, LayoutError> {
    let mut options =
        CompileOptions { keep_root: true, validate: false, ..CompileOptions::default() };
    let mut constants = String::new();
    for (name, value) in imports::definitions(settings)? {
        // As in Bevy, any integer makes a condition true.
        options.features.flags.insert(name.into(), (!matches!(value, Value::Bool(false))).into());
        constants += &match value {
            Value::Bool(value) => format!("const {name} = {value};\n"),
            Value::Integer(value) => format!("const {name} = {value};\n"),
        };
    }
    let (package, root) = package_of(settings, path);
    let files = Files {
        settings,
        package,
        root: (&root, path, source),
        constants,
        options: &options,
        used: RefCell::default(),
    };
    let composed = ::wesl::compile(&root, &files, &Suffixes, &options).map_err(describe)?.syntax;

    // `wesl` takes a package that two others import for two packages, so its items come twice.
    let directives = composed.global_directives.iter().map(ToString::to_string);
    let (mut seen, mut text) = (HashSet::new(), String::new());
    for item in directives.chain(composed.global_declarations.iter().map(ToString::to_string)) {
        if seen.insert(item.clone()) {
            text += &format!("{item}\n");
        }
    }
    limits::check(&text)?;
    let mut contents =
        super::parse::parse(&text, false, settings.has_naga_offsets).map_err(|error| {
            syntax(error.to_string().split('`').map(unmangled).collect::<Vec<_>>().join("`"))
        })?;
    contents.files = files.used.into_inner();
    Ok(contents)
}

/// Returns the folder that is `package::` for the file at `path`, and the file's module in it.
fn package_of<'p>(settings: &'p Settings, path: &'p Path) -> (&'p Path, ModulePath) {
    let own = imports::folder_of(path);
    let inside = |folder: &'p PathBuf| {
        Some((
            folder.as_path(),
            own.canonicalize().ok()?.strip_prefix(folder.canonicalize().ok()?).ok()?.to_path_buf(),
        ))
    };
    let (package, between) = settings
        .folders
        .iter()
        .chain(settings.packages.values())
        .find_map(inside)
        .unwrap_or((own, PathBuf::new()));
    let components =
        between.iter().chain(path.file_stem()).map(|name| name.to_string_lossy().into_owned());
    (package, ModulePath::new(PathOrigin::Absolute, components.collect()))
}

/// Returns the package of a module, without the packages that it was reached through.
fn package_name(path: &ModulePath) -> Option<&str> {
    if let PathOrigin::Package(name) = &path.origin { name.rsplit('/').next() } else { None }
}

/// Keeps an item's own name in front, where it is easy to get back.
struct Suffixes;

impl Mangler for Suffixes {
    fn mangle(&self, path: &ModulePath, item: &str) -> String {
        let parts =
            package_name(path).into_iter().chain(path.components.iter().map(String::as_str));
        let module: String = parts
            .flat_map(|part| part.bytes().chain([0]))
            .map(|byte| format!("{byte:02x}"))
            .collect();
        format!("{item}{WESL_MARK}{}{module}", u8::from(path.origin.is_package()))
    }
}

/// Gives `wesl` the text of the modules that it asks for.
struct Files<'f> {
    settings: &'f Settings,
    package: &'f Path,
    root: (&'f ModulePath, &'f Path, &'f str),
    constants: String,
    options: &'f CompileOptions,
    used: RefCell<Vec<PathBuf>>,
}

impl Files<'_> {
    fn text(&self, path: &ModulePath) -> Result<String, LayoutError> {
        if path == self.root.0 {
            return Ok(self.root.2.into());
        }
        match (self.fs_path(path), package_name(path)) {
            (Some(file), _) => {
                self.used.borrow_mut().push(file.clone());
                LayoutError::within("imported modules", self.used.borrow().len(), MAX_MODULES)?;
                imports::read(&file)
            }
            (None, Some("constants")) => Ok(self.constants.clone()),
            (None, Some(name)) if !self.settings.packages.contains_key(name) => {
                Err(syntax(format!("the package `{name}` has no folder")))
            }
            (None, _) => Err(syntax("it has no file")),
        }
    }
}

impl Resolver for Files<'_> {
    fn resolve_source<'a>(&'a self, path: &ModulePath) -> Result<Cow<'a, str>, ResolveError> {
        let text = self
            .text(path)
            .map_err(|error| ResolveError::ModuleNotFound(path.clone(), error.to_string()))?;
        Ok(without_blocks(text, self.options).into())
    }

    fn display_name(&self, path: &ModulePath) -> Option<String> {
        self.fs_path(path).map(|file| file.display().to_string())
    }

    fn fs_path(&self, path: &ModulePath) -> Option<PathBuf> {
        if path == self.root.0 {
            return Some(self.root.1.into());
        }
        let mut file = match package_name(path) {
            Some(name) => self.settings.packages.get(name)?.clone(),
            None => self.package.into(),
        };
        file.extend(&path.components);
        let stems = if path.components.is_empty() {
            ROOTS.map(|root| file.join(root)).to_vec()
        } else {
            Vec::from([file])
        };
        let mut files = stems
            .iter()
            .flat_map(|stem| ["wesl", "wgsl"].map(|extension| stem.with_extension(extension)));
        files.find(|file| file.is_file())
    }
}

/// Later versions of WESL allow a condition before a block of declarations, and this `wesl` does not.
/// So each block is replaced by a marker, `wesl` decides which markers stay, and those blocks are
/// unwrapped. On a fault the text is returned as it is, for `wesl` to report.
fn without_blocks(mut source: String, options: &CompileOptions) -> String {
    let options = CompileOptions { imports: false, strip: false, ..options.clone() };
    let root = ModulePath::new(PathOrigin::Absolute, Vec::from(["root".into()]));
    for round in 0..MAX_DEPTH {
        let blocks = conditional_blocks(&source);
        if blocks.is_empty() {
            break;
        }
        let marker = |index: usize| format!(" alias rawbuf_block_{round}_{index} = u32;");
        let markers: Vec<_> =
            blocks.iter().enumerate().map(|(index, block)| (block.body, marker(index))).collect();
        let mut resolver = VirtualResolver::new();
        resolver.add_module(root.clone(), tokens::replaced(&source, &markers).into());
        let Ok(decided) = ::wesl::compile(&root, &resolver, &NoMangler, &options) else { break };
        let kept: HashSet<String> = decided
            .syntax
            .global_declarations
            .iter()
            .map(|it| it.to_string().trim().into())
            .collect();
        let mut edits = Vec::new();
        for (index, Block { condition, body }) in blocks.into_iter().enumerate() {
            if kept.contains(marker(index).trim()) {
                // The last marker makes `wesl` drop an `@else` that follows.
                let (open, close) = (&body[..1], &body[body.len() - 1..]);
                edits.extend([
                    (condition, String::new()),
                    (open, String::new()),
                    (close, format!("@if(true){}", marker(index))),
                ]);
            } else {
                edits.push((body, marker(index)));
            }
        }
        source = tokens::replaced(&source, &edits);
    }
    source
}

struct Block<'s> {
    condition: &'s str,
    /// With its braces.
    body: &'s str,
}

/// Returns the outermost blocks of declarations that have a condition.
fn conditional_blocks(source: &str) -> Vec<Block<'_>> {
    let (all, mut blocks) = (tokens::split(source), Vec::new());
    let mut rest = &all[..];
    loop {
        let after_condition = match rest {
            ["@", "if" | "elif", "(", ..] => tokens::enclosed(&rest[2..]).1,
            ["@", "else", after @ ..] => after,
            ["{", ..] => {
                rest = tokens::enclosed(rest).1;
                continue;
            }
            [_, after @ ..] => {
                rest = after;
                continue;
            }
            [] => return blocks,
        };
        let condition = tokens::text(source, &rest[..rest.len() - after_condition.len()]);
        rest = after_condition;
        if rest.first() == Some(&"{") {
            let after = tokens::enclosed(rest).1;
            let body = tokens::text(source, &rest[..rest.len() - after.len()]);
            blocks.extend(body.ends_with('}').then_some(Block { condition, body }));
            rest = after;
        }
    }
}

/// Gives the error on one line, with the file and line if they are known.
fn describe(mut error: Error) -> LayoutError {
    let mut place = String::new();
    loop {
        let diagnostic = match error {
            Error::Error(diagnostic) | Error::ResolveError(ResolveError::Error(diagnostic)) => {
                diagnostic
            }
            Error::ImportError(::wesl::ImportError::ResolveError(inner)) => {
                error = Error::ResolveError(inner);
                continue;
            }
            other => return syntax(format!("{place}{other}")),
        };
        let detail = &diagnostic.detail;
        let before = detail
            .source
            .as_ref()
            .zip(detail.span)
            .and_then(|(source, span)| source.get(..span.start));
        if let Some(name) = &detail.display_name {
            let line = before.map(|text| format!("{}:", text.matches('\n').count() + 1));
            place = format!("{name}:{} ", line.unwrap_or_default());
        }
        error = *diagnostic.error;
    }
}
