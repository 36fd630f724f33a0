//! What `doctor` says of the database: the role's rights, and whether a commit outlives the server.

use std::time::Duration;

use super::{GRANTS, Target, connection::Link, log::field};
use crate::{Result, domains::requests::Finding};

const QUESTIONS: &str = "
    SELECT current_user::text,
        (SELECT bool_and(has_table_privilege(oid, 'SELECT')) FROM pg_class WHERE relnamespace = schema.oid AND relkind = 'r')
            AND (SELECT bool_and(has_function_privilege(oid, 'EXECUTE')) FROM pg_proc WHERE pronamespace = schema.oid),
        pg_has_role(schema.nspowner, 'MEMBER'),
        has_table_privilege('weftlog.events', 'INSERT, UPDATE, DELETE, TRUNCATE')
            OR has_table_privilege('weftlog.texts', 'INSERT, UPDATE, DELETE, TRUNCATE'),
        current_setting('synchronous_standby_names') <> '',
        current_setting('fsync') = 'on'
    FROM pg_namespace schema WHERE nspname = 'weftlog'";

pub(crate) fn inspect(target: Target, limit: Duration) -> Result<Vec<Finding>> {
    let is_exposed = target.is_exposed();
    let rows = Link::new(target, limit).call(limit, &[(QUESTIONS, &[])])?.remove(0);
    let Some(row) = rows.first() else { return Ok(Vec::new()) };
    let (role, holds) = (field::<String>(row, 0)?, |column| field::<bool>(row, column));
    let grants = GRANTS.replace("ROLE", &role);
    let findings = [
        (!holds(1)?).then(|| Finding::Problem(format!("the role `{role}` lacks rights on the shared log; its owner has to run: {grants}"))),
        holds(2)?.then(|| Finding::Note(format!(
            "the role `{role}` owns the shared log or is a superuser, so it could update or delete events; run weftlog as a role with no more than: {GRANTS}"
        ))),
        (!holds(2)? && holds(3)?).then(|| Finding::Problem(format!(
            "the role `{role}` can insert, update or delete in `weftlog.events` or `weftlog.texts`; revoke that, since it needs only SELECT"
        ))),
        (!holds(4)?).then(|| Finding::Note(
            "PostgreSQL has no synchronous standby (`synchronous_standby_names` is empty), so a failover can lose acknowledged events".into()
        )),
        (!holds(5)?).then(|| Finding::Problem("PostgreSQL's `fsync` is off, so a power cut can lose acknowledged events".into())),
        is_exposed.then(|| Finding::Note("the shared log is on another machine, and `sslmode` does not require TLS".into())),
    ];
    Ok(findings.into_iter().flatten().collect())
}
