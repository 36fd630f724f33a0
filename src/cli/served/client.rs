//! The CLI as a client: it sends its arguments and the files that they name, and prints the answer.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    fs::File,
    io::{self, BufReader, Cursor, IsTerminal, Read, Seek, Write},
    path::{Path, PathBuf},
};

use clap::{ArgMatches, CommandFactory};
use serde_json::Value;
use tempfile::NamedTempFile;
use ureq::{Body, SendBody, http::Response};

use super::{
    Call, Frame, is_output, is_path, name_of,
    table::{NEED_NO_SERVER, NEED_THE_DIRECTORY, PREFER_THE_DIRECTORY},
};
use crate::{
    Error, Result,
    cli::{
        App, Cli,
        app::{now_variable, variable},
        output::wants_colour,
    },
    error::Doing,
    http,
    ledger::system_user,
    server::{Presence, USER_HEADER},
};

#[derive(Clone)]
pub(crate) struct Client {
    url: String,
    token: String,
    /// It was found through the ledger's directory, whose writer is an operator.
    pub is_local: bool,
}

/// A file to send, with its length.
pub(crate) type Upload = (Box<dyn Read>, u64);

impl Client {
    pub(crate) fn local(Presence { url, token }: Presence) -> Self {
        Self { url, token, is_local: true }
    }
    /// The server that the environment names, or else the one that has this machine's ledger open.
    pub(in crate::cli) fn find(app: &App) -> Result<Option<Self>> {
        let text = |name| variable(name).map(|value| value.to_string_lossy().trim().to_owned());
        let Some(url) = text("WEFTLOG_URL").filter(|_| app.globals.ledger.is_none()) else {
            let present = app.existing_path().ok().and_then(|path| Presence::find(&path));
            return Ok(present.map(Self::local));
        };
        if !url.starts_with("http://") && !url.starts_with("https://") {
            return Err(Error::invalid("WEFTLOG_URL has to start with http:// or https://"));
        }
        let token = text("WEFTLOG_TOKEN").filter(|it| it.bytes().all(|it| it.is_ascii_graphic()));
        let token = token.ok_or_else(|| {
            Error::invalid("with WEFTLOG_URL, set WEFTLOG_TOKEN to one from `weftlog token create`")
        })?;
        Ok(Some(Self { url: url.trim_end_matches('/').into(), token, is_local: false }))
    }

    pub(crate) fn get(&self, route: &str) -> Result<Value> {
        let request = http::client_for(&self.url, None).get(format!("{}{route}", self.url));
        let response = request.header("authorization", format!("Bearer {}", self.token)).call();
        let reader = self.accepted(response)?.into_body().into_reader();
        serde_json::from_reader(reader).map_err(|cause| self.unreachable(cause))
    }

    /// Passes on each frame of the answer. It stops early, and well, if `emit` fails.
    pub(crate) fn call(
        &self,
        mut call: Call,
        files: Vec<(String, Upload)>,
        emit: &dyn Fn(Frame) -> io::Result<()>,
    ) -> Result<()> {
        call.files = files.iter().map(|(name, (_, length))| (name.clone(), *length)).collect();
        let line = Box::new(Cursor::new(format!("{}\n", serde_json::json!(call))));
        let chain = |body: Box<dyn Read>, (_, (file, length)): (String, Upload)| {
            Box::new(body.chain(file.take(length))) as Box<dyn Read>
        };
        let mut body = files.into_iter().fold(line as Box<dyn Read>, chain);
        let mut request = http::client_for(&self.url, None)
            .post(format!("{}/v1/cli", self.url))
            .header("authorization", format!("Bearer {}", self.token));
        if self.is_local {
            request = request.header(USER_HEADER, hex::encode(system_user()));
        }
        // Otherwise a refusal before the body is read could show only as a broken pipe.
        let request = request.header("expect", "100-continue");
        let response = self.accepted(request.send(SendBody::from_reader(&mut body)))?;
        let mut frames = BufReader::new(response.into_body().into_reader());
        loop {
            let frame = Frame::read(&mut frames).map_err(|cause| {
                self.unreachable(format_args!("{cause}; the command may have taken effect"))
            })?;
            let is_last = matches!(frame, Frame::Exit(_) | Frame::NeedsInput);
            if emit(frame).is_err() || is_last {
                return Ok(());
            }
        }
    }

    fn accepted(&self, response: Result<Response<Body>, ureq::Error>) -> Result<Response<Body>> {
        let mut response = response.map_err(|cause| self.unreachable(cause))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = response.body_mut().read_to_vec().unwrap_or_default();
        let problem: Value = serde_json::from_slice(&body).unwrap_or_default();
        Err(match (status.as_u16(), problem["message"].as_str()) {
            (401 | 403, Some(message)) => Error::Forbidden(message.into()),
            (400 | 413, Some(message)) => Error::invalid(message),
            (429, Some(message)) => Error::Limited {
                cause: message.rsplit_once("; ").map_or(message, |(cause, _)| cause).into(),
                retry_after_secs: problem["retry_after_secs"].as_u64().unwrap_or(1),
            },
            (_, message) => self.unreachable(message.unwrap_or(&status.to_string())),
        })
    }

    fn unreachable(&self, cause: impl std::fmt::Display) -> Error {
        Error::Unavailable(format!("the server at {} failed: {cause}", self.url))
    }
}

