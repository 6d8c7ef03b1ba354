#version 450

layout(set = 0, binding = 0) uniform View { mat3 turn; float shades[2]; } view;
layout(set = 0, binding = 3) uniform sampler2D image;
layout(push_constant) uniform Push { layout(offset = 16) float gain; } push;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

void main() {
    color = texture(image, uv) * view.shades[int(uv.x > 0.5)] * push.gain;
}
