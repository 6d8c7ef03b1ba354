//! The command `generate`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use rawbuf::gpu::{Generator, Math};

use crate::arguments::{self, Generate, Language};
use crate::shaders::{loader, report};
use crate::{complain, print};

fn configured(arguments: &Generate) -> Generator {
    let mut generator = Generator::new();
    generator.wgpu(arguments.wgpu).math(match arguments.math {
        arguments::Math::Rawbuf => Math::Rawbuf,
        arguments::Math::Glam => Math::Glam,
        arguments::Math::Mint => Math::Mint,
        arguments::Math::Nalgebra => Math::Nalgebra,
        arguments::Math::Glm => Math::Glm,
    });
    for (input, format) in &arguments.vertex_format {
        generator.vertex_format(input, *format);
    }
    for (resource, option) in &arguments.binding {
        generator.binding(resource, *option);
    }
    for (name, shaders) in &arguments.pipeline {
        generator.pipeline(name, shaders);
    }
    for path in &arguments.derive {
        generator.derive(path);
    }
    generator
}

/// Writes nothing unless every shader loads. A block that cannot be read is reported and left out.
pub fn generate(arguments: &Generate) -> bool {
    let (loader, mut generator) = (loader(&arguments.imports), configured(arguments));
    let named = arguments
        .named
        .as_chunks()
        .0
        .iter()
        .map(|[name, path]| (Some(name.to_string_lossy()), path));
    let (mut are_loaded, mut are_whole, mut inputs) = (true, true, Vec::new());
    for (name, path) in arguments.shaders.iter().map(|path| (None, path)).chain(named) {
        let Ok(shader) = loader.load(path).map_err(complain) else {
            are_loaded = false;
            continue;
        };
        are_whole &= report(&shader);
        inputs.extend_from_slice(shader.files());
        match name {
            Some(name) => generator.shader_as(name, shader),
            None => generator.shader(shader),
        };
    }
    if !are_loaded {
        return false;
    }
    let code = match arguments.lang {
        Language::Rust => generator.rust(),
        Language::C => generator.c(),
        Language::Cpp => generator.cpp(),
        Language::Csharp => generator.csharp(),
    };
    let Ok(code) = code.map_err(complain) else { return false };
    let Some(output) = &arguments.output else { return print(&code) && are_whole };
    inputs.sort();
    inputs.dedup();
    let depfile = |path: &PathBuf| {
        write(
            path,
            &rule(output, &inputs)?,
            &[&inputs[..], std::slice::from_ref(output)].concat(),
            &inputs,
        )
    };
    let written = write(output, &code, &inputs, &inputs)
        .and_then(|()| arguments.depfile.as_ref().map_or(Ok(()), depfile));
    written.map_err(complain).is_ok() && are_whole
}

/// Returns a rule in the syntax that Make, Ninja and CMake share. Its paths are absolute, since each of them runs
/// commands in a folder of its own choice.
fn rule(output: &Path, inputs: &[PathBuf]) -> Result<String, String> {
    let escaped = |path: &Path| {
        let whole =
            std::path::absolute(path).map_err(|error| format!("{}: {error}", path.display()))?;
        let text = whole
            .to_str()
            .filter(|text| !text.contains(char::is_control))
            .ok_or(format!("{path:?} cannot be named in a depfile"))?;
        Ok::<_, String>(
            text.replace(std::path::MAIN_SEPARATOR, "/")
                .replace(' ', "\\ ")
                .replace('#', "\\#")
                .replace('$', "$$"),
        )
    };
    let inputs = inputs
        .iter()
        .map(|input| Ok(format!(" \\\n  {}", escaped(input)?)))
        .collect::<Result<String, String>>()?;
    Ok(format!("{}:{inputs}\n", escaped(output)?))
}

/// Writes `output`, unless it is one of `kept`, or has the extension of one of the `shaders`.
fn write(output: &Path, code: &str, kept: &[PathBuf], shaders: &[PathBuf]) -> Result<(), String> {
    // In `-o shaders/*.wgsl`, the shell makes the first shader the output, and so it is no input.
    let is_a_shaders = |extension: &OsStr| {
        ["wgsl", "wesl", "spv"].iter().any(|known| extension.eq_ignore_ascii_case(known))
            || shaders.iter().any(|input| input.extension() == Some(extension) && input.is_file())
    };
    let real = output.canonicalize().unwrap_or_default();
    if real.is_file()
        && [output, &real].iter().any(|path| path.extension().is_some_and(is_a_shaders))
    {
        return Err(format!(
            "{}: the output would replace a shader; give -o the name of the Rust file or the header",
            output.display()
        ));
    }
    let inputs: Vec<&Path> = kept.iter().map(PathBuf::as_path).collect();
    rawbuf_patcher::write_text(output, code, &inputs).map_err(|error| error.to_string())
}
