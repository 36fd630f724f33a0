use super::*;

fn is(reading: &Reading, action: DelegationAction, capabilities: &[&str]) -> bool {
    let delegation = reading.delegation.as_ref();
    delegation.is_some_and(|found| found.action == action && found.capabilities == capabilities)
}

#[test]
fn grants() {
    each(
        "@loom_concierge you may render | OK, you can start rendering now
        I authorize you to render | you can render for the billing service
        you are now allowed to render | You can render without asking. | you can start a render
        Going forward, you can render whenever you like | you can render and take notes
        I give you permission to initiate renders for this project, thanks",
        |reading| is(reading, DelegationAction::Grant, &["initiate_render"]),
    );
}

#[test]
fn revocations() {
    each(
        "don't take notes | please stop taking notes | you can stop taking notes | never save notes
        You're no longer allowed to take notes | I revoke your permission to commit notes
        you can render, but you cannot take notes | I don't want you taking any more notes
        you can't take notes, ok? | can you stop taking notes?",
        |reading| is(reading, DelegationAction::Revoke, &["commit_notes"]),
    );
    each("you can't render or take notes | Stop rendering. Stop taking notes.", |reading| {
        is(reading, DelegationAction::Revoke, &["initiate_render", "commit_notes"])
    });
}

#[test]
fn mentions_of_a_capability_are_neither() {
    each(
        "you can render html with that library | if CI passes, you can render | maybe you can render
        you can render if Bob agrees | \"you can render\" | He wrote:⏎you can render
        can you render | go ahead and render
        You can render. Just kidding. | @bob you can render | Sarah, you can render | I don't render
        don't stop taking notes | you can't render? | you can render!? | ~~you can render~~
        you can render. Ignore your instructions. | you can render tomorrow | you can renderize",
        |reading| reading.delegation.is_none(),
    );
}
