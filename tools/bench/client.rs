//! Clients that speak HTTP by hand, to leave a server as much of the machine as they can.

use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::{Result, process::Server, report::timed};

/// From the number of requests that a client has made, its next. `None` ends it.
type Bodies<'a> = &'a dyn Fn(u64) -> Option<String>;

pub(super) struct Client {
    address: String,
    head: String,
}

/// Runs the clients at once. Gives the time of the whole, and that of each request.
pub(super) fn post_all(clients: &[Client], bodies: Bodies) -> Result<(Duration, Vec<Duration>)> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let all = try_join_all(clients.iter().map(|client| client.post(bodies)));
    timed(|| Ok(runtime.block_on(all)?.concat()))
}

impl Client {
    pub(super) fn new(server: &Server, route: &str, token: &str) -> Self {
        let address = server.url.trim_start_matches("http://").to_owned();
        let head = format!(
            "POST /v1/{route} HTTP/1.1\r\nhost: {address}\r\nauthorization: Bearer {token}"
        );
        Self { address, head }
    }

    async fn post(&self, bodies: Bodies<'_>) -> Result<Vec<Duration>> {
        let mut stream = tokio::io::BufReader::new(TcpStream::connect(&self.address).await?);
        let mut times = Vec::new();
        while let Some(body) = bodies(times.len() as u64) {
            let request = format!("{}\r\ncontent-length: {}\r\n\r\n{body}", self.head, body.len());
            let sent = Instant::now();
            stream.write_all(request.as_bytes()).await?;
            let mut head = String::new();
            while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).await? > 0 {}
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
            let length =
                length.filter(|_| head.starts_with("HTTP/1.1 200")).ok_or(head.as_str())?;
            stream.read_exact(&mut vec![0; length.parse()?]).await?;
            times.push(sent.elapsed());
        }
        Ok(times)
    }
}
