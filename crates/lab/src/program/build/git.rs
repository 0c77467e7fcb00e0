//! A program's git repository, which is only ever read.
//!
//! A copy of the source gets a small repository of its own in place of `.git`. It has the commit and
//! the tags, and borrows the objects, so `git describe` works and nothing can write to the original.

use crate::os::path;
use crate::os::process::{self, Cancel, Limits};
use crate::{BuildLog, Built, Doing, Error, Result};
use model::sweep::revision::Revision;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

/// The name of that repository in a snapshot.
pub(super) const STAND_IN: &str = ".coalmine-git";
/// The file in it that holds the source's folder within the original.
const PREFIX: &str = "coalmine-prefix";
/// The file in it that lists what is hidden from the build when revisions are compared: the files
/// that git ignores, and in the revision's copy also all that the revision does not track.
const IGNORED: &str = "coalmine-ignored";
/// The file that lists what the original has added since its commit.
const ADDED: &str = "coalmine-added";
/// The file that lists what the submodules neither track nor ignore. It is there only if some do.
const IN_SUBMODULES: &str = "coalmine-in-submodules";

const TIME_LIMIT: Duration = Duration::from_secs(600);
const MOST_OUTPUT: usize = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum BadRevision {
    #[error("`git` was not found on PATH; install it")]
    NoGit,
    #[error(
        "{folder} is in no git repository with a commit ({message}); commit the source first, or leave --against out"
    )]
    NoRepository { folder: String, message: String },
    #[error(
        "git knows no commit `{0}` here; name one that `git log` shows, and in a shallow clone fetch it first"
    )]
    Unknown(String),
    #[error("the source's folder, {folder}, does not exist in `{name}`; choose a later revision")]
    NoFolder { folder: String, name: String },
    #[error(
        "the submodule {path} is at another commit in `{name}`, and only the present one can be built; build both yourself, and compare them with `coalmine versus`"
    )]
    Submodule { path: String, name: String },
    #[error(
        "the submodule {0} has changes that are not committed, and both sides would be built with them; stash them, or build both yourself and compare them with `coalmine versus`"
    )]
    ChangedSubmodule(String),
}

fn git(folder: &Path, args: &[&str], cancel: &Cancel) -> Result<Built<String>> {
    // Without this flag, `git status` would write to the index.
    let argv = [&["git", "--no-optional-locks"], args].concat();
    let finished = process::keeping(
        MOST_OUTPUT,
        process::command(&argv, folder, Limits::TOOL),
        TIME_LIMIT,
        cancel,
    )?;
    let lines = finished.output.lines().filter(|line| !line.starts_with("warning: "));
    let output = lines.collect::<Vec<_>>().join("\n");
    Ok(if finished.failure.is_none() { Ok(output) } else { Err(BuildLog(output)) })
}

/// In two steps, as a name such as `:/text` takes no suffix.
fn commit_of(folder: &Path, name: &str, cancel: &Cancel) -> Result<Built<String>> {
    match resolve(folder, name, cancel)? {
        Ok(object) => resolve(folder, &format!("{object}^{{commit}}"), cancel),
        Err(log) => Ok(Err(log)),
    }
}

fn resolve(folder: &Path, name: &str, cancel: &Cancel) -> Result<Built<String>> {
    git(folder, &["rev-parse", "--verify", "--end-of-options", name], cancel)
}

/// Runs git with the arguments in `line`, which spaces separate. The output is empty if it fails.
fn query(folder: &Path, line: &str, cancel: &Cancel) -> Result<String> {
    let args: Vec<&str> = line.split(' ').collect();
    Ok(git(folder, &args, cancel)?.unwrap_or_default())
}

