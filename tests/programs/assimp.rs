//! Marshals meshes out of and into Assimp 5.2's C interface. Usage: IN.obj OUT.obj

use std::ffi::{c_char, c_void};
use std::ptr::null_mut;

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

#[derive(Debug)]
struct Face(Vec<u32>);

#[derive(Debug)]
struct Mesh {
    name: String,
    vertices: Vec<[f32; 3]>,
    faces: Vec<Face>,
}

impl FromNative<AiFace> for Face {
    type Error = Error;
    unsafe fn from_native(face: &AiFace) -> Result<Self, Error> {
        // SAFETY: Assimp's counts describe its arrays.
        unsafe { marshal::to_vec(face.1, face.0 as usize) }.map(Self)
    }
}

impl FromNative<AiMesh> for Mesh {
    type Error = Error;
    unsafe fn from_native(mesh: &AiMesh) -> Result<Self, Error> {
        // SAFETY: as for a face; the name is bounded by its field.
        unsafe {
            Ok(Self {
                name: marshal::utf8(mesh.name.1.as_ptr().cast(), mesh.name.1.len())?.into(),
                vertices: marshal::to_vec(mesh.vertices, mesh.vertex_count as usize)?,
                faces: marshal::to_vec(mesh.faces, mesh.face_count as usize)?,
            })
        }
    }
}

fn ai_string(text: &str) -> Result<AiString, Error> {
    let mut string = AiString(text.len() as u32, [0; 1024]);
    marshal::write_c_str(&mut string.1, text).map(|()| string)
}

impl ToNative<AiFace> for Face {
    type Error = Error;
    fn to_native(&self, arena: &mut Arena) -> Result<AiFace, Error> {
        Ok(AiFace(self.0.len() as u32, arena.array(&self.0)?))
    }
}

impl ToNative<AiMesh> for Mesh {
    type Error = Error;
    fn to_native(&self, arena: &mut Arena) -> Result<AiMesh, Error> {
        const TRIANGLES_AND_POLYGONS: u32 = 0x4 | 0x8;
        Ok(AiMesh {
            primitive_types: TRIANGLES_AND_POLYGONS,
            vertex_count: self.vertices.len() as u32,
            face_count: self.faces.len() as u32,
            vertices: arena.array(&self.vertices)?,
            faces: arena.array(&self.faces)?,
            name: ai_string(&self.name)?,
            // SAFETY: the rest is integers and pointers.
            ..unsafe { std::mem::zeroed() }
        })
    }
}

struct Root(u32);
struct Material;
struct Scene(Vec<Mesh>);

impl ToNative<AiNode> for Root {
    type Error = Error;
    fn to_native(&self, arena: &mut Arena) -> Result<AiNode, Error> {
        Ok(AiNode {
            name: ai_string("root")?,
            transform: std::array::from_fn(|index| f32::from(index % 5 == 0)),
            parent_and_children: [0; 3],
            mesh_count: self.0,
            meshes: arena.array(&(0..self.0).collect::<Vec<_>>())?,
            metadata: null_mut(),
        })
    }
}

impl ToNative<AiMaterial> for Material {
    type Error = Error;
    fn to_native(&self, _: &mut Arena) -> Result<AiMaterial, Error> {
        Ok(AiMaterial([0; 2]))
    }
}

impl ToNative<AiScene> for Scene {
    type Error = Error;
    fn to_native(&self, arena: &mut Arena) -> Result<AiScene, Error> {
        let mesh_count = self.0.len() as u32;
        Ok(AiScene {
            root: arena.value(&Root(mesh_count))?,
            mesh_count,
            meshes: arena.pointers(&self.0)?,
            material_count: 1,
            materials: arena.pointers(&[Material])?,
            // SAFETY: the rest is integers and pointers.
            ..unsafe { std::mem::zeroed() }
        })
    }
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
        println!("{} {:?} {:?}", mesh.name, mesh.vertices, mesh.faces);
        mesh.vertices.as_flattened_mut().iter_mut().for_each(|value| *value *= 2.0);
    }
    let scene = arena.value(&Scene(meshes))?;
    // SAFETY: the arena keeps the scene alive, and the exporter only reads it.
    assert_eq!(unsafe { aiExportScene(scene, c"objnomtl".as_ptr(), arena.c_str(&paths[1])?, 0) }, 0);
    Ok(())
}
