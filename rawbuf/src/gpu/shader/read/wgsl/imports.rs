//! What both composers need: the files of modules, and the definitions.

use std::format;
use std::path::Path;
use std::string::String;
use std::vec::Vec;

use super::limits;
use super::parse::decode;
use crate::gpu::layout::error::LayoutError;
use crate::gpu::shader::read::contents::syntax;
use crate::gpu::shader::read::files;
use crate::gpu::shader::read::files::Settings;

/// The most modules that one shader may import.
pub(super) const MAX_MODULES: usize = 1024;

#[derive(Clone, Copy)]
pub(super) enum Value {
    Bool(bool),
    Integer(i32),
}

pub(super) fn definitions(settings: &Settings) -> Result<Vec<(&str, Value)>, LayoutError> {
    let parse = |name: &str, text: &str| {
        let is_name = name.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
        let value = text.parse().map(Value::Bool).ok().or(text.parse().map(Value::Integer).ok());
        value.filter(|_| is_name).ok_or_else(|| syntax(format!("cannot define {name:?} as {text:?}: a definition is a name, and true, false or an integer")))
    };
    settings.definitions.iter().map(|(name, text)| Ok((&**name, parse(name, text)?))).collect()
}

pub(super) fn read(path: &Path) -> Result<String, LayoutError> {
    let source = files::read(path).map(|bytes| decode(&bytes));
    let checked = source.and_then(|source| limits::check(&source).map(|()| source));
    checked.map_err(|error| error.in_file(path))
}

pub(super) fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub(super) fn with_advice(error: LayoutError) -> LayoutError {
    let advice = "name its folders and definitions (--include, --package and --define, or a `ShaderLoader`), or pass the composed shader";
    LayoutError::new(
        error.kind(),
        format!("it has imports or conditions, and cannot be composed: {error}; {advice}"),
    )
}
