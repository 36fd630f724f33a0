//! The CLI as a client: it sends its arguments and the files that they name, and prints the answer.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    fs::File,
    io::{self, IsTerminal, Read, Seek, Write},
    path::{Path, PathBuf},
};

use clap::{ArgMatches, CommandFactory};
use tempfile::NamedTempFile;

use super::{
    is_output, is_path, name_of,
    table::{NEED_NO_SERVER, NEED_THE_DIRECTORY, PREFER_THE_DIRECTORY},
};
use crate::{
    Error, Result,
    adapters::{git::current_branch, import::read_text},
    cli::{
        App, Cli,
        app::{now_variable, variable},
        output::wants_colour,
    },
    client::{Call, Client, Frame, Presence, Upload},
    error::Doing,
};

/// The server that the environment names, or else the one that has this machine's ledger open.
pub(in crate::cli) fn find_server(app: &App) -> Result<Option<Client>> {
    let present = || app.existing_path().ok().and_then(|path| Presence::find(&path));
    Ok(named_server(app)?.or_else(|| present().map(Client::local)))
}

/// The server that the environment names.
pub(in crate::cli) fn named_server(app: &App) -> Result<Option<Client>> {
    let text = |name| variable(name).map(|value| value.to_string_lossy().trim().to_owned());
    let Some(url) = text("WEFTLOG_URL").filter(|_| app.globals.ledger.is_none()) else {
        return Ok(None);
    };
    if !url.starts_with("http://") && !url.starts_with("https://") {
        return Err(Error::invalid("WEFTLOG_URL has to start with http:// or https://"));
    }
    let in_file = variable("WEFTLOG_TOKEN_FILE")
        .map(|path| read_text(path.as_ref()).map_err(|cause| cause.within("WEFTLOG_TOKEN_FILE")));
    let token =
        in_file.transpose()?.map(|it| it.trim().to_owned()).or_else(|| text("WEFTLOG_TOKEN"));
    let token = token.filter(|it| it.bytes().all(|it| it.is_ascii_graphic()));
    let token = token.ok_or_else(|| {
        Error::invalid("with WEFTLOG_URL, set WEFTLOG_TOKEN to one from `weftlog token create`, or name its file in WEFTLOG_TOKEN_FILE")
    })?;
    let authorities = variable("WEFTLOG_CA_FILE");
    let client = Client::remote(&url, token, authorities.as_ref().map(AsRef::as_ref));
    client.map(Some).map_err(|cause| cause.within("WEFTLOG_CA_FILE"))
}

/// Runs this process's command in a server, if there is one for it, and gives its exit code.
pub(in crate::cli) fn forward(app: &App, matches: &ArgMatches) -> Result<Option<u8>> {
    let name = name_of(matches);
    if NEED_NO_SERVER.contains(&name.as_str()) || needs_no_ledger(matches) {
        return Ok(None);
    }
    let Some(client) = find_server(app)? else { return Ok(None) };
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
        name_the_branch(&mut call.args);
    }
    print_call(&client, &call, inputs, output.as_deref()).map(Some)
}

/// Tells `desk greet` the branch of this process's directory, which a server cannot see.
fn name_the_branch(args: &mut Vec<String>) {
    let is_named = args.iter().any(|arg| arg.starts_with("--branch"));
    if let Some(branch) = current_branch().filter(|_| !is_named) {
        let end = args.iter().position(|arg| arg == "--").unwrap_or(args.len());
        args.insert(end, format!("--branch={branch}"));
    }
}

fn needs_no_ledger(matches: &ArgMatches) -> bool {
    match matches.subcommand() {
        Some(("read", read)) => !read.get_flag("history"),
        Some(("verify", verify)) => verify.contains_id("proof") || verify.contains_id("receipt"),
        _ => false,
    }
}

/// The files that the command reads, and the one that it writes.
fn paths_in(matches: &ArgMatches) -> (Vec<PathBuf>, Option<PathBuf>) {
    let (mut cli, mut inputs, mut output) = (Cli::command(), Vec::new(), None);
    // Parsing is what gives the named command its arguments.
    let _ = cli.try_get_matches_from_mut(std::env::args_os());
    let (mut command, mut matches) = (&cli, matches);
    while let Some((name, given)) = matches.subcommand()
        && let Some(inner) = command.find_subcommand(name)
    {
        (command, matches) = (inner, given);
        for arg in command.get_arguments().filter(|arg| is_path(arg) && !arg.is_global_set()) {
            let mut paths =
                matches.get_raw(arg.get_id().as_str()).into_iter().flatten().map(PathBuf::from);
            if is_output(arg) {
                output = paths.find(|path| path.as_os_str() != "-");
            } else {
                inputs.extend(paths);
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
