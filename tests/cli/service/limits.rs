//! Clients that send too much, or too slowly.

use std::{
    io::{Read, Write},
    net::TcpStream,
    time::Duration,
};

use super::server::Server;
use crate::gate::room::Room;

const HEALTH: &str = "GET /healthz HTTP/1.1\r\nhost: h\r\nconnection: close\r\n\r\n";

fn connect(server: &Server, request: &str) -> TcpStream {
    let mut stream = TcpStream::connect(server.address()).unwrap();
    // It only keeps a broken test from hanging.
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    stream.write_all(request.as_bytes()).unwrap();
    stream
}

fn read_until_closed(mut stream: TcpStream) -> String {
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

fn post(server: &Server, length: usize) -> String {
    let token = &server.tokens["room"];
    format!(
        "POST /v1/messages HTTP/1.1\r\nhost: h\r\nauthorization: Bearer {token}\r\n\
         content-length: {length}\r\nconnection: close\r\n\r\n"
    )
}

#[test]
fn a_client_that_stalls_is_dropped() {
    let server = Server::new(Room::new(""), "--client-timeout 1");
    let [silent, in_headers, in_body] =
        ["", "GET /healthz HTTP/1.1\r\n", &(post(&server, 99) + "{")]
            .map(|request| connect(&server, request));
    assert!(!read_until_closed(silent).contains("200"));
    assert!(!read_until_closed(in_headers).contains("200"));
    assert!(read_until_closed(in_body).starts_with("HTTP/1.1 400"));
}

#[test]
fn a_body_past_the_limit_is_refused() {
    let server = Server::new(Room::new(""), "");
    let length = (8 << 20) + 1;
    let answer =
        read_until_closed(connect(&server, &(post(&server, length) + &" ".repeat(length))));
    assert!(answer.starts_with("HTTP/1.1 413") && answer.contains("8 MiB"), "{answer}");
}

#[test]
fn connections_past_the_limit_take_the_place_of_the_longest_idle() {
    let server = Server::new(Room::new(""), "--max-connections 2 --client-timeout 3600");
    let [first, mut second] = [connect(&server, ""), connect(&server, "")];
    assert!(read_until_closed(connect(&server, HEALTH)).starts_with("HTTP/1.1 200"));
    assert_eq!(read_until_closed(first), "");
    second.write_all(HEALTH.as_bytes()).unwrap();
    assert!(read_until_closed(second).starts_with("HTTP/1.1 200"));
}

#[test]
fn a_client_that_does_not_read_holds_up_nobody_and_is_dropped() {
    let room = Room::new("");
    let row = format!("{{\"sender\":\"a\",\"body\":\"{}\"}}\n", "x ".repeat(250_000));
    room.write("rows.jsonl", row.repeat(40));
    room.ok("append --file rows.jsonl");
    let server = Server::new(room, "--client-timeout 1 --max-connections 1");
    let token = &server.tokens["auditor"];
    let _stalled = connect(
        &server,
        &format!(
            "GET /v1/events/stream HTTP/1.1\r\nhost: h\r\nauthorization: Bearer {token}\r\n\r\n"
        ),
    );
    assert!(read_until_closed(connect(&server, HEALTH)).starts_with("HTTP/1.1 200"));
    server.speak("a", "b");
}
