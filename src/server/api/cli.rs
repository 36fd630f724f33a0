//! `POST /v1/cli`: a whole command line, for `weftlog` as a client.

use std::{
    convert::Infallible,
    fs::File,
    io::{self, Write},
    rc::Rc,
    time::Duration,
};

use axum::{
    body::{Body, BodyDataStream, Bytes},
    extract::State,
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use tokio::{sync::mpsc, task::block_in_place, time::timeout};

use super::{Answered, BODY_BYTES_MAX, Problem, Shared, unreadable};
use crate::{
    Error,
    client::{Call, Frame},
    engine::{Caller, Role},
    error::Doing,
    server::Uploads,
    service::Service,
};

/// For an operator's files to append or import, and an auditor's export to compare.
const READERS_FILES_BYTES_MAX: u64 = 4 << 30;
const FRAMES_QUEUED_MAX: usize = 8;
/// An empty frame this often keeps proxies from closing a wait, and lets the client give it up.
const HEARTBEAT: Duration = Duration::from_secs(1);

/// Takes each piece of a command's output. An error means that nobody is reading any more.
pub(crate) type Emit = Rc<dyn Fn(Frame) -> io::Result<()>>;
/// Runs a call as the ledger's caller. The binary gives it, so that the server knows no CLI.
pub(crate) type RunCommandLine = fn(Call, Uploads, Service, Emit);

pub(super) async fn run(
    run_command_line: RunCommandLine,
    State(gateway): Shared,
    mut caller: Caller,
    body: Body,
) -> Answered<Response> {
    let mut body = Reader { parts: body.into_data_stream(), rest: Bytes::new() };
    let line = body.line().await?;
    let parse = move |_| serde_json::from_slice(&line).map_err(Error::invalid);
    let call: Call = gateway.with_ledger(caller.clone(), parse).await?;
    if let Some(name) = &call.agent {
        caller = gateway.admit(caller.acting_as_agent(name.clone())?)?;
    }
    let uploads = receive(&mut body, &call, &caller).await?;
    let (frames, queue) = mpsc::channel(FRAMES_QUEUED_MAX);
    let watched = frames.clone();
    tokio::spawn(async move {
        let emit =
            move |frame| frames.blocking_send(frame).or(Err(io::ErrorKind::BrokenPipe.into()));
        let work = gateway.with_service(caller, move |service| {
            run_command_line(call, uploads, service, Rc::new(emit));
            Ok(())
        });
        // A wait must not outlast its client.
        let abandoned = async {
            while timeout(HEARTBEAT, watched.closed()).await.is_err() {
                let _ = watched.try_send(Frame::Stdout(Vec::new()));
            }
        };
        let done = tokio::select! {
            done = work => done,
            () = abandoned => Ok(()),
        };
        if let Err(cause) = done {
            let _ = watched.send(Frame::Stderr(format!("error: {cause}\n").into())).await;
            let _ = watched.send(Frame::Exit(3)).await;
        }
    });
    let encoded = stream::unfold(queue, async |mut queue| {
        queue.recv().await.map(|frame| (Ok::<_, Infallible>(frame.encode()), queue))
    });
    Ok(([("content-type", "application/octet-stream")], Body::from_stream(encoded)).into_response())
}

async fn receive(body: &mut Reader, call: &Call, caller: &Caller) -> Answered<Uploads> {
    let limit = match caller.role {
        Role::Operator | Role::Auditor => READERS_FILES_BYTES_MAX,
        Role::Agent | Role::Room | Role::Approver | Role::Writer => BODY_BYTES_MAX,
    };
    if call.files.iter().fold(0, |sum: u64, (_, length)| sum.saturating_add(*length)) > limit {
        return Err(Problem::too_large(limit));
    }
    let mut uploads = Uploads::default();
    for (name, length) in &call.files {
        let (mut file, mut left) =
            (File::create(uploads.reserve(name)?).doing("keep a file")?, *length);
        while left > 0 {
            let part = body.up_to(|bytes| bytes.len().min(left as usize)).await?;
            block_in_place(|| file.write_all(&part)).doing("keep a file")?;
            left -= part.len() as u64;
        }
    }
    call.output.as_deref().map(|name| uploads.reserve(name)).transpose()?;
    // A connection that is closed with bytes unread can lose the end of its answer.
    if !body.rest.is_empty() || body.parts.next().await.is_some() {
        return Err(Error::invalid("the request is longer than it says").into());
    }
    Ok(uploads)
}

struct Reader {
    parts: BodyDataStream,
    rest: Bytes,
}

impl Reader {
    /// As many of the bytes at hand as `wanted` asks for.
    async fn up_to(&mut self, wanted: impl Fn(&[u8]) -> usize) -> Answered<Bytes> {
        while self.rest.is_empty() {
            let part = self.parts.next().await.ok_or(Error::invalid("the request is cut short"))?;
            self.rest = part.map_err(unreadable)?;
        }
        Ok(self.rest.split_to(wanted(&self.rest)))
    }

    async fn line(&mut self) -> Answered<Vec<u8>> {
        let mut line = Vec::new();
        while line.last() != Some(&b'\n') {
            let through_newline =
                |bytes: &[u8]| memchr::memchr(b'\n', bytes).map_or(bytes.len(), |at| at + 1);
            line.extend_from_slice(&self.up_to(through_newline).await?);
            if line.len() as u64 > BODY_BYTES_MAX {
                return Err(Problem::too_large(BODY_BYTES_MAX));
            }
        }
        Ok(line)
    }
}
