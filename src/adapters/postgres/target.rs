//! From a PostgreSQL URL to the servers to try, and the password for each. No error repeats the URL.

use std::{env, os::unix::fs::MetadataExt, path::PathBuf};

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use tokio_postgres::{
    Config,
    config::{Host, SslMode, TargetSessionAttrs},
};

use crate::{
    Error, Result,
    system::{http::is_loopback, user::system_user},
};

#[derive(Clone)]
pub(crate) struct Target {
    /// As given, less any password, and with the path of `sslrootcert` made absolute.
    pub url: String,
    /// One for each host, in the order in which they are tried.
    pub servers: Vec<Config>,
    pub(super) root_cert: Option<PathBuf>,
    /// The URL held a password, which only this process will know.
    pub had_password: bool,
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

impl Target {
    pub(crate) fn parse(url: &str) -> Result<Self> {
        let form = "a PostgreSQL URL looks like postgres://USER@HOST:PORT/DATABASE, with any `/`, `?` or `@` \
                    within a part percent-encoded";
        let (scheme, rest) = url.trim().split_once("://").ok_or(Error::invalid(form))?;
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, database) = place.split_once('/').unwrap_or((place, ""));
        let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, mut password) =
            login.split_once(':').map_or((login, None), |(user, it)| (user, Some(decoded(it))));
        if !["postgres", "postgresql"].contains(&scheme) || database.contains('@') {
            return Err(Error::invalid(form));
        }
        let (mut kept, mut passed, mut mode, mut root_cert) = (Vec::new(), Vec::new(), None, None);
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').ok_or(Error::invalid(form))?;
            match (decoded(name).as_str(), value) {
                ("password", value) => password = Some(decoded(value)),
                ("sslrootcert", value) if value != "system" => {
                    let path = std::path::absolute(decoded(value)).map_err(Error::invalid)?;
                    let shown =
                        utf8_percent_encode(&path.to_string_lossy(), NON_ALPHANUMERIC).to_string();
                    kept.push(format!(
                        "sslrootcert={}",
                        shown.replace("%2F", "/").replace("%2E", ".")
                    ));
                    root_cert = Some(path);
                }
                (name, value) => {
                    kept.push(pair.to_owned());
                    match name {
                        "sslmode" => mode = Some(decoded(value)),
                        "sslrootcert" => mode = mode.or(Some("verify-full".into())),
                        // The driver takes all before a URL's first `@` for the login.
                        _ => passed.push(pair.replace('@', "%40")),
                    }
                }
            }
        }
        let url_of = |hosts: &str, pairs: &[String]| {
            let (at, mark) =
                (if user.is_empty() { "" } else { "@" }, if pairs.is_empty() { "" } else { "?" });
            format!("{scheme}://{user}{at}{hosts}/{database}{mark}{}", pairs.join("&"))
        };
        let root_cert =
            root_cert.or(variable("PGSSLROOTCERT").filter(|it| it != "system").map(Into::into));
        let mode =
            mode.or(variable("PGSSLMODE")).or(root_cert.as_ref().map(|_| "verify-full".into()));
        let server = |host| server(&url_of(host, &passed), mode.as_deref(), password.as_deref());
        let servers = hosts.split(',').map(server).collect::<Result<_>>()?;
        let usual =
            env::home_dir().map(|home| home.join(".postgresql/root.crt")).filter(|it| it.exists());
        Ok(Self {
            url: url_of(hosts, &kept),
            servers,
            root_cert: root_cert.or(usual),
            had_password: password.is_some(),
        })
    }

    /// Whether some server is on another machine, and may be called with no TLS.
    pub(super) fn is_exposed(&self) -> bool {
        self.servers.iter().any(|it| it.get_ssl_mode() != SslMode::Require && !is_local(it))
    }
}

fn is_local(server: &Config) -> bool {
    server.get_hostaddrs().iter().all(|it| it.is_loopback())
        && server
            .get_hosts()
            .iter()
            .all(|host| if let Host::Tcp(name) = host { is_loopback(name) } else { true })
}

/// Such as `db.example.org:5432`.
pub(super) fn name_of(server: &Config) -> String {
    format!("{}:{}", host_of(server), port_of(server))
}

fn host_of(server: &Config) -> String {
    match server.get_hosts().first() {
        Some(Host::Tcp(name)) => name.clone(),
        Some(Host::Unix(path)) => path.display().to_string(),
        None => String::new(),
    }
}

fn port_of(server: &Config) -> u16 {
    server.get_ports().first().copied().unwrap_or(5432)
}

