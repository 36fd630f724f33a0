//! A server outlives its faults, so it has to get over them without a restart.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::Stdio,
};

use super::shim;
use crate::{
    bench::Bench,
    faults::support::{BLOCK_EVENTS, fill_to, rng},
    gate::room::Running,
};

#[test]
fn a_server_carries_on_once_the_disk_has_room() {
    // In the first, the journal fails. In the second, it has room and the seal fails.
    for (root, code) in [(".weftlog/store", 3), (".weftlog/store/sled", 0)] {
        let bench = Bench::with_new_ledger();
        fill_to(&mut bench.open_ledger(), &mut rng(), BLOCK_EVENTS - 2, 10);
        let mut command = shim::command(&bench, "serve --json --listen 127.0.0.1:0", root);
        command.env("SHIM_FULL", "full").stdout(Stdio::piped()).stderr(Stdio::null());
        let mut server = Running(Some(command.spawn().unwrap()));
        let stdout = server.child().stdout.as_mut().unwrap();
        BufReader::new(stdout).read_line(&mut String::new()).unwrap();
        let append = || bench.run_to_end(bench.command("append note --topic t --data 1 --json"));
        assert_eq!(append().code, 0);

        let full = bench.write("full", "");
        assert_eq!(append().code, code, "{root}");
        // The journal takes writes until the server has learnt that the seal failed.
        let meanwhile = (0..100).take_while(|_| append().code == 0).count() as u64;
        assert_eq!(append().code, 3, "{root}");
        fs::remove_file(full).unwrap();
        let (ran, head) = (append(), BLOCK_EVENTS + u64::from(code == 0) + meanwhile);
        assert_eq!(ran.json()["seq"], head, "{root}: {ran:?}");
        assert_eq!(bench.verified_head(), head);
        assert_eq!(server.child().try_wait().unwrap(), None);
    }
}
