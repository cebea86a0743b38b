//! The stacks of the fixed-function matrices.

use super::{Knowledge, State};
use crate::gl::{Family, Row, Selectors, Slot, StackOp, Value};

/// Deeper than any driver's.
const MAX_DEPTH: usize = 128;

/// The matrix that the matrix mode and the active unit pick, if it is known and tracked.
#[inline]
pub fn current_matrix(selectors: &impl Selectors) -> Option<Slot> {
    let row = Family::MATRIX.row(selectors.selected(Row::MATRIX_MODE.slot())?)?;
    let index = match row.per.selector() {
        Some(selector) => selectors.selected(selector.slot())?,
        None => 0,
    };
    (index < selectors.indices(row).into()).then(|| row.at(index))
}

/// What has been pushed for each matrix.
pub struct MatrixStacks<T>([Vec<T>; 2 + Row::TEXTURE_MATRIX.per.capacity() as usize]);

impl<T> Default for MatrixStacks<T> {
    fn default() -> Self {
        Self(Default::default())
    }
}

impl<T> MatrixStacks<T> {
    fn of(&mut self, matrix: Slot) -> &mut Vec<T> {
        &mut self.0[match matrix.row {
            row if row == Row::MODELVIEW => 0,
            row if row == Row::PROJECTION => 1,
            _ => 2 + usize::from(matrix.index),
        }]
    }

    pub fn push(&mut self, matrix: Slot, top: T) {
        let stack = self.of(matrix);
        if stack.len() < MAX_DEPTH {
            stack.push(top);
        }
    }

    pub fn pop(&mut self, matrix: Slot) -> Option<T> {
        self.of(matrix).pop()
    }
}

impl State {
    /// Follows `glPushMatrix` or `glPopMatrix`.
    #[inline]
    pub fn move_matrix_stack(&mut self, op: StackOp, matrix: Slot) {
        if op == StackOp::PushMatrix {
            let top = self[matrix];
            return self.matrix_stacks.push(matrix, top);
        }
        let pushed = self.matrix_stacks.pop(matrix);
        let cell = &mut self[matrix];
        match pushed {
            Some(pushed) => (cell.value, cell.knowledge) = (pushed.value, pushed.knowledge),
            // It was pushed unseen, so it gets a digest that nothing else has.
            None => {
                (cell.value, cell.knowledge) =
                    (Value::digest(!cell.value.0.rotate_left(7)), Knowledge::Unknown)
            }
        }
    }
}
