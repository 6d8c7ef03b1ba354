//! Random Rust types, whose values C, C++, C# and numpy read and write through the exported declarations.

use fastrand::Rng;
use rawbuf::export::{Declarations, Export};
use rawbuf::gpu::{Generator, Shader};
use rawbuf_tests::{Scratch, assert_mentions, packages_folder, repository, succeed};

const TYPES: usize = 80;
const PYTHON: &str = "/usr/bin/python3 -W error";

/// A field's name in Rust, C, C# and Python.
const NAMES: [[&str; 4]; 8] = [
    ["class", "class_", "@class", "class"],
    ["r#type", "type", "type", "type"],
    ["near", "near_", "near", "near"],
    ["r#in", "in", "@in", "in"],
    ["value", "value", "value", "value"],
    ["Equals", "Equals", "Equals_", "Equals"],
    ["_pad4", "_pad4", "_pad4", "_pad4"],
    ["größe", "größe", "größe", "größe"],
];

/// A number's name in Rust and in C#.
const NUMBERS: [[&str; 2]; 11] = [
    ["u8", "byte"],
    ["i8", "sbyte"],
    ["u16", "ushort"],
    ["i16", "short"],
    ["u32", "uint"],
    ["i32", "int"],
    ["u64", "ulong"],
    ["i64", "long"],
    ["usize", "ulong"],
    ["f32", "float"],
    ["f64", "double"],
];

/// A single value in a type. Each has its path, and two different values, in every language.
#[derive(Clone)]
struct Leaf {
    paths: [String; 4],
    values: [[String; 4]; 2],
}

#[derive(Clone)]
struct Type {
    name: String,
    leaves: Vec<Leaf>,
    /// Rust allows no such type in a packed one.
    is_aligned: bool,
}

impl Type {
    fn single(name: &str, value: impl Fn(usize) -> [String; 4]) -> Self {
        Self {
            name: name.into(),
            leaves: vec![Leaf { paths: Default::default(), values: [0, 1].map(value) }],
            is_aligned: false,
        }
    }

    fn behind(&self, steps: [String; 4]) -> Vec<Leaf> {
        let leaf = |leaf: &Leaf| Leaf {
            paths: [0, 1, 2, 3].map(|at| format!("{}{}", steps[at], leaf.paths[at])),
            ..leaf.clone()
        };
        self.leaves.iter().map(leaf).collect()
    }
}

fn field_type(random: &mut Rng, earlier: &[Type]) -> Type {
    let (number, small) =
        (random.i32(1..60), Vec::from_iter(earlier.iter().filter(|named| named.leaves.len() < 12)));
    match random.u8(..12) {
        0 => Type::single("bool", |turn| {
            if turn == 0 {
                ["true", "true", "true", "True"]
            } else {
                ["false", "false", "false", "False"]
            }
            .map(String::from)
        }),
        1 => Type::single(&format!("*mut T{}", random.usize(..TYPES)), |turn| {
            let address = 64 * (i64::from(number) << (32 + turn));
            [
                format!("{address}_usize as *mut _"),
                format!("POINTER({address})"),
                format!("unchecked((nint){address})"),
                address.to_string(),
            ]
        }),
        2..5 => {
            let (element, len) = (field_type(random, earlier), random.usize(1..4));
            // Each element starts from the other value than its neighbour.
            let leaves = (0..len).flat_map(|index| {
                let mut leaves = element.behind([(); 4].map(|()| format!("[{index}]")));
                leaves.iter_mut().for_each(|leaf| leaf.values.rotate_left(index % 2));
                leaves
            });
            Type { name: format!("[{}; {len}]", element.name), leaves: leaves.collect(), ..element }
        }
        5..9 if !small.is_empty() => small[random.usize(..small.len())].clone(),
        _ => {
            let [rust, csharp] = random.choice(NUMBERS).unwrap();
            Type::single(rust, |turn| {
                let value =
                    (number + 60 * turn as i32) * if rust.starts_with('u') { 2 } else { -1 };
                [
                    format!("{value}{rust}"),
                    value.to_string(),
                    format!("({csharp})({value})"),
                    value.to_string(),
                ]
            })
        }
    }
}

