//! The parts of the compatibility profile that have no row: display lists, stacks, tables and assembly programs.

use std::collections::BTreeSet;

use super::{Snapshot, UNUSED_NAMES};
use crate::gl::enums::*;
use crate::gl::{Api, Args, Command, Row};
use crate::record::ask::{ask, make};
use crate::record::call::args;
use crate::record::keep::{Keeper, archive_of};

const ASSEMBLY_TARGETS: [(u32, &str); 2] =
    [(VERTEX_PROGRAM_ARB, "ARB_vertex_program"), (FRAGMENT_PROGRAM_ARB, "ARB_fragment_program")];

impl Snapshot<'_> {
    pub(super) fn lists(&mut self) {
        let mut lost: BTreeSet<u32> = self.state.share.objects().lists.names().collect();
        if self.has_called("NewList") || self.has_called("GenLists") {
            let lists = archive_of(&self.group).lists.clone();
            // A list takes its vertices from client arrays, which can be set only while no buffer is bound.
            self.emit(Command::BindBuffer, &args![ARRAY_BUFFER, 0]);
            for (name, list) in lists {
                self.emit_kept(&list);
                if list.is_whole {
                    lost.remove(&name);
                } else {
                    lost.insert(name);
                }
            }
        }
        self.recorder.missing.lists.extend(lost);
    }

    /// It leaves the matrices as a new context has them, since lights and planes are saved in eye space.
    pub(super) fn fixed_function(&mut self, keeper: &Keeper) {
        if self.state.device.api != Api::Compatibility {
            return;
        }
        self.raster_position();
        self.tables();
        self.evaluators();
        self.attribute_stacks(keeper);
        self.matrix_stacks();
    }

    /// Asks for a list of values whose length is known.
    ///
    /// # Safety
    /// The query must write no more than `length` values, through a pointer that follows these arguments.
    unsafe fn list<T: Default + Clone>(
        &mut self,
        command: Command,
        arguments: &[u32],
        length: u32,
    ) -> Vec<T> {
        let mut values = vec![T::default(); length as usize];
        let words: Vec<u64> =
            arguments.iter().map(|&argument| argument.into()).chain([values.as_mut_ptr() as u64]).collect();
        // SAFETY: the caller vouches for the length.
        unsafe { self.driver.call(command, Args(&words)) };
        values
    }

    fn raster_position(&mut self) {
        if !["RasterPos", "WindowPos", "Bitmap", "CallLists"].iter().any(|part| self.has_called(part)) {
            return;
        }
        if self.driver.integer(CURRENT_RASTER_POSITION_VALID) == 0 {
            return self.emit(Command::RasterPos2f, &args![2_f32, 2_f32]);
        }
        let [red, green, blue, alpha] = ask(self.driver, Command::GetFloatv, &[CURRENT_RASTER_COLOR]);
        let [x, y, z] = ask(self.driver, Command::GetFloatv, &[CURRENT_RASTER_POSITION]);
        self.emit(Command::Color4f, &args![red, green, blue, alpha]);
        self.emit(Command::WindowPos3f, &args![x, y, z]);
    }

    fn tables(&mut self) {
        if self.has_called("glPolygonStipple") {
            // SAFETY: it has 32 rows of 32 bits, which are tightly packed.
            let pattern: Vec<u8> = unsafe { self.list(Command::GetPolygonStipple, &[], 128) };
            self.emit(Command::PolygonStipple, &args![&pattern]);
        }
        for map in (PIXEL_MAP_I_TO_I..=PIXEL_MAP_A_TO_A)
            .filter(|_| self.has_called("glPixelMap"))
            .collect::<Vec<_>>()
        {
            let size = self.driver.integer(map - PIXEL_MAP_I_TO_I + PIXEL_MAP_I_TO_I_SIZE);
            // SAFETY: the driver has just given the map's size.
            let values: Vec<f32> = unsafe { self.list(Command::GetPixelMapfv, &[map], size) };
            self.emit(Command::PixelMapfv, &args![map, size, &values]);
        }
    }

    fn evaluators(&mut self) {
        if !self.has_called("glMap1") && !self.has_called("glMap2") {
            return;
        }
        for (at, components) in (0..).zip(crate::record::extent::MAP_COMPONENTS.map(|count| count as u32)) {
            for target in [MAP1_COLOR_4 + at, MAP2_COLOR_4 + at] {
                let [u_order, v_order] = ask(self.driver, Command::GetMapiv, &[target, ORDER]);
                let [u1, u2, v1, v2] = ask(self.driver, Command::GetMapfv, &[target, DOMAIN]);
                // SAFETY: the driver has just given the map's orders.
                let points: Vec<f32> = unsafe {
                    self.list(Command::GetMapfv, &[target, COEFF], u_order * v_order.max(1) * components)
                };
                if target < MAP2_COLOR_4 {
                    self.emit(Command::Map1f, &args![target, u1, u2, components, u_order, &points]);
                } else {
                    let u_stride = v_order * components;
                    self.emit(
                        Command::Map2f,
                        &args![target, u1, u2, u_stride, u_order, v1, v2, components, v_order, &points],
                    );
                }
            }
        }
        let ([u1, u2], segments) = (
            ask(self.driver, Command::GetFloatv, &[MAP1_GRID_DOMAIN]),
            self.driver.integer(MAP1_GRID_SEGMENTS),
        );
        self.emit(Command::MapGrid1f, &args![segments, u1, u2]);
        let [u1, u2, v1, v2] = ask(self.driver, Command::GetFloatv, &[MAP2_GRID_DOMAIN]);
        let [u_segments, v_segments] = self.driver.integers(MAP2_GRID_SEGMENTS);
        self.emit(Command::MapGrid2f, &args![u_segments, u1, u2, v_segments, v1, v2]);
    }

    fn attribute_stacks(&mut self, keeper: &Keeper) {
        let kinds = [
            (ATTRIB_STACK_DEPTH, Command::PushAttrib),
            (CLIENT_ATTRIB_STACK_DEPTH, Command::PushClientAttrib),
        ];
        for (at, (depth, push)) in kinds.into_iter().enumerate() {
            let (depth, levels) = (self.driver.integer(depth) as usize, &keeper.stacks[at].levels);
            for level in 0..depth {
                let pushed = levels.get(level).filter(|_| levels.len() == depth);
                // The vertex arrays have not been made yet.
                let names_no_array = |state: &&crate::state::Saved| {
                    state.values().all(|(slot, value)| slot.row != Row::VERTEX_ARRAY || value == [0])
                };
                match pushed.and_then(|pushed| pushed.state.as_ref()).filter(names_no_array) {
                    Some(state) => {
                        let state = self.without_defaults(state.clone());
                        self.pushed_slots.extend(state.values().map(|(slot, _)| slot));
                        self.emit_saved(&state);
                    }
                    None => self.recorder.missing.levels_above_lost[at] = Some(depth - level - 1),
                }
                self.emit(push, &args![pushed.map_or(0, |pushed| pushed.mask)]);
            }
        }
    }

    /// GL shows only the top of a stack, so each is taken down and built again.
    fn matrix_stacks(&mut self) {
        let mode_before = self.driver.integer(MATRIX_MODE);
        let of_textures =
            (0..self.state.device.indices(Row::TEXTURE_MATRIX).into()).map(|unit| (TEXTURE, unit));
        for (mode, unit) in [(MODELVIEW, 0), (PROJECTION, 0)].into_iter().chain(of_textures) {
            make(self.driver, Command::ActiveTexture, &[TEXTURE0 + unit]);
            let depth = self.driver.integer(MODELVIEW_STACK_DEPTH + mode - MODELVIEW);
            if depth <= 1 {
                continue;
            }
            self.emit(Command::ActiveTexture, &args![TEXTURE0 + unit]);
            self.apply(Command::MatrixMode, &[mode]);
            let mut matrices = Vec::<[u32; 16]>::new();
            for level in (0..depth).rev() {
                matrices.push(ask(self.driver, Command::GetFloatv, &[MODELVIEW_MATRIX + mode - MODELVIEW]));
                if level > 0 {
                    make(self.driver, Command::PopMatrix, &[]);
                }
            }
            for pair in matrices.windows(2).rev() {
                let (above, below) = (&pair[0], &pair[1]);
                self.emit(Command::LoadMatrixf, &args![&below[..]]);
                self.apply(Command::PushMatrix, &[]);
                if above != below {
                    // SAFETY: a matrix has 16 values.
                    unsafe { self.driver.call(Command::LoadMatrixf, Args(&[above.as_ptr() as u64])) };
                }
            }
            self.emit(Command::LoadIdentity, &[]);
        }
        make(self.driver, Command::MatrixMode, &[mode_before]);
        self.apply(Command::ActiveTexture, &[TEXTURE0]);
    }

    /// The programs are shared, while their bindings and environments are each context's.
    pub(super) fn assembly_programs(&mut self, with_shared_objects: bool) {
        if !self.has_called("ProgramString") {
            return;
        }
        let offered = ASSEMBLY_TARGETS.into_iter().filter(|(_, extension)| self.state.device.has(extension));
        let targets: Vec<u32> = offered.map(|(target, _)| target).collect();
        let bound: Vec<u32> = targets
            .iter()
            .map(|&target| self.ask(Command::GetProgramivARB, &[target, PROGRAM_BINDING_ARB]))
            .collect();
        if with_shared_objects {
            for name in self
                .search(Command::IsProgramARB, bound.iter().copied().collect(), UNUSED_NAMES)
                .into_iter()
                .chain([0])
            {
                // Only binding it tells what its target is.
                for &target in &targets {
                    make(self.driver, Command::BindProgramARB, &[target, name]);
                    if !self.has_failed() {
                        self.assembly_program(target, name);
                    }
                }
            }
        }
        for (target, name) in targets.into_iter().zip(bound) {
            self.apply(Command::BindProgramARB, &[target, name]);
            let getter = Command::GetProgramEnvParameterfvARB;
            self.assembly_parameters(
                target,
                MAX_PROGRAM_ENV_PARAMETERS_ARB,
                getter,
                Command::ProgramEnvParameter4fARB,
            );
        }
    }

    fn assembly_program(&mut self, target: u32, name: u32) {
        let length = self.ask(Command::GetProgramivARB, &[target, PROGRAM_LENGTH_ARB]);
        if length == 0 {
            return;
        }
        // SAFETY: the driver has just given the text's length.
        let text: Vec<u8> =
            unsafe { self.list(Command::GetProgramStringARB, &[target, PROGRAM_STRING_ARB], length) };
        self.emit(Command::BindProgramARB, &args![target, name]);
        self.emit(Command::ProgramStringARB, &args![target, PROGRAM_FORMAT_ASCII_ARB, length, &text]);
        if text.windows(5).any(|word| word == b"local") {
            let getter = Command::GetProgramLocalParameterfvARB;
            self.assembly_parameters(
                target,
                MAX_PROGRAM_LOCAL_PARAMETERS_ARB,
                getter,
                Command::ProgramLocalParameter4fARB,
            );
        }
    }

    fn assembly_parameters(&mut self, target: u32, limit: u32, getter: Command, setter: Command) {
        for index in 0..self.ask(Command::GetProgramivARB, &[target, limit]) {
            let value @ [x, y, z, w] = ask(self.driver, getter, &[target, index]);
            if value != [0; 4] {
                self.emit(setter, &args![target, index, x, y, z, w]);
            }
        }
    }
}