fn server(url: &str, mode: Option<&str>, password: Option<&str>) -> Result<Config> {
    let mut server: Config = url.parse().map_err(|cause: tokio_postgres::Error| {
        let detail =
            std::error::Error::source(&cause).map_or(cause.to_string(), ToString::to_string);
        Error::invalid(format!("the PostgreSQL URL has an {detail}"))
    })?;
    if server.get_hosts().is_empty() {
        return Err(Error::invalid(
            "the PostgreSQL URL names no host; for a socket, add ?host=DIRECTORY",
        ));
    }
    // Wherever there is TLS, the certificate and the name are verified.
    server.ssl_mode(match mode {
        None if is_local(&server) => SslMode::Disable,
        Some("disable") => SslMode::Disable,
        Some("allow" | "prefer") => SslMode::Prefer,
        None | Some("require" | "verify-ca" | "verify-full") => SslMode::Require,
        Some(_) => {
            return Err(Error::invalid(
                "`sslmode` is one of disable, prefer, require, verify-ca and verify-full",
            ));
        }
    });
    let user = server.get_user().map(Into::into).or(variable("PGUSER")).unwrap_or_else(system_user);
    server
        .user(user)
        .application_name("weftlog")
        .target_session_attrs(TargetSessionAttrs::ReadWrite);
    password.map(|password| server.password(password));
    Ok(server)
}

/// It is looked up for each connection, so that a new password needs no restart.
pub(super) fn with_password(server: &Config) -> Config {
    let mut server = server.clone();
    if server.get_password().is_none()
        && let Some(password) = variable("PGPASSWORD").or_else(|| from_password_file(&server))
    {
        server.password(password);
    }
    server
}

fn from_password_file(server: &Config) -> Option<String> {
    let path = variable("PGPASSFILE")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".pgpass")))?;
    if path.metadata().ok()?.mode() & 0o077 != 0 {
        tracing::warn!(
            "{} is ignored, since others can read it; run `chmod 600` on it",
            path.display()
        );
        return None;
    }
    let (user, host) = (server.get_user().unwrap_or_default(), host_of(server));
    let host = if host.starts_with('/') { "localhost" } else { &host };
    let wanted = [host, &port_of(server).to_string(), server.get_dbname().unwrap_or(user), user];
    password_in(&std::fs::read_to_string(path).ok()?, wanted)
}

/// A line is `host:port:database:user:password`, with `*` for any, and `\` before a `:` or a `\`.
fn password_in(file: &str, wanted: [&str; 4]) -> Option<String> {
    file.trim_start_matches('\u{feff}').lines().filter(|line| !line.starts_with('#')).find_map(
        |line| {
            let (mut fields, mut chars) = (vec![String::new()], line.chars());
            while let Some(next) = chars.next() {
                match next {
                    ':' => fields.push(String::new()),
                    '\\' => fields.last_mut()?.extend(chars.next()),
                    _ => fields.last_mut()?.push(next),
                }
            }
            let fits =
                fields.iter().zip(wanted).all(|(field, wanted)| field == "*" || field == wanted);
            fields.get(4).filter(|_| fits).cloned()
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_password_stays_in_a_url_or_an_error() {
        for url in [
            "postgres://app:s3%40cret@a:1,b:2/db?sslmode=require",
            "postgres://app@a:1,b:2/db?password=s3%40cret&sslmode=require",
            "postgres://app@a:1,b:2/db?pass%77ord=s3%40cret&sslmode=require",
        ] {
            let target = Target::parse(url).unwrap();
            assert_eq!(target.url, "postgres://app@a:1,b:2/db?sslmode=require");
            assert_eq!(Vec::from_iter(target.servers.iter().map(name_of)), ["a:1", "b:2"]);
            assert_eq!(target.servers[1].get_password(), Some(&b"s3@cret"[..]));
        }
        for url in
            ["postgres://app:s3/cret@a/db", "postgres://app:s3?cret@a/db", "host=a password=s3cret"]
        {
            let error = Target::parse(url).err().unwrap().to_string();
            assert!(!error.contains("s3") && !error.contains("cret"), "{error}");
        }
    }

    #[test]
    fn an_at_sign_in_a_parameter_names_no_other_host() {
        let server = &Target::parse("postgres://db:1/x?user=app@corp").unwrap().servers[0];
        assert_eq!((name_of(server).as_str(), server.get_user()), ("db:1", Some("app@corp")));
    }

    #[test]
    fn another_machine_is_called_over_tls_unless_the_url_says_otherwise() {
        let mode = |url, mode| server(url, mode, None).unwrap().get_ssl_mode();
        assert_eq!(mode("postgres://db.example.org/x", None), SslMode::Require);
        assert_eq!(mode("postgres://db.example.org/x", Some("disable")), SslMode::Disable);
        assert_eq!(mode("postgres://127.0.0.1/x", None), SslMode::Disable);
        assert_eq!(mode("postgres://localhost/x", Some("verify-full")), SslMode::Require);
    }

    #[test]
    fn the_first_line_of_a_password_file_that_fits_is_taken() {
        let file =
            "# a:1:db:app:no\r\nb:*:*:app:other\r\na:*:db:app:p\\:w\\\\d\r\n*:*:*:*:last\r\n";
        assert_eq!(password_in(file, ["a", "1", "db", "app"]).unwrap(), r"p:w\d");
        assert_eq!(password_in(file, ["a", "1", "db", "eve"]).unwrap(), "last");
        assert_eq!(password_in("a:1:db:app", ["a", "1", "db", "app"]), None);
    }
}
