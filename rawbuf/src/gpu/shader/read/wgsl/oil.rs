//! `#import` and `#ifdef`, through naga_oil.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::format;
use std::path::{Path, PathBuf};
use std::string::{String, ToString};
use std::sync::{Arc, Mutex};
use std::vec::Vec;

use ::naga_30::{Expression, Literal, Module};
use naga_oil::compose::{
    ComposableModuleDescriptor, Composer, ComposerError, ComposerErrorInner, NagaModuleDescriptor,
    ShaderDefValue, get_preprocessor_data,
};

use super::imports::{MAX_MODULES, Value};
use super::modules::{self, Folder};
use super::source::{Facts, Source, literal, unmangled};
use super::{imports, limits, naga_30, tokens};
use crate::gpu::layout::error::LayoutError;
use crate::gpu::shader::read::contents::{Contents, syntax};
use crate::gpu::shader::read::files::Settings;

/// An empty composer. To make one takes longer than to compose most shaders, since it compiles regular expressions.
static SPARE: Mutex<Option<Composer>> = Mutex::new(None);

pub(super) fn compose(
    settings: &Settings,
    path: &Path,
    source: &str,
) -> Result<Contents, LayoutError> {
    let mut job = Job::new(settings, path, source, false)?;
    let mut composed = job.compose();
    // A module may be new since its folder was searched.
    if composed.is_err() && job.is_from_cache {
        job = Job::new(settings, path, source, true)?;
        composed = job.compose();
    }
    let composed = composed.map_err(|error| match (job.unknown_directive(), &job.ambiguity) {
        (Some(directive), _) => directive,
        (None, Some(ambiguity)) => error.prefixed(format_args!("{ambiguity}. With neither: ")),
        (None, None) => imports::with_advice(error),
    });
    // A composer also counts the bindings that it has chosen.
    if !job.modules.iter().any(|module| module.source.contains("@binding(auto)"))
        && let Ok(mut spare) = SPARE.lock()
    {
        job.composer.module_sets.clear();
        job.composer.module_index.clear();
        *spare = Some(job.composer);
    }
    composed
}

/// One file of a shader. The root has no name.
struct Part {
    name: Option<String>,
    path: PathBuf,
    source: String,
}

struct Job<'s> {
    settings: &'s Settings,
    composer: Composer,
    folders: Vec<(Option<&'s str>, Arc<Folder>)>,
    is_from_cache: bool,
    seen: HashSet<String>,
    /// Names the first two files that are one imported module.
    ambiguity: Option<String>,
    /// The root, and then each module after those that it imports.
    modules: Vec<Part>,
}

impl<'s> Job<'s> {
    fn new(
        settings: &'s Settings,
        path: &Path,
        source: &str,
        searches_again: bool,
    ) -> Result<Self, LayoutError> {
        let included = settings
            .folders
            .iter()
            .map(PathBuf::as_path)
            .chain([imports::folder_of(path)])
            .map(|folder| (None, folder));
        let packages =
            settings.packages.iter().map(|(name, folder)| (Some(name.as_str()), folder.as_path()));
        let (mut folders, mut is_from_cache, has_imports) =
            (Vec::new(), false, !get_preprocessor_data(source).1.is_empty());
        for (package, root) in included.chain(packages).filter(|_| has_imports) {
            let (folder, was_known) = settings.folders_seen.get(root, searches_again)?;
            is_from_cache |= was_known;
            folders.push((package, folder));
        }
        let spare = SPARE.lock().ok().and_then(|mut spare| spare.take());
        let composer = spare.unwrap_or_else(|| {
            Composer::non_validating().with_capabilities(::naga_30::valid::Capabilities::all())
        });
        let root = Part { name: None, path: path.into(), source: source.into() };
        Ok(Self {
            settings,
            composer,
            folders,
            is_from_cache,
            seen: HashSet::new(),
            ambiguity: None,
            modules: Vec::from([root]),
        })
    }

