//! The test blocks go through real compilers and the generator. The generated Rust and C must write
//! the same bytes, and the compiled shader must read the values back from them.

use std::collections::HashMap;

use rawbuf::gpu::{Generator, Layout, LayoutKind, RuleKind, ScalarType, Shader};
use rawbuf_tests::blocks::{blocks, build_named};
use rawbuf_tests::{Scratch, packages_folder, succeed, tool};
use wgpu::util::DeviceExt;

use crate::{Gpu, Usage};

const BLOCKS_IN_A_SHADER: usize = 6;

/// A rule to declare the blocks by, and the command that compiles them. Without one it is WGSL.
const COMPILERS: [(RuleKind, &str); 10] = [
    (RuleKind::Std140, "glslang"),
    (RuleKind::Std430, "glslang"),
    (RuleKind::Scalar, "glslang"),
    (RuleKind::Wgsl, ""),
    (RuleKind::WgslUniform, ""),
    (RuleKind::Hlsl, "slang"),
    (RuleKind::Hlsl, "slang -fvk-use-dx-layout"),
    (RuleKind::Structured, "slang"),
    (RuleKind::Structured, "slang -fvk-use-c-layout"),
    (RuleKind::Structured, "old-slang"),
];

const RUST_PRELUDE: &str = "trait Number { fn of(value: u8) -> Self; }
    macro_rules! numbers { ($($ty:ty)*) => {$(impl Number for $ty { fn of(value: u8) -> Self { value as $ty } })*} }
    numbers!(f32 f64 i8 i32 u32);
    impl Number for half::f16 { fn of(value: u8) -> Self { value.into() } }
    fn n<T: Number>(value: u8) -> T { T::of(value) }
    include!(\"types.rs\");\n";

const C_PRELUDE: &str = "#include <stdio.h>\n#include <string.h>\n#include \"types.h\"
    #define SET(place, type, ...) do { type values[] = {__VA_ARGS__}; memcpy(&place, values, sizeof values); } while (0)
    static void save(const char *name, void *bytes, size_t len) { FILE *file = fopen(name, \"wb\"); fwrite(bytes, 1, len, file); fclose(file); }\n";

/// The value of a block's `index`th component. A half float holds it exactly.
fn value(scalar: ScalarType, index: usize) -> u8 {
    if scalar == ScalarType::Bool {
        u8::from(!index.is_multiple_of(3))
    } else {
        (index % 251) as u8 + 1
    }
}

/// Calls `visit` with the path, the type and the matrix's column of each scalar, vector and column.
fn walk(
    path: &str,
    layout: &Layout,
    visit: &mut impl FnMut(&str, ScalarType, usize, Option<usize>),
) {
    match *layout.kind() {
        LayoutKind::Scalar(scalar) => visit(path, scalar, 1, None),
        LayoutKind::Vector { scalar, len, .. } => visit(path, scalar, len, None),
        LayoutKind::Matrix { scalar, columns, rows, .. } => {
            (0..columns).for_each(|column| visit(path, scalar, rows, Some(column)))
        }
        LayoutKind::Array { ref element, len, .. } => {
            (0..len.unwrap()).for_each(|index| walk(&format!("{path}[{index}]"), element, visit))
        }
        LayoutKind::Struct { ref members, .. } => members
            .iter()
            .for_each(|member| walk(&format!("{path}.{}", member.name), &member.layout, visit)),
        _ => unreachable!(),
    }
}

/// Returns a compute shader that copies every component of `blocks`, and what it must then give.
fn reader(rule: RuleKind, blocks: &[Layout]) -> (String, Vec<f32>) {
    let is_hlsl = matches!(rule, RuleKind::Hlsl | RuleKind::Structured);
    let is_wgsl = matches!(rule, RuleKind::Wgsl | RuleKind::WgslUniform);
    let (mut directives, mut declarations, mut body, mut expected) =
        (Vec::new(), String::new(), String::new(), Vec::new());
    for (binding, block) in (0..).zip(blocks) {
        for line in block.declaration(binding).unwrap().split_inclusive('\n') {
            if !line.starts_with('#') && !line.starts_with("enable") {
                declarations += line;
            } else if !directives.contains(&line.to_owned()) {
                directives.push(line.to_owned());
            }
        }
        let variable = match rule {
            RuleKind::Hlsl => String::new(),
            RuleKind::Structured => format!("{block}[0]").to_lowercase(),
            _ => block.to_string().to_lowercase(),
        };
        let first = expected.len();
        walk(&variable, block, &mut |path, scalar, len, column| {
            for row in 0..len {
                let component = match column {
                    Some(column) if is_hlsl => format!("[{row}][{column}]"),
                    Some(column) => format!("[{column}][{row}]"),
                    None if len > 1 => format!("[{row}]"),
                    None => String::new(),
                };
                let (cast, path) =
                    (if is_wgsl { "f32" } else { "float" }, path.trim_start_matches('.'));
                body += &format!("results[{}] = {cast}({path}{component});\n", expected.len());
                expected.push(f32::from(value(scalar, expected.len() - first)));
            }
        });
    }
    let main = match (is_hlsl, is_wgsl) {
        (true, _) => {
            "RWStructuredBuffer<float> results : register(uLAST);\n[numthreads(1, 1, 1)] void main()"
        }
        (_, true) => {
            "@group(0) @binding(LAST) var<storage, read_write> results: array<f32>;\n@compute @workgroup_size(1) fn main()"
        }
        _ => "layout(std430, binding = LAST) buffer Results { float results[]; };\nvoid main()",
    };
    // wgpu numbers Vulkan's bindings without gaps.
    let main = main.replace("LAST", &blocks.len().to_string());
    (format!("{}{declarations}{main} {{\n{body}}}\n", directives.concat()), expected)
}

/// Returns the name of the compiled file.
fn compile(scratch: &Scratch, name: &str, compiler: &str, source: &str) -> String {
    let (program, flags) = compiler.split_once(' ').unwrap_or((compiler, ""));
    match program {
        "" => {
            scratch.write(&format!("{name}.wgsl"), source);
            return format!("{name}.wgsl");
        }
        "glslang" => {
            scratch.write("a.comp", format!("#version 450\n{source}"));
            scratch.run(&format!("glslangValidator -V a.comp -o {name}.spv"));
        }
        _ => {
            scratch.write("a.slang", source);
            let slangc = tool(program).join("slangc");
            scratch.run(&format!(
                "'{}' a.slang -target spirv -entry main -stage compute -matrix-layout-column-major {flags} > {name}.spv",
                slangc.display()
            ));
        }
    }
    format!("{name}.spv")
}

fn fill_in_rust(shader: &str, block: &Layout) -> String {
    let (mut code, mut count, mut columns) =
        (format!("{{ let mut block = {block}::default();\n"), 0, Vec::new());
    let mut statements: Vec<(String, String)> = Vec::new();
    walk("block", block, &mut |path, scalar, len, column| {
        let numbers: Vec<String> =
            (count..count + len).map(|index| format!("n({})", value(scalar, index))).collect();
        count += len;
        if column.is_some_and(|column| column > 0) {
            statements.pop();
        } else {
            columns.clear();
        }
        columns.push(format!("[{}]", numbers.join(", ")));
        let right = match column {
            Some(_) => format!("[{}].into()", columns.join(", ")),
            None if len > 1 => format!("{}.into()", columns[0]),
            None => numbers.concat(),
        };
        statements.push((path.into(), right));
    });
    code.extend(statements.iter().map(|(path, right)| format!("{path} = {right};\n")));
    let rule = format!("{shader}::{}::Rule", block.to_string().to_lowercase());
    code + &format!(
        "std::fs::write(\"{block}.rust\", rawbuf::gpu::to_bytes::<{rule}, _>(&block)).unwrap(); }}\n"
    )
}

/// For each struct of a generated header, the type of each member.
fn c_members(header: &str) -> HashMap<&str, HashMap<&str, &str>> {
    let structs = header.split("\nstruct ").skip(1).map(|text| text.split('}').next().unwrap());
    let member = |line| match Vec::from_iter(
        str::split_whitespace(line).filter(|word| !word.starts_with("RAWBUF_ALIGNED")),
    )[..]
    {
        [tag, name, ..] => (name.split(['[', ';']).next().unwrap(), tag),
        _ => ("", ""),
    };
    structs
        .map(|text| (text.split(' ').next().unwrap(), text.lines().skip(1).map(member).collect()))
        .collect()
}

/// Spells a path for C, where an array's last element may be a member of its own.
fn c_path(structs: &HashMap<&str, HashMap<&str, &str>>, block: &Layout, path: &str) -> String {
    // A tag is a name and a hash. A struct has a second one where another member lies in its tail.
    let prefix = format!("{block}_");
    let mut owner = *structs.keys().find(|tag| tag.starts_with(&prefix)).unwrap();
    let (mut spelled, mut layout) = (String::from("block"), block.clone());
    for step in path.split('.').skip(1) {
        let mut parts = step.split(['[', ']']).filter(|part| !part.is_empty());
        let (mut name, mut indices) = (parts.next().unwrap().to_owned(), String::new());
        layout = layout.find(&name).unwrap().1.clone();
        for index in parts.map(|index| index.parse::<usize>().unwrap()) {
            let len = match layout.kind().clone() {
                LayoutKind::Array { element, len, .. } => (layout = element, len.unwrap()).1,
                LayoutKind::Matrix { columns, .. } => columns,
                _ => unreachable!(),
            };
            let is_split =
                structs[owner].keys().any(|member| member.starts_with(&format!("{name}_last")));
            if is_split && indices.is_empty() && index + 1 == len {
                name += "_last";
            } else {
                indices += &format!("[{index}]");
            }
        }
        spelled += &format!(".{name}{indices}");
        owner = structs[owner][&*name];
    }
    spelled
}

fn fill_in_c(
    structs: &HashMap<&str, HashMap<&str, &str>>,
    block: &Layout,
    bool_type: &str,
) -> String {
    let (mut code, mut count) = (format!("{{ static {block} block;\n"), 0);
    walk("block", block, &mut |path, scalar, len, column| {
        let place = c_path(
            structs,
            block,
            &column.map_or(path.into(), |column| format!("{path}[{column}]")),
        );
        let ty = match scalar {
            ScalarType::F16 => "_Float16",
            ScalarType::F32 => "float",
            ScalarType::F64 => "double",
            ScalarType::Bool => bool_type,
            _ => "int",
        };
        let numbers: Vec<String> =
            (count..count + len).map(|index| value(scalar, index).to_string()).collect();
        count += len;
        code += &format!("SET({place}, {ty}, {});\n", numbers.join(", "));
    });
    code + &format!("save(\"{block}.c\", &block, sizeof block); }}\n")
}

/// Runs a shader on these buffers, and returns the first `count` results.
fn dispatch(gpu: &Gpu, code: &[u8], rule: RuleKind, buffers: &[Vec<u8>], count: usize) -> Vec<f32> {
    let module = match rule {
        RuleKind::Wgsl | RuleKind::WgslUniform => gpu.wgsl(str::from_utf8(code).unwrap()),
        _ => gpu.spirv(code.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()),
    };
    let input = match rule {
        RuleKind::Std140 | RuleKind::WgslUniform | RuleKind::Hlsl => {
            wgpu::BufferBindingType::Uniform
        }
        _ => wgpu::BufferBindingType::Storage { read_only: true },
    };
    let upload = |contents| {
        gpu.device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
            label: None,
            contents,
            usage: Usage::UNIFORM | Usage::STORAGE,
        })
    };
    let mut bound: Vec<_> =
        (0..).zip(buffers).map(|(binding, bytes)| (binding, input, upload(bytes))).collect();
    let results = gpu.buffer(4 * count as u64, Usage::STORAGE | Usage::COPY_SRC, false);
    bound.push((
        buffers.len() as u32,
        wgpu::BufferBindingType::Storage { read_only: false },
        results.clone(),
    ));
    let entry = |&(binding, ty, _): &(u32, _, _)| wgpu::BindGroupLayoutEntry {
        binding,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None },
        count: None,
    };
    let layout = gpu.device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
        label: None,
        entries: &bound.iter().map(entry).collect::<Vec<_>>(),
    });
    let entries: Vec<_> = bound
        .iter()
        .map(|(binding, _, buffer)| wgpu::BindGroupEntry {
            binding: *binding,
            resource: buffer.as_entire_binding(),
        })
        .collect();
    let mut commands = gpu.device.create_command_encoder(&Default::default());
    let mut pass = commands.begin_compute_pass(&Default::default());
    pass.set_pipeline(&gpu.pipeline(&layout, &module));
    pass.set_bind_group(
        0,
        &gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &layout,
            entries: &entries,
        }),
        &[],
    );
    pass.dispatch_workgroups(1, 1, 1);
    drop(pass);
    gpu.finish_and_read(commands, &results)
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(f32::from_ne_bytes)
        .collect()
}

