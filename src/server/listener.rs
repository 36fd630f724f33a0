//! Accepting connections, up to a limit, until a signal says to stop.

use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use axum::{Router, extract::Request, middleware};
use futures_util::future::select_all;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::GracefulShutdown,
    service::TowerToHyperService,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    sync::watch,
    time::{sleep, timeout},
};

use super::{
    connections::{Connections, end_call_after},
    stall::{Impatient, with_deadline},
    tls::Tls,
};
use crate::{Error, Result, error::Doing, service::signals};

const HEADER_BYTES_MAX: usize = 64 << 10;
/// How long requests in flight get to finish after the port closes.
const GRACE: Duration = Duration::from_secs(5);
/// Out of file descriptors, accepting again at once would only spin.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

trait Wire: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Wire for T {}

pub(crate) struct Listener {
    socket: std::net::TcpListener,
    pub address: SocketAddr,
    /// How long a client may stall, or keep an idle connection.
    pub patience: Duration,
    pub connections_max: usize,
    /// With the plain port on loopback by which commands beside the ledger then call it.
    tls: Option<(Arc<Tls>, Box<Listener>)>,
    stop: watch::Sender<bool>,
}

impl Listener {
    pub(crate) fn bind(address: &str) -> Result<Self> {
        let bind = || {
            let socket = std::net::TcpListener::bind(address)?;
            socket.set_nonblocking(true)?;
            Ok((socket.local_addr()?, socket))
        };
        let (address, socket) = bind().map_err(|cause: std::io::Error| {
            Error::invalid(format!("cannot listen on {address}: {cause}; see --listen"))
        })?;
        let (patience, stop) = (Duration::from_secs(30), watch::Sender::new(false));
        Ok(Self { socket, address, patience, connections_max: 256, tls: None, stop })
    }

    pub(crate) fn secure(&mut self, tls: Tls) -> Result<()> {
        self.tls = Some((tls.into(), Self::bind("127.0.0.1:0")?.into()));
        Ok(())
    }

    pub(super) fn tls(&self) -> Option<Arc<Tls>> {
        self.tls.as_ref().map(|(tls, _)| Arc::clone(tls))
    }

    /// Where this machine reaches it with no certificate to check.
    pub(super) fn plain_url(&self) -> String {
        self.tls.as_ref().map_or(self, |(_, plain)| plain).url()
    }

    /// Where this machine reaches it.
    pub(crate) fn url(&self) -> String {
        let mut address = self.address;
        match address {
            _ if !address.ip().is_unspecified() => {}
            SocketAddr::V4(_) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
            SocketAddr::V6(_) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        }
        format!("{}://{address}", if self.tls.is_some() { "https" } else { "http" })
    }

    /// Becomes true when the port closes.
    pub(crate) fn stopping(&self) -> watch::Receiver<bool> {
        self.stop.subscribe()
    }

    /// Blocks until a signal, then until programs have ended and requests in flight are answered.
    pub(crate) fn serve(
        self,
        router: Router,
        on_ready: impl FnOnce(),
        on_close: impl FnOnce(),
    ) -> Result<()> {
        // Agents' calls are at most half the connections, so they cannot take every thread.
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime =
            runtime.enable_all().max_blocking_threads(self.connections_max.max(512)).build();
        let runtime = runtime.doing("start the server")?;
        let served = runtime.block_on(self.accept(router, on_ready, on_close));
        runtime.shutdown_timeout(Duration::from_secs(1));
        served.doing("serve")
    }

    async fn accept(
        self,
        router: Router,
        on_ready: impl FnOnce(),
        on_close: impl FnOnce(),
    ) -> std::io::Result<()> {
        let Self { socket, patience, connections_max, tls, stop, .. } = self;
        let (tls, plain) = tls.unzip();
        let mut sockets = vec![(TcpListener::from_std(socket)?, tls)];
        sockets.extend(
            plain.map(|it| TcpListener::from_std(it.socket)).transpose()?.map(|it| (it, None)),
        );
        let (mut terminate, mut interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let router = router.layer(middleware::map_request(move |request: Request| async move {
            request.map(|body| with_deadline(body, patience))
        }));
        let router = router.layer(middleware::map_response(end_call_after));
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(patience).max_buf_size(HEADER_BYTES_MAX);
        let (mut connections, open) = (Connections::new(connections_max), GracefulShutdown::new());
        let mut done = pin!(async {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
                () = signals::stopped() => {}
            }
            // People have to be able to abort a program for as long as it runs.
            signals::programs_ended().await;
        });
        on_ready();
        loop {
            let next = async {
                let accepts = sockets.iter().map(|(socket, _)| Box::pin(socket.accept()));
                let (accepted, index, _) = select_all(accepts).await;
                std::io::Result::Ok((
                    accepted?.0,
                    sockets[index].1.clone(),
                    connections.add().await,
                ))
            };
            let accepted = tokio::select! {
                next = next => next,
                () = &mut done => break,
            };
            let Ok((stream, tls, connection)) =
                accepted.inspect_err(|cause| tracing::warn!("accept: {cause}"))
            else {
                sleep(ACCEPT_PAUSE).await;
                continue;
            };
            // So that neither port keeps the other waiting.
            sockets.rotate_left(1);
            let _ = stream.set_nodelay(true);
            let (stream, service) =
                (Impatient::new(stream, patience), TowerToHyperService::new(router.clone()));
            let (http, watcher) = (http.clone(), open.watcher());
            let serving = async move {
                let stream = match tls {
                    Some(tls) => Box::new(timeout(patience, tls.acceptor().accept(stream)).await??)
                        as Box<dyn Wire>,
                    None => Box::new(stream),
                };
                watcher
                    .watch(http.serve_connection(TokioIo::new(stream), service))
                    .await
                    .map_err(std::io::Error::other)
            };
            tokio::spawn(connection.run(async move {
                let _ = serving.await.inspect_err(|cause| tracing::debug!("client: {cause}"));
            }));
        }
        on_close();
        drop(sockets);
        stop.send_replace(true);
        let _ = timeout(GRACE, open.shutdown()).await;
        Ok(())
    }
}
