#version 450
#extension GL_EXT_scalar_block_layout : require
layout(constant_id = 0) const int LIGHTS = 2;

struct Light { vec3 color; float range; };

layout(std140, set = 1, binding = 2) uniform Scene {
    mat2 rotation;
    layout(row_major) mat4x3 world;
    bool lit;
    Light lights[LIGHTS];
} scene;

layout(scalar, binding = 0) buffer Points { vec3 points[]; } clouds[2];
layout(push_constant) uniform Push { layout(offset = 8) float gain; layout(offset = 0) int first; };

void main() {}
