//! One request of a load.

use super::{
    schedule::{Nanos, Turn},
    workload::{Variant, Workload},
};

#[derive(Clone, Copy, Debug, Default)]
pub struct Call {
    /// Zero in a free slot.
    pub id: u64,
    pub turn: Turn,
    /// `None` if it never got its turn.
    pub sent: Option<Nanos>,
    pub kind: u16,
    pub variant: u16,
    pub has_progress: bool,
    /// Its whole exchange goes to the judge.
    pub is_sampled: bool,
}

impl Call {
    #[inline]
    pub fn variant<'a>(&self, workload: &'a Workload) -> &'a Variant {
        &workload.kinds[usize::from(self.kind)].variants[usize::from(self.variant)]
    }
}
