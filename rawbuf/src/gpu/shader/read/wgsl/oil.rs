//! `#import` and `#ifdef`, through naga_oil.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::format;
use std::path::{Path, PathBuf};
use std::string::{String, ToString};
use std::vec::Vec;

use naga_oil::compose::{
    ComposableModuleDescriptor, Composer, ComposerError, ComposerErrorInner, NagaModuleDescriptor,
    ShaderDefValue, get_preprocessor_data,
};

use super::imports::{MAX_MODULES, Value};
use super::parse::decode;
use super::source::{Facts, unmangled};
use super::{imports, limits, naga_30};
use crate::gpu::layout::error::LayoutError;
use crate::gpu::shader::read::contents::{Contents, syntax};
use crate::gpu::shader::read::files;
use crate::gpu::shader::read::files::Settings;

/// The most entries of the folders that are searched for modules.
const MAX_ENTRIES: usize = 1 << 16;

pub(super) fn compose(
    settings: &Settings,
    path: &Path,
    source: &str,
) -> Result<Contents, LayoutError> {
    let definition = |(name, value): (&str, Value)| match value {
        Value::Bool(value) => (name.into(), ShaderDefValue::Bool(value)),
        Value::Integer(value) => (name.into(), ShaderDefValue::Int(value)),
    };
    let shader_defs: HashMap<String, _> =
        imports::definitions(settings)?.into_iter().map(definition).collect();
    let mut folders: Vec<&Path> =
        settings.folders.iter().chain(settings.packages.values()).map(PathBuf::as_path).collect();
    folders.push(imports::folder_of(path));
    let mut imports = Imports {
        composer: Composer::non_validating()
            .with_capabilities(::naga_30::valid::Capabilities::all()),
        files: if source.contains("#import") { index(&folders)? } else { BTreeMap::new() },
        seen: HashSet::new(),
        used: Vec::new(),
        all_sources: source.into(),
    };
    imports.add_those_of(source)?;
    let Imports { mut composer, used, all_sources, .. } = imports;
    limits::check_expansion(&all_sources)?;
    let root = NagaModuleDescriptor {
        source,
        file_path: &path.to_string_lossy(),
        shader_defs,
        ..Default::default()
    };
    let module = composer.make_naga_module(root).map_err(|error| {
        // naga_oil leaves an undefined `#{NAME}` in the text, where it becomes some syntax error.
        let names =
            all_sources.split("#{").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
        let undefined: BTreeSet<&str> =
            names.filter(|name| !settings.definitions.contains_key(*name)).collect();
        match Vec::from_iter(undefined).join("`, `") {
            names if names.is_empty() => describe(&error, &composer),
            names => {
                syntax(format!("{} (no value is given for `{names}`)", describe(&error, &composer)))
            }
        }
    })?;
    let mut contents = naga_30::from_naga::read(&module, Some(&Facts::of(&all_sources)), None);
    contents.files = used;
    Ok(contents)
}

/// Returns the WGSL files under `folders`, by each name that imports them: their `#define_import_path`,
/// their path in quotes, or else their stem.
fn index(folders: &[&Path]) -> Result<BTreeMap<String, PathBuf>, LayoutError> {
    let (mut files, mut stems, mut entries) = (BTreeMap::new(), BTreeMap::new(), 0);
    for root in folders {
        let mut pending = Vec::from([root.to_path_buf()]);
        while let Some(folder) = pending.pop() {
            let mut listed: Vec<_> =
                std::fs::read_dir(folder).into_iter().flatten().flatten().collect();
            entries += listed.len();
            LayoutError::within("files in its folders", entries, MAX_ENTRIES)?;
            listed.sort_by_key(std::fs::DirEntry::file_name);
            for entry in listed {
                let path = entry.path();
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    pending.push(path);
                } else if path.extension().is_some_and(|extension| extension == "wgsl") {
                    // A file that cannot be read matters only if it is imported, and is reported then.
                    let source = files::read(&path).map(|bytes| decode(&bytes)).unwrap_or_default();
                    let declared = source.lines().find_map(|line| {
                        line.trim().strip_prefix("#define_import_path")?.split_whitespace().next()
                    });
                    let relative = path
                        .strip_prefix(root)
                        .unwrap_or(&path)
                        .to_string_lossy()
                        .replace('\\', "/");
                    for name in
                        declared.map(String::from).into_iter().chain([format!("\"{relative}\"")])
                    {
                        files.entry(name).or_insert(path.clone());
                    }
                    stems
                        .entry(path.file_stem().unwrap_or_default().to_string_lossy().into_owned())
                        .or_insert(path);
                }
            }
        }
    }
    stems.append(&mut files);
    Ok(stems)
}

struct Imports {
    composer: Composer,
    files: BTreeMap<String, PathBuf>,
    seen: HashSet<String>,
    used: Vec<PathBuf>,
    all_sources: String,
}

impl Imports {
    /// Gives the composer what `source` imports. It wants each module after that module's own imports.
    fn add_those_of(&mut self, source: &str) -> Result<(), LayoutError> {
        for import in get_preprocessor_data(source).1 {
            let Some(path) = self.files.get(&import.import).cloned() else { continue };
            if !self.seen.insert(import.import.clone()) {
                continue;
            }
            LayoutError::within("imported modules", self.seen.len(), MAX_MODULES)?;
            let source = &imports::read(&path)?;
            self.add_those_of(source)?;
            let file_path = &path.to_string_lossy();
            let module = ComposableModuleDescriptor {
                source,
                file_path,
                as_name: Some(import.import),
                ..Default::default()
            };
            if let Err(error) = self.composer.add_composable_module(module) {
                return Err(describe(&error, &self.composer));
            }
            self.all_sources += &format!("\n{source}");
            self.used.push(path);
        }
        Ok(())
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
