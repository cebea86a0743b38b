// Many sprites a draw, each an instance of one quad.
attribute vec2 a_corner;
attribute vec2 a_origin;
attribute vec4 a_edges;
attribute vec4 a_source;
attribute vec4 a_tint;
uniform mat4 u_view;
varying vec2 v_uv;
varying lowp vec4 v_tint;

void main() {
    v_uv = mix(a_source.xy, a_source.zw, a_corner);
    v_tint = a_tint;
    gl_Position = u_view * vec4(a_origin + a_corner.x * a_edges.xy + a_corner.y * a_edges.zw, 0.0, 1.0);
}
