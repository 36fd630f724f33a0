//! What the stand-ins on loopback share: a thread for each connection, and reading an HTTP request.

use std::{
    io::{BufRead, BufReader, Read},
    net::{SocketAddr, TcpListener, TcpStream},
    thread,
};

pub fn listen(serve: impl Fn(TcpStream) -> Option<()> + Clone + Send + 'static) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for (stream, serve) in listener.incoming().flatten().zip(std::iter::repeat(serve)) {
            thread::spawn(move || serve(stream));
        }
    });
    address
}

pub struct HttpRequest {
    head: Vec<String>,
    pub body: Vec<u8>,
}

impl HttpRequest {
    pub fn read(stream: &TcpStream) -> Option<Self> {
        let mut reader = BufReader::new(stream);
        let lines = (&mut reader).lines().map_while(Result::ok);
        let head = lines.take_while(|line| !line.is_empty()).collect();
        let mut request = Self { head, body: Vec::new() };
        let length = request.after("content-length: ").map_or(0, |it| it.parse().unwrap());
        request.body.resize(length, 0);
        reader.read_exact(&mut request.body).ok().map(|()| request)
    }

    /// The rest of the line that starts with these words.
    pub fn after(&self, start: &str) -> Option<&str> {
        self.head.iter().find_map(|line| line.strip_prefix(start))
    }

    pub fn target(&self) -> Option<&str> {
        self.head.first()?.split(' ').nth(1)
    }
}