    fn compose(&mut self) -> Result<Contents, LayoutError> {
        let definition = |(name, value): (&str, Value)| match value {
            Value::Bool(value) => (name.into(), ShaderDefValue::Bool(value)),
            Value::Integer(value) => (name.into(), ShaderDefValue::Int(value)),
        };
        let shader_defs: HashMap<String, _> =
            imports::definitions(self.settings)?.into_iter().map(definition).collect();
        let source = &self.modules[0].source.clone();
        self.add_imports_of(source)?;
        let all_sources =
            Vec::from_iter(self.modules.iter().map(|module| &*module.source)).join("\n");
        limits::check_expansion(&all_sources)?;
        let root = NagaModuleDescriptor {
            source,
            file_path: &self.modules[0].path.to_string_lossy(),
            shader_defs,
            ..Default::default()
        };
        let module = self.composer.make_naga_module(root).map_err(|error| {
            // naga_oil leaves an undefined `#{NAME}` in the text, where it becomes some syntax error.
            let names =
                all_sources.split("#{").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
            let undefined: BTreeSet<&str> =
                names.filter(|name| !self.settings.definitions.contains_key(*name)).collect();
            match Vec::from_iter(undefined).join("`, `") {
                names if names.is_empty() => describe(&error, &self.composer),
                names => syntax(format!(
                    "{} (no value is given for `{names}`)",
                    describe(&error, &self.composer)
                )),
            }
        })?;
        let source = Source {
            facts: &Facts::of(&all_sources),
            located: None,
            has_naga_offsets: self.settings.has_naga_offsets,
        };
        let files = self.modules[1..].iter().map(|module| module.path.clone()).collect();
        Ok(Contents {
            files,
            lengths: self.lengths(&module),
            ..naga_30::from_naga::read(&module, Some(source))
        })
    }

    /// Gives the composer what `source` imports. It wants each module after that module's own imports.
    fn add_imports_of(&mut self, source: &str) -> Result<(), LayoutError> {
        for import in get_preprocessor_data(source).1 {
            if !self.seen.insert(import.import.clone()) {
                continue;
            }
            let (path, source) = match modules::find(&self.folders, &import.import) {
                (None, _) => continue,
                (Some(path), None) => (path, imports::read(path)?),
                // A condition may hide every use of it, as in Bevy. An empty module serves then, and only then.
                (Some(path), Some(other)) => {
                    let (first, second, name) = (path.display(), other.display(), &import.import);
                    self.ambiguity.get_or_insert(format!(
                        "both {first} and {second} are the module `{name}`; name one with -I"
                    ));
                    (path, String::new())
                }
            };
            LayoutError::within("imported modules", self.seen.len(), MAX_MODULES)?;
            let module = Part { name: Some(import.import), source, path: path.into() };
            self.add_imports_of(&module.source)?;
            let wanted = ComposableModuleDescriptor {
                source: &module.source,
                file_path: &module.path.to_string_lossy(),
                as_name: module.name.clone(),
                ..Default::default()
            };
            let error = self.composer.add_composable_module(wanted).err();
            self.modules.push(module);
            if let Some(error) = error {
                return Err(describe(&error, &self.composer));
            }
        }
        Ok(())
    }

    /// Returns the constants that size an array, each with its value in the module that declares it.
    fn lengths(&self, composed: &Module) -> Vec<(String, u32)> {
        let facts = HashMap::<_, _>::from_iter(
            self.modules.iter().map(|module| (module.name.as_deref(), Facts::of(&module.source))),
        );
        let kept = HashMap::<_, _>::from_iter(
            composed
                .constants
                .iter()
                .map(|(_, constant)| (constant.name.as_deref(), constant.init)),
        );
        let value_in = |module: Option<&str>, name: &str| {
            let init = kept
                .get(&Some(&*Composer::decorated_name(module, name)))
                .map(|init| &composed.global_expressions[*init]);
            // The composer keeps only the constants that are imported.
            match (init, &facts.get(&module)?.constants.get(name)?[..]) {
                (Some(Expression::Literal(Literal::U32(value))), _) => Some(*value),
                (Some(Expression::Literal(Literal::I32(value))), _) => (*value).try_into().ok(),
                (_, [only]) if only.iter().rev().nth(1) == Some(&"=") => literal(only.last()?),
                _ => None,
            }
        };
        let mut lengths = BTreeSet::new();
        for module in &self.modules {
            let (own, imports) =
                (&facts[&module.name.as_deref()], get_preprocessor_data(&module.source).1);
            for name in &own.in_arrays {
                let imported = imports
                    .iter()
                    .find(|import| import.items.iter().any(|item| item == name))
                    .map(|import| &*import.import);
                let declaring = if own.constants.contains_key(name) {
                    Some(module.name.as_deref())
                } else {
                    imported.map(Some)
                };
                lengths.extend(
                    declaring.and_then(|declaring| {
                        Some((String::from(*name), value_in(declaring, name)?))
                    }),
                );
            }
        }
        lengths.into_iter().collect()
    }

    fn unknown_directive(&self) -> Option<LayoutError> {
        let is_defined = |name: &str| self.settings.definitions.contains_key(name);
        self.modules.iter().find_map(|module| {
            Some(tokens::unknown_directive(&module.source, &is_defined)?.in_file(&module.path))
        })
    }
}

fn describe(error: &ComposerError, composer: &Composer) -> LayoutError {
    let message = match &error.inner {
        ComposerErrorInner::WgslParseError(inner) => inner.message().into(),
        inner => inner.to_string(),
    };
    let words: Vec<&str> = message.split('`').map(unmangled).collect();
    syntax(format!("{}: {}", error.source.path(composer), words.join("`")))
}