/// Returns a named type, and its definition.
fn named_type(random: &mut Rng, earlier: &[Type]) -> (Type, String) {
    let name = format!("T{}", earlier.len());
    let (ty, repr, body) = match random.u8(..8) {
        0 => {
            let (repr, large) = random
                .choice([
                    ("u8", "255"),
                    ("i16", "-300"),
                    ("C", "-7"),
                    ("u64", "18446744073709551615"),
                    ("i64", "-9223372036854775808"),
                ])
                .unwrap();
            let variant = |turn: usize| {
                let [own, in_python] = [["None", "None_"], ["Far", "Far"]][turn];
                [
                    format!("{name}::{own}"),
                    format!("{name}_{own}"),
                    format!("{name}.{own}"),
                    format!("{name}.{in_python}"),
                ]
            };
            (
                Type::single(&name, variant),
                repr.into(),
                format!("enum {name} {{ None = 1, /** It ends */ Far = {large} }}"),
            )
        }
        1 => {
            let inner = field_type(random, earlier);
            let leaves = inner.behind([".0", "", "._0", ""].map(String::from));
            (
                Type { name: name.clone(), leaves, ..inner },
                "transparent".into(),
                format!("struct {name}({});", inner.name),
            )
        }
        _ => {
            let count = random.usize(1..6);
            let (mut ty, mut fields) =
                (Type { name: name.clone(), leaves: Vec::new(), is_aligned: false }, String::new());
            for [rust, c, csharp, python] in random.choose_multiple(NAMES, count) {
                let field = field_type(random, earlier);
                ty.leaves.extend(field.behind([
                    format!(".{rust}"),
                    format!(".{c}"),
                    format!(".{csharp}"),
                    format!("['{python}']"),
                ]));
                ty.is_aligned |= field.is_aligned;
                fields += &format!(
                    "#[doc = \"*/ \\\"\\\"\\\" <&> \\\\\\r # ??/\"] {rust}: {}, ",
                    field.name
                );
            }
            let repr = match random.u8(..4) {
                0 if !ty.is_aligned => format!("C, packed({})", 1 << random.u8(..3)),
                1 => format!("C, align({})", 8 << random.u8(..4)),
                _ => "C".into(),
            };
            ty.is_aligned |= repr.contains("align");
            (ty, repr, format!("struct {name} {{ {fields} }}"))
        }
    };
    (
        ty,
        format!(
            "/// One type.\n#[derive(Export, Clone, Copy, PartialEq)] #[repr({repr})] {body}\n"
        ),
    )
}

/// Returns a program that checks the first values in each type's file, and puts the second there.
fn program(types: &[Type], language: usize, each_type: &str, each_leaf: &str) -> String {
    let leaf = |Leaf { paths, values }: &Leaf| {
        each_leaf
            .replace("PATH", &paths[language])
            .replace("FIRST", &values[0][language])
            .replace("SECOND", &values[1][language])
    };
    types
        .iter()
        .map(|ty| {
            each_type
                .replace("TYPE", &ty.name)
                .replace("LEAVES", &String::from_iter(ty.leaves.iter().map(leaf)))
        })
        .collect()
}

