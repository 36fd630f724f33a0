//! Those who act. Each domain mostly does the usual thing, so that its mistakes land near a pass.

mod access;
mod delegation;
mod desk;
mod gate;
mod mail;
mod operator;
mod rare;
mod requests;
mod requests_policy;
mod room;
mod work;

pub(super) use operator::policy;
pub(super) use rare::play_rare_scenes;

use super::world::World;

pub(super) trait Domain {
    /// Makes one move, which is as a rule one request.
    fn step(&mut self, world: &mut World);

    /// Whether it leaves this step to another domain, having little to do under the policy.
    fn is_idle(&self, _world: &mut World) -> bool {
        false
    }
}

/// Each with its share of the steps.
pub(super) fn domains(world: &mut World) -> Vec<(usize, Box<dyn Domain>)> {
    vec![
        (24, Box::new(gate::Gate::default())),
        (2, Box::new(work::Work::default())),
        (6, Box::new(delegation::Delegation::default())),
        (15, Box::new(requests::Requests::default())),
        (6, Box::new(mail::Mail::new(world))),
        (3, Box::new(desk::Desk::default())),
        (1, Box::new(access::Access::default())),
        (2, Box::new(room::Room)),
        (2, Box::new(operator::Operator)),
    ]
}
