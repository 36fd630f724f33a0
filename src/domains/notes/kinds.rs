//! Notes' kinds of event. A new kind is a line in one of these lists, and an implementation of
//! its trait.

use crate::domains::common::extension_kinds;

extension_kinds!(NotesExtensionFact: Fact {});
extension_kinds!(NotesExtensionOutcome: Outcome {});
