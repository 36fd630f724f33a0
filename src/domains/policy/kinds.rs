//! The policy's kinds of event. A new kind is a line in one of these lists, and an implementation of
//! its trait.

use crate::domains::common::extension_kinds;

extension_kinds!(PolicyExtensionFact: Fact {});
extension_kinds!(PolicyExtensionOutcome: Outcome {});
