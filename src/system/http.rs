//! The one way in which weftlog makes HTTP requests.

use std::{
    fmt, io,
    net::{IpAddr, TcpStream},
    sync::Arc,
    time::Duration,
};

use ureq::{
    Agent, Error, Proxy,
    config::Config,
    http::Uri,
    tls::{RootCerts, TlsConfig},
    unversioned::{
        resolver::DefaultResolver,
        transport::{
            Buffers, ConnectionDetails, Connector, DefaultConnector, NextTimeout, Transport,
        },
    },
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const CANCEL_POLL: Duration = Duration::from_millis(50);

/// A client that returns every status as a response. `limit` bounds a whole request.
///
/// A bearer token is meant for one host, so it follows no redirect, and takes no proxy to loopback.
pub(crate) fn client_for(url: &str, limit: Option<Duration>) -> Agent {
    config_for(url, limit, RootCerts::WebPki).new_agent()
}

/// The same, with no limit, and trusting `roots`.
pub(crate) fn client_trusting(url: &str, roots: RootCerts) -> Agent {
    config_for(url, None, roots).new_agent()
}

/// The same again. Once `is_cancelled`, it hangs up, so that the server gives up too.
pub(crate) fn cancellable_client_for(
    url: &str,
    roots: RootCerts,
    is_cancelled: impl Fn() -> bool + Send + Sync + 'static,
) -> Agent {
    let connector = DefaultConnector::new().chain(Cancellation(Arc::new(is_cancelled)));
    Agent::with_parts(config_for(url, None, roots), connector, DefaultResolver::default())
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but is a far smaller build")]
pub(crate) fn crypto_provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// TLS over a connection, with the same trust as HTTP has.
pub(crate) fn tls_stream(
    host: &str,
    tcp: TcpStream,
) -> io::Result<impl io::Read + io::Write + Send + use<>> {
    let roots = rustls::RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.into() };
    let config = rustls::ClientConfig::builder_with_provider(crypto_provider())
        .with_safe_default_protocol_versions();
    let config =
        config.map_err(io::Error::other)?.with_root_certificates(roots).with_no_client_auth();
    let name = host.to_owned().try_into().map_err(io::Error::other)?;
    Ok(rustls::StreamOwned::new(
        rustls::ClientConnection::new(config.into(), name).map_err(io::Error::other)?,
        tcp,
    ))
}

pub(crate) fn is_loopback(host: &str) -> bool {
    host == "localhost"
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|it| it.is_loopback())
}

fn config_for(url: &str, limit: Option<Duration>, roots: RootCerts) -> Config {
    let host = url.parse::<Uri>().ok().and_then(|uri| uri.host().map(String::from));
    let is_loopback = host.is_some_and(|host| is_loopback(&host));
    Agent::config_builder()
        .tls_config(
            TlsConfig::builder()
                .root_certs(roots)
                .unversioned_rustls_crypto_provider(crypto_provider())
                .build(),
        )
        .http_status_as_error(false)
        .max_redirects(0)
        .proxy(Proxy::try_from_env().filter(|_| !is_loopback))
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_global(limit)
        .user_agent(concat!("weftlog/", env!("CARGO_PKG_VERSION")))
        .build()
}

#[derive(Clone)]
struct Cancellation(Arc<dyn Fn() -> bool + Send + Sync>);

impl fmt::Debug for Cancellation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Cancellation")
    }
}

impl<T: Transport> Connector<T> for Cancellation {
    type Out = Cancellable<T>;

    fn connect(&self, _: &ConnectionDetails, inner: Option<T>) -> Result<Option<Self::Out>, Error> {
        Ok(inner.map(|inner| Cancellable { inner, cancellation: self.clone() }))
    }
}

#[derive(Debug)]
struct Cancellable<T> {
    inner: T,
    cancellation: Cancellation,
}

impl<T: Transport> Transport for Cancellable<T> {
    fn buffers(&mut self) -> &mut dyn Buffers {
        self.inner.buffers()
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        self.inner.transmit_output(amount, timeout)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        if !timeout.after.is_not_happening() {
            return self.inner.await_input(timeout);
        }
        while !(self.cancellation.0)() {
            match self.inner.await_input(NextTimeout { after: CANCEL_POLL.into(), ..timeout }) {
                Err(Error::Timeout(_)) => {}
                awaited => return awaited,
            }
        }
        Err(io::Error::other("the call was cancelled").into())
    }

    fn is_open(&mut self) -> bool {
        self.inner.is_open()
    }

    fn is_tls(&self) -> bool {
        self.inner.is_tls()
    }
}
