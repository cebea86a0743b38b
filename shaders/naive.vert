// One sprite a draw, placed by a whole matrix.
attribute vec2 a_corner;
uniform mat4 u_transform;
uniform vec4 u_source;
varying vec2 v_uv;

void main() {
    v_uv = mix(u_source.xy, u_source.zw, a_corner);
    gl_Position = u_transform * vec4(a_corner, 0.0, 1.0);
}
