//! A command line that runs in a server, for a CLI that is somewhere else.
//!
//! A command run this way reaches no file but those that its caller sent.

mod forward;
mod table;

use std::{
    any::TypeId,
    io::{self, Write},
    path::PathBuf,
    rc::Rc,
};

use clap::{Arg, ArgMatches, FromArgMatches};
pub(super) use forward::{find_server, forward, named_server};
pub(super) use table::only_reads;

use super::{App, Cli, Failure, Output, output::with_notes_to};
use crate::{
    Error, Result,
    client::{Call, Frame},
    domains::common::operations::Document,
    server::{Emit, Uploads},
    service::Service,
    text::escape,
};

/// Runs a call as the ledger's caller. Its last frame is [`Frame::Exit`] or [`Frame::NeedsInput`].
pub(super) fn run(call: Call, uploads: Uploads, service: Service, emit: Emit) {
    let uploads = Rc::new(uploads);
    let notes = {
        let (emit, uploads) = (Rc::clone(&emit), Rc::clone(&uploads));
        move |text: &str| {
            let line = uploads.renamed(format!("{text}\n").into_bytes(), false);
            drop(emit(Frame::Stderr(line)));
        }
    };
    let last = with_notes_to(Box::new(notes), || {
        let (name, cli) = match parse(&call.args, &uploads) {
            Ok(parsed) => parsed,
            Err(usage) => {
                super::output::note(escape::lines(usage.to_string().trim_end()).as_ref());
                return Frame::Exit(2);
            }
        };
        let Cli { mut globals, command } = cli;
        globals.now = globals.now.or(call.now);
        let is_json = globals.json;
        let stdout = Stdout { emit: Rc::clone(&emit), uploads: Rc::clone(&uploads), is_json };
        let out = Output::to(Box::new(stdout), is_json, call.coloured);
        let allowed = table::check(&name, &service.ledger.caller);
        let mut app = App::served(globals, service, uploads.path_of("-"), out);
        let done = allowed.map_err(Failure::from).and_then(|()| command.run(&mut app));
        if matches!(done, Err(Failure::NeedsInput)) {
            return Frame::NeedsInput;
        }
        app.note_refusal(&done);
        app.note_staleness(&done);
        let mut out = app.into_output();
        let sent = call.output.map_or(Ok(()), |name| uploads.send_back(&name, &*emit));
        let code = super::conclude(&mut out, sent.map_err(Failure::from).and(done));
        out.flush();
        Frame::Exit(code)
    });
    drop(emit(last));
}

struct Stdout {
    emit: Emit,
    uploads: Rc<Uploads>,
    is_json: bool,
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let renamed = self.uploads.renamed(bytes.into(), self.is_json);
        (self.emit)(Frame::Stdout(renamed)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn parse(args: &[String], uploads: &Uploads) -> Result<(String, Cli), clap::Error> {
    let confine = |arg: Arg| {
        let (paths, is_output) = (uploads.paths(), is_output(&arg));
        // The server's own ledger and configuration stand in for the caller's.
        let is_ignored = ["ledger", "config"].contains(&arg.get_id().as_str());
        let path = move |name: &str| match paths.get(name) {
            _ if is_ignored => Ok(PathBuf::new()),
            _ if is_output && name == "-" => Ok(name.into()),
            Some(path) => Ok(path.clone()),
            None => Err(Error::invalid("that file was not sent with the request")),
        };
        match is_document(&arg) {
            true => arg.value_parser(move |name: &str| path(name).map(Document::File)),
            false => arg.value_parser(path),
        }
    };
    let words = ["weftlog"].into_iter().chain(args.iter().map(String::as_str));
    let mut matches = change_path_args(Cli::whole(), &confine).try_get_matches_from(words)?;
    Ok((name_of(&matches), Cli::from_arg_matches_mut(&mut matches)?))
}

fn change_path_args(command: clap::Command, change: &dyn Fn(Arg) -> Arg) -> clap::Command {
    command
        .mut_args(|arg| if is_path(&arg) { change(arg) } else { arg })
        .mut_subcommands(|inner| change_path_args(inner, change))
}

fn is_path(arg: &Arg) -> bool {
    arg.get_value_parser().type_id() == TypeId::of::<PathBuf>() || is_document(arg)
}

fn is_document(arg: &Arg) -> bool {
    arg.get_value_parser().type_id() == TypeId::of::<Document>()
}

/// Whether a path argument names a file to write.
fn is_output(arg: &Arg) -> bool {
    ["output", "html"].contains(&arg.get_id().as_str())
}

/// Such as `concierge relay`.
fn name_of(matches: &ArgMatches) -> String {
    let chain = std::iter::successors(matches.subcommand(), |(_, inner)| inner.subcommand());
    chain.map(|(name, _)| name).collect::<Vec<_>>().join(" ")
}