/// Runs this process's command in a server, if there is one for it, and gives its exit code.
pub(in crate::cli) fn forward(app: &App, matches: &ArgMatches) -> Result<Option<u8>> {
    let name = name_of(matches);
    if NEED_NO_SERVER.contains(&name.as_str()) || needs_no_ledger(matches) {
        return Ok(None);
    }
    let Some(client) = Client::find(app)? else { return Ok(None) };
    let (inputs, output) = paths_in(matches);
    let args = std::env::args_os().skip(1).map(|arg| arg.into_string().ok());
    let args: Option<Vec<String>> = args.collect();
    let is_better_here =
        [&NEED_THE_DIRECTORY[..], &PREFER_THE_DIRECTORY].concat().contains(&&*name)
            || !inputs.is_empty()
            || args.is_none()
            || app.config_path().is_some();
    if client.is_local && is_better_here {
        return Ok(None);
    }
    if !client.is_local && app.globals.config.is_some() {
        return Err(Error::invalid(
            "--config does not go with WEFTLOG_URL: the server has its own",
        ));
    }
    let mut call = Call {
        args: args.ok_or_else(|| Error::invalid("an argument is not UTF-8"))?,
        output: output.as_ref().map(|path| path.display().to_string()),
        now: now_variable(),
        coloured: wants_colour(),
        ..Call::default()
    };
    if name == "desk greet" {
        call.name_the_branch();
    }
    print_call(&client, &call, inputs, output.as_deref()).map(Some)
}

fn needs_no_ledger(matches: &ArgMatches) -> bool {
    match matches.subcommand() {
        Some(("read", read)) => !read.get_flag("history"),
        Some(("verify", verify)) => verify.contains_id("proof"),
        _ => false,
    }
}

/// The files that the command reads, and the one that it writes.
fn paths_in(matches: &ArgMatches) -> (Vec<PathBuf>, Option<PathBuf>) {
    let (cli, mut inputs, mut output) = (Cli::command(), Vec::new(), None);
    let (mut command, mut matches) = (&cli, matches);
    while let Some((name, given)) = matches.subcommand()
        && let Some(inner) = command.find_subcommand(name)
    {
        (command, matches) = (inner, given);
        for arg in command.get_arguments().filter(|arg| is_path(arg)) {
            let mut paths =
                matches.get_many::<PathBuf>(arg.get_id().as_str()).into_iter().flatten();
            if is_output(arg) {
                output = paths.find(|path| path.as_os_str() != "-").cloned();
            } else {
                inputs.extend(paths.cloned());
            }
        }
    }
    (inputs, output)
}

#[derive(Default)]
struct Printed {
    exit: u8,
    needs_input: bool,
    file: Option<NamedTempFile>,
    failure: Option<io::Error>,
}

fn print_call(
    client: &Client,
    call: &Call,
    mut inputs: Vec<PathBuf>,
    output: Option<&Path>,
) -> Result<u8> {
    let files = inputs.iter().map(|path| Ok((path.display().to_string(), upload(path)?)));
    let files = files.collect::<Result<BTreeMap<_, _>>>()?;
    let has_input = files.contains_key("-");
    let printed = RefCell::new(Printed::default());
    client.call(call.clone(), files.into_iter().collect(), &|frame| {
        let printed = &mut *printed.borrow_mut();
        printed.failure = printed.take_in(frame, output).err();
        printed.failure.as_ref().map_or(Ok(()), |cause| Err(cause.kind().into()))
    })?;
    let Printed { exit, needs_input, file, failure } = printed.into_inner();
    if needs_input && !has_input {
        inputs.push("-".into());
        return print_call(client, call, inputs, output);
    }
    failure.map_or(Ok(()), Err).doing("write the server's answer").or_else(
        |cause| match cause {
            Error::Io { source, .. } if source.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            cause => Err(cause),
        },
    )?;
    if let Some((file, path)) = file.zip(output) {
        let kept = file.as_file().sync_all().and_then(|()| Ok(file.persist(path)?));
        kept.doing(format_args!("write {}", path.display()))?;
    }
    Ok(exit)
}

impl Printed {
    fn take_in(&mut self, frame: Frame, output: Option<&Path>) -> io::Result<()> {
        match frame {
            Frame::Stdout(bytes) => io::stdout().write_all(&bytes).and(io::stdout().flush())?,
            Frame::Stderr(bytes) => drop(io::stderr().write_all(&bytes)),
            Frame::File(bytes) => {
                let dir = output.and_then(Path::parent).ok_or(io::ErrorKind::InvalidData)?;
                let file = match &mut self.file {
                    Some(file) => file,
                    none => none.insert(NamedTempFile::new_in(Path::new(".").join(dir))?),
                };
                file.write_all(&bytes)?
            }
            Frame::NeedsInput => self.needs_input = true,
            Frame::Exit(code) => self.exit = code,
        }
        Ok(())
    }
}

/// A pipe is copied first, since the length has to be known.
fn upload(path: &Path) -> Result<Upload> {
    let open = || -> io::Result<Upload> {
        let mut stream: Box<dyn Read> = match path.as_os_str() == "-" {
            true if io::stdin().is_terminal() => Box::new(io::empty()),
            true => Box::new(io::stdin()),
            false if path.is_dir() => {
                return Err(io::Error::other("a folder cannot be sent; zip it, or export it"));
            }
            false if path.is_file() => {
                return Ok((Box::new(File::open(path)?), path.metadata()?.len()));
            }
            false => Box::new(File::open(path)?),
        };
        let mut copy = tempfile::tempfile()?;
        let length = io::copy(&mut stream, &mut copy)?;
        copy.rewind()?;
        Ok((Box::new(copy), length))
    };
    open().map_err(|cause| Error::invalid(format!("{}: cannot be read: {cause}", path.display())))
}