/// Whether git ignores a file of a source, which is then probably generated.
pub fn ignores(source: &Path, file: &str) -> bool {
    matches!(git(source, &["check-ignore", "--quiet", file], &Cancel::default()), Ok(Ok(_)))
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
            let message = log.0.lines().next().unwrap_or_default().to_owned();
            return Ok(Err(BadRevision::NoRepository {
                folder: source.display().to_string(),
                message,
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
    let differences = git(
        source,
        &["diff-index", "--raw", "--ignore-submodules=dirty", &commit, "--", "."],
        cancel,
    )?;
    // That is the mode of a submodule, and the line ends with its path.
    let moved =
        differences.iter().flat_map(|lines| lines.lines()).find(|line| line.starts_with(":160000"));
    if let Some((_, path)) = moved.and_then(|line| line.split_once('\t')) {
        return Ok(Err(BadRevision::Submodule { path: path.to_owned(), name: name.to_owned() }));
    }
    for submodule in submodules(source, cancel)? {
        let changes = ["status", "--porcelain", "--untracked-files=no"];
        if git(&source.join(&submodule), &changes, cancel)? != Ok(String::new()) {
            return Ok(Err(BadRevision::ChangedSubmodule(submodule)));
        }
    }
    let changes = git(source, &["status", "--porcelain", "--untracked-files=no", "."], cancel)?;
    Ok(Ok(Revision {
        name: name.to_owned(),
        commit,
        head,
        is_modified: changes != Ok(String::new()),
        named_files: Vec::new(),
    }))
}

/// The files of a source that git neither tracks nor ignores.
pub fn new_files(source: &Path, cancel: &Cancel) -> Result<Vec<String>> {
    let mut all = list_untracked(source, &["--exclude-standard"], cancel)?;
    all.extend(untracked_in_submodules(source, cancel)?);
    Ok(all)
}

/// The paths of the submodules that are checked out in a folder, and of theirs.
fn submodules(folder: &Path, cancel: &Cancel) -> Result<Vec<String>> {
    let mut all = Vec::new();
    for line in query(folder, "ls-files -z --stage", cancel)?.split('\0') {
        if let Some((_, path)) = line.strip_prefix("160000 ").and_then(|line| line.split_once('\t'))
            && folder.join(path).join(".git").exists()
        {
            let inner = submodules(&folder.join(path), cancel)?;
            all.extend(inner.iter().map(|inner| format!("{path}/{inner}")));
            all.push(path.to_owned());
        }
    }
    Ok(all)
}

fn untracked_in_submodules(source: &Path, cancel: &Cancel) -> Result<Vec<String>> {
    let mut all = Vec::new();
    for submodule in submodules(source, cancel)? {
        let names = list_untracked(&source.join(&submodule), &["--exclude-standard"], cancel)?;
        all.extend(names.iter().map(|name| format!("{submodule}/{name}")));
    }
    Ok(all)
}

/// Fills a folder with the stand-in for a source's repository. False if git does not track the source.
pub(super) fn write_stand_in(
    source: &Path,
    to: &Path,
    is_copied: impl Fn(&Path) -> bool,
    cancel: &Cancel,
) -> Result<bool> {
    if path::locate("git").is_none()
        || !source.ancestors().any(|folder| folder.join(".git").exists())
    {
        return Ok(false);
    }
    let facts = query(source, "rev-parse --git-common-dir HEAD HEAD:./ --show-prefix", cancel)?;
    let facts: Vec<&str> = facts.lines().collect();
    let [common, head, _, ref prefix @ ..] = facts[..] else { return Ok(false) };
    let common = source.join(common);
    let tags = query(source, "for-each-ref --format=%(objectname)%20%(refname) refs/tags", cancel)?;
    let ignored = query(source, "ls-files -z --others --ignored --exclude-standard", cancel)?;
    let added = query(
        source,
        "diff-index -z --cached --name-only --diff-filter=A --relative HEAD",
        cancel,
    )?;
    let hash = if head.len() > 40 { "sha256" } else { "sha1" };
    let mut files = vec![
        ("HEAD", format!("{head}\n")),
        (
            "config",
            format!("[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = {hash}\n"),
        ),
        ("packed-refs", tags.lines().map(|line| format!("{line}\n")).collect()),
        ("objects/info/alternates", format!("{}\n", common.join("objects").display())),
        (PREFIX, prefix.concat()),
        (IGNORED, filter_paths(&ignored, &is_copied)),
        (ADDED, filter_paths(&added, &is_copied)),
    ];
    if let Ok(text) = fs::read_to_string(common.join("shallow")) {
        files.push(("shallow", text));
    }
    let in_submodules = untracked_in_submodules(source, cancel)?.join("\0");
    if !in_submodules.is_empty() {
        files.push((IN_SUBMODULES, in_submodules));
    }
    fs::create_dir_all(to.join("objects/info")).doing("write in the cache")?;
    fs::create_dir(to.join("refs")).doing("write in the cache")?;
    for (name, text) in files {
        fs::write(to.join(name), text).doing("write in the cache")?;
    }
    Ok(true)
}

/// Filters a list of paths that NUL bytes separate.
fn filter_paths(list: &str, is_wanted: impl Fn(&Path) -> bool) -> String {
    let wanted: Vec<&str> = list.split('\0').filter(|name| is_wanted(name.as_ref())).collect();
    wanted.join("\0")
}

/// The paths in one of the lists of a copy's repository.
fn listed(copy: &Path, list: &str) -> Vec<String> {
    let names = fs::read_to_string(copy.join(".git").join(list)).unwrap_or_default();
    names.split('\0').filter(|name| !name.is_empty()).map(str::to_owned).collect()
}

/// The files that are moved out of a copy while it is built. See [`IGNORED`].
pub(super) struct Ignored(Vec<MovedFile>);

struct MovedFile {
    original: PathBuf,
    aside: PathBuf,
}

impl Ignored {
    pub fn set_aside(copy: &Path) -> io::Result<Self> {
        let folder = copy.with_file_name("ignored");
        fs::create_dir_all(&folder)?;
        let mut moved = Vec::new();
        for (index, name) in listed(copy, IGNORED).into_iter().enumerate() {
            let (original, aside) = (copy.join(name), folder.join(index.to_string()));
            if fs::rename(&original, &aside).is_ok() {
                moved.push(MovedFile { original, aside });
            }
        }
        Ok(Self(moved))
    }

    /// Moves back the files that the build did not make anew, such as a benchmark's input.
    pub fn put_back(self) -> io::Result<()> {
        self.0.iter().try_for_each(|file| put_back(&file.aside, &file.original))
    }
}

fn put_back(aside: &Path, original: &Path) -> io::Result<()> {
    match original.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() && aside.is_dir() && !aside.is_symlink() => {
            for entry in aside.read_dir()? {
                let name = entry?.file_name();
                put_back(&aside.join(&name), &original.join(&name))?;
            }
            Ok(())
        }
        Err(_)
            if original.parent().is_some_and(Path::is_dir) && aside.symlink_metadata().is_ok() =>
        {
            fs::rename(aside, original)
        }
        _ => Ok(()),
    }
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
pub(super) fn check_out(copy: &Path, revision: &Revision, cancel: &Cancel) -> Result<()> {
    let commit = &revision.commit;
    let repository = copy.join(".git");
    for added in listed(copy, ADDED) {
        let _ = fs::remove_file(copy.join(added));
    }
    let checked_out = if repository.exists() {
        git(copy, &["read-tree", "-u", "--reset", &tree_of(copy, commit)], cancel)?
    } else {
        Err(BuildLog("git does not track the source; commit it".to_owned()))
    };
    checked_out
        .map_err(|log| Error::failed(BuildLog(format!("cannot check out {commit}: {log}"))))?;
    let untracked = untracked(copy, &revision.named_files, cancel)?;
    fs::write(repository.join("HEAD"), format!("{commit}\n"))
        .and_then(|()| fs::write(repository.join(IGNORED), untracked.join("\0")))
        .and_then(|()| fs::rename(&repository, copy.join(STAND_IN)))
        .doing("write in the cache")
}

/// The paths in a copy that its commit lacks, except the `named` files. They belong to the working
/// tree, so the commit's build must not see them.
fn untracked(copy: &Path, named: &[String], cancel: &Cancel) -> Result<Vec<String>> {
    let ignored = listed(copy, IGNORED);
    let mut all = listed(copy, IN_SUBMODULES);
    // A build may use every folder that it finds, so a new folder is hidden whole. A folder that
    // holds ignored files stays, as it does in the working tree's build.
    for name in list_untracked(copy, &["--directory"], cancel)? {
        if let Some(folder) = name.strip_suffix('/')
            && !ignored.iter().chain(named).any(|file| file.starts_with(&name))
        {
            all.push(folder.to_owned());
        }
    }
    all.extend(list_untracked(copy, &[], cancel)?);
    all.retain(|name| !named.contains(name) || ignored.contains(name));
    Ok(all)
}

fn list_untracked(folder: &Path, options: &[&str], cancel: &Cancel) -> Result<Vec<String>> {
    let names = git(folder, &[&["ls-files", "-z", "--others"], options].concat(), cancel)?;
    Ok(names.map_err(Error::failed)?.split_terminator('\0').map(str::to_owned).collect())
}
