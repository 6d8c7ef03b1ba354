#version 450

layout(set = 0, binding = 0) uniform View { mat3 turn; float shades[2]; } view;
layout(location = 0) in vec2 position;
layout(location = 0) out vec2 uv;

void main() {
    uv = (view.turn * vec3(position, 1)).xy;
    gl_Position = vec4(position, 0, 1);
}
