//! Marshals meshes out of and into Assimp 5.2's C interface. Usage: IN.obj OUT.obj

use std::ffi::{c_char, c_void};

use rawbuf::Error;
use rawbuf::marshal::{self, Arena, FromNative, ToNative};

type Unused = *mut c_void;

#[derive(Clone, Copy)]
#[repr(C)]
struct AiString(u32, [u8; 1024]);

#[derive(Clone, Copy)]
#[repr(C)]
struct AiFace(u32, *mut u32);

#[derive(Clone, Copy)]
#[repr(C)]
struct AiMesh {
    primitive_types: u32,
    vertex_count: u32,
    face_count: u32,
    vertices: *mut [f32; 3],
    other_streams: [Unused; 19],
    uv_components: [u32; 8],
    faces: *mut AiFace,
    bone_count: u32,
    bones: Unused,
    material: u32,
    name: AiString,
    rest: [usize; 7],
}

#[derive(Clone, Copy)]
#[repr(C)]
struct AiNode {
    name: AiString,
    transform: [f32; 16],
    parent_and_children: [usize; 3],
    mesh_count: u32,
    meshes: *mut u32,
    metadata: Unused,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct AiMaterial([usize; 2]);

#[derive(Clone, Copy)]
#[repr(C)]
struct AiScene {
    flags: u32,
    root: *mut AiNode,
    mesh_count: u32,
    meshes: *mut *mut AiMesh,
    material_count: u32,
    materials: *mut *mut AiMaterial,
    other_arrays: [usize; 9],
    name: AiString,
    rest: [usize; 3],
}

#[link(name = "assimp")]
unsafe extern "C" {
    fn aiImportFile(path: *const c_char, steps: u32) -> *const AiScene;
    fn aiReleaseImport(scene: *const AiScene);
    fn aiExportScene(scene: *const AiScene, format: *const c_char, path: *const c_char, steps: u32) -> i32;
}

/// Every struct here is integers and pointers, so zeros are valid.
fn zeroed<T>() -> T {
    // SAFETY: as just said.
    unsafe { std::mem::zeroed() }
}

#[derive(FromNative, ToNative)]
#[native(of = AiString)]
struct Name(#[native(name = 1, count = 0)] String);

#[derive(Debug, FromNative, ToNative)]
#[native(of = AiFace)]
struct Face(#[native(name = 1, count = 0)] Vec<u32>);

#[derive(FromNative, ToNative)]
#[native(of = AiMesh, rest = zeroed())]
struct Mesh {
    primitive_types: u32,
    name: Name,
    #[native(count = vertex_count)]
    vertices: Vec<[f32; 3]>,
    #[native(count = face_count)]
    faces: Vec<Face>,
}

#[derive(ToNative)]
#[native(of = AiNode, rest = zeroed())]
struct Node {
    name: Name,
    transform: [f32; 16],
    #[native(count = mesh_count)]
    meshes: Vec<u32>,
}

#[derive(ToNative)]
#[native(of = AiScene, rest = zeroed())]
struct Scene {
    root: Box<Node>,
    #[native(count = mesh_count, pointers)]
    meshes: Vec<Mesh>,
    #[native(count = material_count, pointers)]
    materials: Vec<AiMaterial>,
}

fn main() -> Result<(), Error> {
    let paths: Vec<String> = std::env::args().skip(1).collect();
    let mut arena = Arena::new();
    // SAFETY: the calls follow Assimp's interface, and the import is converted before its release.
    let mut meshes: Vec<Mesh> = unsafe {
        let imported = aiImportFile(arena.c_str(&paths[0])?, 0);
        let scene = &marshal::slice(imported, 1)?[0];
        let meshes = marshal::pointers_to_vec(scene.meshes, scene.mesh_count as usize);
        aiReleaseImport(imported);
        meshes?
    };
    for mesh in &mut meshes {
        println!("{} {:?} {:?}", mesh.name.0, mesh.vertices, mesh.faces);
        mesh.vertices.as_flattened_mut().iter_mut().for_each(|value| *value *= 2.0);
    }
    let transform = std::array::from_fn(|index| f32::from(index % 5 == 0));
    let root = Node { name: Name("root".into()), transform, meshes: (0..meshes.len() as u32).collect() };
    let scene = arena.value(&Scene { root: root.into(), meshes, materials: vec![AiMaterial([0; 2])] })?;
    // SAFETY: the arena keeps the scene alive, and the exporter only reads it.
    assert_eq!(unsafe { aiExportScene(scene, c"objnomtl".as_ptr(), arena.c_str(&paths[1])?, 0) }, 0);
    Ok(())
}
