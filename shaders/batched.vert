// Many sprites a draw, placed on the CPU.
attribute vec2 a_position;
attribute vec2 a_uv;
attribute vec4 a_tint;
uniform mat4 u_view;
varying vec2 v_uv;
varying lowp vec4 v_tint;

void main() {
    v_uv = a_uv;
    v_tint = a_tint;
    gl_Position = u_view * vec4(a_position, 0.0, 1.0);
}
