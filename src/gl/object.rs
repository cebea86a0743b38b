//! The kinds of GL object.

use std::fmt;

use super::enums::*;

macro_rules! kinds {
    ($($kind:ident $word:literal $identifier:ident $(| $other:ident)*;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum ObjectKind {
            $($kind,)*
        }

        impl ObjectKind {
            /// What a label's identifier or a `glCopyImageSubData` target stands for.
            pub fn identified(identifier: u32) -> Self {
                match identifier {
                    $($identifier $(| $other)* => Self::$kind.namespace(),)*
                    _ => Self::Texture,
                }
            }

            /// For `glObjectLabel`.
            #[cfg(feature = "trace")]
            pub fn identifier(self) -> u32 {
                match self { $(Self::$kind => $identifier,)* }
            }
        }

        impl fmt::Display for ObjectKind {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str(match self { $(Self::$kind => $word,)* })
            }
        }
    };
}

kinds! {
    Buffer "buffer" BUFFER | BUFFER_OBJECT_EXT;
    Framebuffer "framebuffer" FRAMEBUFFER;
    Program "program" PROGRAM | PROGRAM_OBJECT_EXT;
    ProgramPipeline "program pipeline" PROGRAM_PIPELINE | PROGRAM_PIPELINE_OBJECT_EXT;
    Query "query" QUERY | QUERY_OBJECT_EXT;
    Renderbuffer "renderbuffer" RENDERBUFFER;
    Sampler "sampler" SAMPLER;
    Shader "shader" SHADER | SHADER_OBJECT_EXT;
    Texture "texture" TEXTURE;
    TransformFeedback "transform feedback" TRANSFORM_FEEDBACK;
    VertexArray "vertex array" VERTEX_ARRAY | VERTEX_ARRAY_OBJECT_EXT;
}

impl ObjectKind {
    /// Whether the contexts of a share group have these objects in common.
    pub fn is_shared(self) -> bool {
        matches!(
            self,
            Self::Buffer | Self::Program | Self::Renderbuffer | Self::Sampler | Self::Shader | Self::Texture
        )
    }

    /// Shaders and programs draw on the same names.
    pub fn namespace(self) -> Self {
        if self == Self::Shader { Self::Program } else { self }
    }
}
