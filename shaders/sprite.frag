// A texel of a 2048-pixel page cannot be told from its neighbour at medium precision.
#ifdef GL_FRAGMENT_PRECISION_HIGH
precision highp float;
#elif defined(GL_ES)
precision mediump float;
#endif

uniform sampler2D u_texture;
varying vec2 v_uv;

#ifdef TINT_PER_VERTEX
varying lowp vec4 v_tint;
#define TINT v_tint
#else
uniform lowp vec4 u_tint;
#define TINT u_tint
#endif

void main() {
    gl_FragColor = texture2D(u_texture, v_uv) * TINT;
}