#[test]
#[ignore = "needs clang-19, .NET and numpy"]
fn every_language_reads_what_rust_wrote_and_rust_reads_it_back() {
    let (scratch, random, mut types, mut definitions) =
        (Scratch::default(), &mut Rng::with_seed(29), Vec::new(), String::new());
    for _ in 0..TYPES {
        let (ty, definition) = named_type(random, &types);
        types.push(ty);
        definitions += &definition;
    }
    // Each file is the fingerprint, and then two values, of which the second is used. That also tests the stride.
    let rust = program(
        &types,
        0,
        "all.add::<TYPE>(); {
            let mut values = std::mem::MaybeUninit::<[TYPE; 2]>::zeroed();
            let bytes = std::ptr::slice_from_raw_parts_mut(values.as_mut_ptr().cast::<u8>(), size_of_val(&values));
            if is_checking { (*bytes).copy_from_slice(&std::fs::read(\"TYPE.bin\").unwrap()[8..]) }
            let value = bytes.cast::<TYPE>().add(1);
            LEAVES
            std::fs::write(\"TYPE.bin\", [&TYPE::FINGERPRINT.to_le_bytes()[..], &*bytes].concat()).unwrap();
        }\n",
        "exchange(&raw mut (*value)PATH, FIRST, SECOND, is_checking);\n",
    );
    scratch.package("languages", "[dependencies]\nrawbuf = { path = '$REPOSITORY/rawbuf', features = ['export'] }\n[profile.dev]\ndebug = false");
    scratch.write("src/main.rs", format!(
        "#![allow(warnings)] use rawbuf::export::*; {definitions}
        #[track_caller] unsafe fn exchange<T: PartialEq>(place: *mut T, first: T, second: T, is_checking: bool) {{
            assert!(!is_checking || place.read_unaligned() == second);
            place.write_unaligned(first);
        }}
        fn main() {{ unsafe {{
            let (mut all, is_checking) = (Declarations::new(), std::env::args().len() > 1);
            {rust}
            for (name, text) in [(\"types.h\", all.c()), (\"types.cs\", all.csharp()), (\"exported.py\", all.python())] {{ std::fs::write(name, text.unwrap()).unwrap() }}
        }} }}"
    ));
    succeed(scratch.cargo(&packages_folder()).args(["run", "--quiet"]));

    let c = program(
        &types,
        1,
        "{ static TYPE values[2]; uint64_t fingerprint; FILE *file = fopen(\"TYPE.bin\", \"r+b\");
        assert(fread(&fingerprint, 8, 1, file) && fingerprint == TYPE_FINGERPRINT && fread(values, sizeof values, 1, file) && fgetc(file) == EOF);
        LEAVES fseek(file, 8, SEEK_SET); fwrite(values, sizeof values, 1, file); fclose(file); }\n",
        "#undef PLACE\n#define PLACE values[1]PATH\nassert(PLACE == FIRST); PLACE = SECOND;\n",
    );
    let head = "#include <assert.h>\n#include <stdio.h>\n#include \"types.h\"\n#include \"types.h\"\n#define POINTER(address) (__typeof__(PLACE))(address)";
    scratch.write("main.c", format!("{head}\nint main(void) {{\n{c}}}\n"));
    let csharp = program(
        &types,
        2,
        "{ var bytes = File.ReadAllBytes(\"TYPE.bin\"); var values = MemoryMarshal.Cast<byte, TYPE>(bytes.AsSpan(8)); Require(values.Length == 2);
        if (typeof(TYPE).GetField(\"FINGERPRINT\") is { } known) Require((ulong)known.GetValue(null) == BitConverter.ToUInt64(bytes));
        LEAVES File.WriteAllBytes(\"TYPE.bin\", bytes); }\n",
        "Require(values[1]PATH == FIRST); values[1]PATH = SECOND;\n",
    );
    scratch.write("main.cs", format!("using System; using System.IO; using System.Runtime.InteropServices;\n{csharp}static void Require(bool it) {{ if (!it) throw new Exception(); }}"));
    let python = program(
        &types,
        3,
        "data = numpy.memmap('TYPE.bin'); assert data[:8].view('<u8') == TYPE_FINGERPRINT; values = both(data[8:], TYPE)\nLEAVESdata.flush()\n",
        "assert int(values[1]PATH) == FIRST; values[1]PATH = SECOND\n",
    );
    let both = "def both(data, kind):\n    return numpy.ndarray(2, kind if isinstance(kind, numpy.dtype) else f'<{\"ui\"[min(kind) < 0]}{len(data) // 2}', data)";
    scratch.write("main.py", format!("import numpy\nfrom exported import *\n{both}\n{python}"));

    let compilers = [
        "gcc -std=c11",
        "clang-19 -std=c11",
        "g++ -std=c++11 -xc++",
        "clang++-19 -std=c++20 -xc++",
    ];
    let commands = compilers.map(|compiler| {
        format!("{compiler} -pedantic -Wall -Wextra -Werror main.c -o main; ./main")
    });
    for command in commands
        .into_iter()
        .chain([scratch.csharp("types.cs main.cs"), format!("{PYTHON} main.py")])
    {
        scratch.run(&format!(
            "{command}; '{}' check",
            packages_folder().join("debug/languages").display()
        ));
    }
    // A target with other pointers must fail the header's own checks.
    assert_mentions(
        &scratch.run("! clang-19 -m32 -ffreestanding -fsyntax-only types.h 2>&1"),
        &["static assertion failed"],
    );
}

#[test]
#[ignore = "needs .NET"]
fn a_shaders_buffer_has_the_same_bytes_in_csharp() {
    let scratch = Scratch::default();
    let source = "const COUNT = 2; override gain = 0.5; struct Vector3 { lock: vec3f, Vector3: u32 }
        struct Scene { turn: mat3x3f, lights: array<Vector3, COUNT>, spots: array<vec3f, 2>, cell: vec2i }
        @group(1) @binding(2) var<uniform> scene: Scene;
        @vertex fn main(@location(0) at: vec2f) -> @builtin(position) vec4f { return vec4f(at, scene.spots[0].xy); }";
    scratch.write(
        "shaders.cs",
        Generator::new().shader_as("water", Shader::from_wgsl(source).unwrap()).csharp().unwrap(),
    );
    scratch.write(
        "main.cs",
        "using Shaders; var scene = new water.Scene[1];
        scene[0].turn[2].Value.Y = 1; scene[0].lights[1].@lock.Z = 1; scene[0].spots[1].Value.X = 1; scene[0].cell[1] = 1;
        var words = System.Runtime.InteropServices.MemoryMarshal.Cast<water.Scene, int>(scene);
        for (var index = 0; index < words.Length; index++) if (words[index] != 0) System.Console.Write($\"{4 * index} \");
        System.Console.Write($\"of {4 * words.Length} at {water.scene.BINDING}\");",
    );
    assert_eq!(scratch.run(&scratch.csharp("shaders.cs main.cs")), "36 72 96 116 of 128 at 2");
}

#[test]
#[ignore = "needs .NET"]
fn a_large_struct_with_a_wrapped_vector_passes_its_own_checks() {
    #[derive(Export)]
    #[repr(transparent)]
    struct Color(glam::Vec4);
    #[derive(Export)]
    #[repr(C)]
    struct Ring {
        is_open: bool,
        color: Color,
        bytes: [u8; 100 << 20],
    }

    let (scratch, all) = (Scratch::default(), Declarations::new().add::<Ring>().clone());
    scratch.write("ring.h", all.c().unwrap());
    scratch.run("cc -fsyntax-only ring.h");
    scratch.write("ring.cs", all.csharp().unwrap());
    scratch.write(
        "main.cs",
        "System.Console.Write(System.Runtime.CompilerServices.Unsafe.SizeOf<Ring>());",
    );
    assert_eq!(scratch.run(&scratch.csharp("ring.cs main.cs")), size_of::<Ring>().to_string());
}

#[test]
#[ignore = "needs numpy"]
fn the_example_is_read_in_place_and_bad_files_are_named() {
    let scratch = Scratch::default();
    let example = repository().join("examples/records");
    succeed(
        scratch
            .cargo(&packages_folder())
            .args(["build", "--quiet", "--manifest-path"])
            .arg(example.join("Cargo.toml")),
    );
    let (example, rust) =
        (example.display(), format!("'{}'", packages_folder().join("debug/records").display()));
    let expected = scratch.run(&format!("{rust} write .; cc -Wall -Wextra -Werror -I. '{example}/read.c' -o read; {rust} read readings.bin"));
    assert_eq!(expected, "100000 readings, of which 100 failed; the hottest is north-3 at 39.5\n");
    scratch.run("head -c 5000 readings.bin > short.bin; head -c 9 readings.bin > headless.bin; : > empty.bin
        cp readings.bin other.bin; printf x | dd of=other.bin bs=1 seek=9 conv=notrunc 2> /dev/null; tr R Q < readings.bin > foreign.bin");
    for reader in [
        format!("{rust} read"),
        "./read".into(),
        format!("PYTHONPATH=. {PYTHON} -B '{example}/read.py'"),
    ] {
        assert_eq!(scratch.run(&format!("{reader} readings.bin")), expected);
        for (file, cause) in [
            ("short", "cut short"),
            ("headless", "not a file of readings"),
            ("empty", "not a file of readings"),
            ("foreign", "not a file of readings"),
            ("other", "another layout"),
        ] {
            assert_mentions(
                &scratch.run(&format!("{reader} {file}.bin 2>&1 || echo status $?")),
                &[cause, "status 1"],
            );
        }
    }
}
