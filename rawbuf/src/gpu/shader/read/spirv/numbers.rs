//! Opcodes and other numbers of the SPIR-V specification.

pub(super) const OP_SOURCE: u32 = 3;
pub(super) const OP_NAME: u32 = 5;
pub(super) const OP_MEMBER_NAME: u32 = 6;
pub(super) const OP_ENTRY_POINT: u32 = 15;
pub(super) const OP_TYPE_BOOL: u32 = 20;
pub(super) const OP_TYPE_INT: u32 = 21;
pub(super) const OP_TYPE_FLOAT: u32 = 22;
pub(super) const OP_TYPE_VECTOR: u32 = 23;
pub(super) const OP_TYPE_MATRIX: u32 = 24;
pub(super) const OP_TYPE_ARRAY: u32 = 28;
pub(super) const OP_TYPE_RUNTIME_ARRAY: u32 = 29;
pub(super) const OP_TYPE_STRUCT: u32 = 30;
pub(super) const OP_TYPE_POINTER: u32 = 32;
pub(super) const OP_VARIABLE: u32 = 59;
pub(super) const OP_DECORATE: u32 = 71;
pub(super) const OP_MEMBER_DECORATE: u32 = 72;
pub(super) const OP_UNTYPED_VARIABLE: u32 = 4418;
pub(super) const SOURCE_HLSL: u32 = 5;
pub(super) const SOURCE_SLANG: u32 = 11;
pub(super) const BLOCK: u32 = 2;
pub(super) const BUFFER_BLOCK: u32 = 3;
pub(super) const ROW_MAJOR: u32 = 4;
pub(super) const ARRAY_STRIDE: u32 = 6;
pub(super) const MATRIX_STRIDE: u32 = 7;
pub(super) const BINDING: u32 = 33;
pub(super) const DESCRIPTOR_SET: u32 = 34;
pub(super) const OFFSET: u32 = 35;
pub(super) const UNIFORM: u32 = 2;
pub(super) const PUSH_CONSTANT: u32 = 9;
pub(super) const STORAGE_BUFFER: u32 = 12;
pub(super) const SHADER_RECORD_BUFFER: u32 = 5343;
pub(super) const PHYSICAL_STORAGE_BUFFER: u32 = 5349;
pub(super) const OP_EXECUTION_MODE: u32 = 16;
pub(super) const OP_EXECUTION_MODE_ID: u32 = 331;
pub(super) const OP_FUNCTION: u32 = 54;
pub(super) const OP_TYPE_ACCELERATION_STRUCTURE: u32 = 5341;

// The numbers of generators, from Khronos's registry.
pub(super) const DXC: u32 = 14;
pub(super) const TINT: u32 = 23;
pub(super) const RUST_GPU: u32 = 27;
pub(super) const NAGA: u32 = 28;
pub(super) const SLANG: u32 = 40;
