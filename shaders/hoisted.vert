// One sprite a draw. The shared matrix goes up once, and a sprite sends its corner and its size.
attribute vec2 a_corner;
uniform mat4 u_view;
uniform vec4 u_place;
uniform vec2 u_turn;
uniform vec4 u_source;
varying vec2 v_uv;

void main() {
    vec2 local = a_corner * u_place.zw;
    vec2 turned = local.x * u_turn + local.y * vec2(-u_turn.y, u_turn.x);
    v_uv = mix(u_source.xy, u_source.zw, a_corner);
    gl_Position = u_view * vec4(u_place.xy + turned, 0.0, 1.0);
}