fn prove(package: &str, blocks_for_each_compiler: usize) {
    let (scratch, mut generator, mut shaders, mut names) =
        (Scratch::default(), Generator::new(), Vec::new(), 0..);
    for (start, (rule, compiler)) in COMPILERS.into_iter().enumerate() {
        let mut all = blocks();
        all.rotate_left(30 * start);
        let layouts: Vec<Layout> = all
            .iter()
            .flat_map(|block| build_named(rule, &block.ty, &mut |_| names.next().unwrap()))
            .take(blocks_for_each_compiler)
            .collect();
        for blocks in layouts.chunks(BLOCKS_IN_A_SHADER) {
            let (name, (source, expected)) =
                (format!("shader{}", shaders.len()), reader(rule, blocks));
            let file = compile(&scratch, &name, compiler, &source);
            let shader = Shader::load(scratch.path(&file)).unwrap();
            assert_eq!(shader.unreadable().next(), None, "{compiler}\n{source}");
            generator.shader(shader);
            shaders.push((name, file, rule, blocks.to_vec(), source, expected, compiler));
        }
    }
    let header = generator.c().unwrap();
    let (structs, mut rust, mut c) = (c_members(&header), String::new(), String::new());
    for (name, _, _, blocks, .., compiler) in &shaders {
        let bool_type = if compiler.ends_with("c-layout") { "char" } else { "int" };
        rust.extend(blocks.iter().map(|block| format!("(|| {})();", fill_in_rust(name, block))));
        c.extend(blocks.iter().map(|block| fill_in_c(&structs, block, bool_type)));
    }
    scratch.write("types.h", &header);
    scratch.write("fill.c", format!("{C_PRELUDE}int main(void) {{\n{c}}}\n"));
    scratch.write("types.hpp", generator.cpp().unwrap());
    scratch.write("glm.hpp", generator.clone().math(rawbuf::gpu::Math::Glm).cpp().unwrap());
    scratch.run("c++ -std=c++17 -pedantic -Wall -Wextra -Werror -fsyntax-only -include types.h -x c++ types.hpp glm.hpp");
    scratch.run("cc -Wall -Werror fill.c -o fill; ./fill; c++ -std=c++11 -pedantic -Wall -Werror -fsyntax-only -x c++ types.h");
    scratch.package(package, "[dependencies]\nrawbuf = { path = '$REPOSITORY/rawbuf', features = ['half'] }\nhalf = '2'\n[profile.dev]\ndebug = false");
    scratch.write("src/types.rs", generator.rust().unwrap());
    scratch.write("src/main.rs", format!("{RUST_PRELUDE}fn main() {{\n{rust}}}\n"));
    succeed(scratch.cargo(&packages_folder()).args(["run", "--quiet"]));

    let gpu = Gpu::open();
    for (_, file, rule, blocks, source, expected, _) in &shaders {
        let written = |block: &Layout| {
            let [rust, c] = ["rust", "c"].map(|language| {
                let mut bytes = scratch.read(&format!("{block}.{language}"));
                bytes.resize(bytes.len().next_multiple_of(32), 0);
                bytes
            });
            assert_eq!(rust, c, "{block} of\n{source}");
            rust
        };
        let buffers: Vec<Vec<u8>> = blocks.iter().map(written).collect();
        assert_eq!(
            &dispatch(&gpu, &scratch.read(file), *rule, &buffers, expected.len()),
            expected,
            "{source}"
        );
    }
}

#[test]
#[ignore = "needs lavapipe, glslangValidator and Slang"]
fn generated_rust_and_c_write_what_the_shader_reads() {
    prove("some-blocks", 2 * BLOCKS_IN_A_SHADER);
}

#[test]
#[ignore = "slow, and needs lavapipe, glslangValidator and Slang"]
fn before_release_all_blocks_are_generated_and_read_back() {
    prove("all-blocks", usize::MAX);
}
