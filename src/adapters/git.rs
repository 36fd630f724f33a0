//! The git branch of a directory. It is read from git's files, so that a greeting runs no program.

use std::{fs, path::Path};

/// `None` outside a repository, on a detached head, and where refs are kept in a reftable.
pub(crate) fn current_branch() -> Option<String> {
    branch_of(&std::env::current_dir().ok()?)
}

fn branch_of(dir: &Path) -> Option<String> {
    let root = dir.ancestors().find(|dir| dir.join(".git").exists())?;
    let mut git = root.join(".git");
    if git.is_file() {
        git = root.join(fs::read_to_string(&git).ok()?.strip_prefix("gitdir:")?.trim());
    }
    let head = Some(git.join("HEAD")).filter(|head| head.is_file())?;
    let head = fs::read_to_string(head).ok()?;
    let name = head.lines().next()?.strip_prefix("ref: refs/heads/")?;
    (name != ".invalid").then(|| name.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worktree_has_its_own_branch_and_a_detached_head_has_none() {
        let dir = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| {
            let path = dir.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        };
        write(".git/HEAD", &format!("{}\n", "0a".repeat(20)));
        write(".git/worktrees/w/HEAD", "ref: refs/heads/fix/login\n");
        write("w/.git", "gitdir: ../.git/worktrees/w\n");
        assert_eq!(branch_of(dir.path()), None);
        assert_eq!(branch_of(&dir.path().join("w/src")).as_deref(), Some("fix/login"));
    }
}
