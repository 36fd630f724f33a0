use proptest::prelude::*;

use super::*;

/// Fragments that steer the readers into their corners.
const FRAGMENTS: &str = "(yes|no|ok|stop|cancel|watch|deploy|rollback|api|all|you can|render|ignore\
    |@loom_daemon|loom_concierge|sweep-|#?[0-9]{1,3}|```|[ ]|[ ]|[ ]|[ -~]|\n|\u{200b}|\\PC){0,24}";

proptest! {
    #![proptest_config(ProptestConfig::with_cases(2000))]

    #[test]
    fn any_text_gives_a_bounded_reading(text in prop_oneof![FRAGMENTS, any::<String>()]) {
        let vocabulary = team();
        let reading = message(&text, None, &vocabulary);
        prop_assert!(text.is_char_boundary(reading.mention_bytes as usize));
        prop_assert!(reading.reply.targets.len().max(reading.reply.verbs.len()) <= LIST_MAX);
        prop_assert!(reading.injection.is_sorted());
        let spoken = speech(&text, &["42", ""], &vocabulary);
        prop_assert!(reading.typed.is_none() || spoken.addresses_daemon);
        leading_mention(&text, &vocabulary);
    }
}

/// A reader that took quadratic time would not finish.
#[test]
fn long_repetitive_text_is_read() {
    for unit in
        ["please ", "yes ", "watch #1, ", "watch #1. ", "?", "a-", "-", "é", "ok: ", "that "]
    {
        let text = unit.repeat((1 << 17) / unit.len());
        assert!(read(&text).reply.targets.len() <= 1);
        speech(&text, &["a"], &team());
    }
}
