//! A program's git repository, which is only ever read.
//!
//! A copy of the source gets a small repository of its own in place of `.git`. It has the commit and
//! the tags, and borrows the objects, so `git describe` works and nothing can write to the original.

use crate::os::path;
use crate::os::process::{self, Cancel, Limits};
use crate::{BuildLog, Built, Doing, Error, Result};
use model::sweep::revision::Revision;
use std::fs;
use std::path::Path;
use std::time::Duration;

/// The name of that repository in a snapshot.
pub(super) const STAND_IN: &str = ".coalmine-git";
/// The file in it that holds the source's folder within the original.
const PREFIX: &str = "coalmine-prefix";

const TIME: Duration = Duration::from_secs(600);
const MOST_OUTPUT: usize = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum BadRevision {
    #[error("`git` was not found on PATH; install it")]
    NoGit,
    #[error(
        "{folder} is in no git repository with a commit, so it has no revision to compare with ({said})"
    )]
    NoRepository { folder: String, said: String },
    #[error(
        "git knows no commit `{0}` here; name one that `git log` shows, and in a shallow clone fetch it first"
    )]
    Unknown(String),
    #[error("the source's folder, {folder}, does not exist in `{name}`; choose a later revision")]
    NoFolder { folder: String, name: String },
}

fn git(folder: &Path, words: &[&str], cancel: &Cancel) -> Result<Built<String>> {
    // Without this flag, `git status` would write to the index.
    let argv = [&["git", "--no-optional-locks"], words].concat();
    let finished =
        process::keeping(MOST_OUTPUT, process::command(&argv, folder, Limits::TOOL), TIME, cancel)?;
    let lines = finished.output.lines().filter(|line| !line.starts_with("warning: "));
    let output = Vec::from_iter(lines).join("\n");
    Ok(if finished.failure.is_none() { Ok(output) } else { Err(BuildLog(output)) })
}

fn commit_of(folder: &Path, name: &str, cancel: &Cancel) -> Result<Built<String>> {
    git(
        folder,
        &["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")],
        cancel,
    )
}

/// Finds the commit that a name stands for, and the one that the source is at.
pub fn revision(
    source: &Path,
    name: &str,
    cancel: &Cancel,
) -> Result<Result<Revision, BadRevision>> {
    if path::locate("git").is_none() {
        return Ok(Err(BadRevision::NoGit));
    }
    let head = match commit_of(source, "HEAD", cancel)? {
        Ok(head) => head,
        Err(log) => {
            let said = log.0.lines().next().unwrap_or_default().to_owned();
            return Ok(Err(BadRevision::NoRepository {
                folder: source.display().to_string(),
                said,
            }));
        }
    };
    let Ok(commit) = commit_of(source, name, cancel)? else {
        return Ok(Err(BadRevision::Unknown(name.to_owned())));
    };
    if git(source, &["cat-file", "-e", &format!("{commit}:./")], cancel)?.is_err() {
        return Ok(Err(BadRevision::NoFolder {
            folder: source.display().to_string(),
            name: name.to_owned(),
        }));
    }
    let changes = git(source, &["status", "--porcelain", "--untracked-files=no", "."], cancel)?;
    Ok(Ok(Revision {
        name: name.to_owned(),
        commit,
        head,
        is_modified: changes != Ok(String::new()),
    }))
}

/// Fills a folder with the stand-in for a source's repository. False if git does not track the source.
pub(super) fn write_stand_in(source: &Path, to: &Path, cancel: &Cancel) -> Result<bool> {
    if path::locate("git").is_none()
        || !source.ancestors().any(|folder| folder.join(".git").exists())
    {
        return Ok(false);
    }
    let ask = |line: &str| git(source, &Vec::from_iter(line.split(' ')), cancel);
    let facts = ask("rev-parse --git-common-dir HEAD HEAD:./ --show-prefix")?.unwrap_or_default();
    let [common, head, _, ref prefix @ ..] = Vec::from_iter(facts.lines())[..] else {
        return Ok(false);
    };
    let common = source.join(common);
    let tags =
        ask("for-each-ref --format=%(objectname)%20%(refname) refs/tags")?.unwrap_or_default();
    let hash = if head.len() > 40 { "sha256" } else { "sha1" };
    let files = [
        ("HEAD", format!("{head}\n")),
        (
            "config",
            format!("[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = {hash}\n"),
        ),
        ("packed-refs", tags.lines().map(|line| format!("{line}\n")).collect()),
        ("objects/info/alternates", format!("{}\n", common.join("objects").display())),
        (PREFIX, prefix.concat()),
    ];
    let shallow = fs::read_to_string(common.join("shallow")).ok().map(|text| ("shallow", text));
    let write = || {
        fs::create_dir_all(to.join("objects/info")).and(fs::create_dir(to.join("refs")))?;
        files.into_iter().chain(shallow).try_for_each(|(name, text)| fs::write(to.join(name), text))
    };
    write().doing("write in the cache").map(|()| true)
}

/// The tree of the source's folder in a commit.
fn tree_of(copy: &Path, commit: &str) -> String {
    format!("{commit}:{}", fs::read_to_string(copy.join(".git").join(PREFIX)).unwrap_or_default())
}

/// Turns the stand-in of a copy, if it has one, into its repository.
pub(super) fn activate(copy: &Path, cancel: &Cancel) -> Result<()> {
    if fs::rename(copy.join(STAND_IN), copy.join(".git")).is_ok() && path::locate("git").is_some() {
        // Only `--dirty` needs the index, so a build goes on without it.
        let _ = git(copy, &["read-tree", &tree_of(copy, "HEAD")], cancel)?;
        let _ = git(copy, &["update-index", "-q", "--refresh"], cancel)?;
    }
    Ok(())
}

/// Takes the tracked files of an activated copy to a commit, and makes a snapshot of it again.
pub(super) fn check_out(copy: &Path, commit: &str, cancel: &Cancel) -> Result<()> {
    let repository = copy.join(".git");
    let checked_out = match repository.exists() {
        true => git(copy, &["read-tree", "-u", "--reset", &tree_of(copy, commit)], cancel)?,
        false => Err(BuildLog("git does not track the source; commit it".to_owned())),
    };
    checked_out
        .map_err(|log| Error::failed(BuildLog(format!("cannot check out {commit}: {log}"))))?;
    fs::write(repository.join("HEAD"), format!("{commit}\n"))
        .and_then(|()| fs::rename(&repository, copy.join(STAND_IN)))
        .doing("write in the cache")
}
