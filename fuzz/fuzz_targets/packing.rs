//! Fuzzes the conversion of meshes and textures.
#![cfg_attr(fuzzing, no_main)]

rawbuf_fuzz::target!(rawbuf_fuzz::packing::check);
