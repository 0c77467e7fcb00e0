//! Notices when anything that a build took from outside its copy has changed.

use crate::Result;
use crate::os::cache;
use crate::os::scratch_dir::ScratchDir;
use crate::program::build::compiler_arg::CompilerArg;
use crate::program::build::opened::Opened;
use crate::program::build::records::Records;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// The variables that a build gets from its user, and that can lead it to other files.
const VARIABLES: [&str; 4] = ["HOME", "LD_LIBRARY_PATH", "PKG_CONFIG_PATH", "XDG_CACHE_HOME"];

/// The paths outside its copy that a build used.
#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Stamp {
    read: Vec<CompilerArg>,
    listed: Vec<CompilerArg>,
    /// A hash of their state. It is `None` if that is not known, and then the build is never reused.
    digest: Option<String>,
}

impl Stamp {
    pub fn of(opened: Option<Opened>, records: &Records, scratch_dir: &ScratchDir) -> Result<Self> {
        let (Some(opened), Ok(start)) = (opened, records.start()) else {
            return Ok(Self::default());
        };
        let root = cache::root()?;
        let mut scratch = vec![scratch_dir.folder().to_owned()];
        scratch.extend(scratch_dir.folder().canonicalize());
        let read = outside(&opened.read, &root, &scratch);
        let listed = outside(&opened.listed, &root, &scratch);
        let mut stamp =
            Self { read: CompilerArg::all(&read), listed: CompilerArg::all(listed), digest: None };
        let digest = stamp.present_state();
        // The build may have read such a file as it was before.
        let was_edited_meanwhile =
            read.iter().any(|path| !opened.written.contains(*path) && has_changed(path, start));
        stamp.digest = if was_edited_meanwhile { None } else { Some(digest) };
        Ok(stamp)
    }

    pub fn still_holds(&self) -> bool {
        self.digest.as_ref().is_some_and(|digest| *digest == self.present_state())
    }

    fn present_state(&self) -> String {
        let files: Vec<_> = self.read.iter().map(|path| state(&path.path())).collect();
        let folders: Vec<_> = self.listed.iter().map(|path| entries(&path.path())).collect();
        cache::key(format!("{:?}", (files, folders, VARIABLES.map(std::env::var_os))))
    }
}

/// The paths that are neither in the cache's entries nor in a scratch folder.
fn outside<'a>(paths: &'a BTreeSet<PathBuf>, root: &Path, scratch: &[PathBuf]) -> Vec<&'a PathBuf> {
    paths
        .iter()
        .filter(|path| !cache::is_in_an_entry(path, root))
        .filter(|path| !scratch.iter().any(|folder| path.starts_with(folder)))
        .collect()
}

/// The file's ctime. Unlike its mtime, no program can set this back.
fn last_change(metadata: &Metadata) -> SystemTime {
    let seconds = metadata.ctime().try_into().unwrap_or_default();
    SystemTime::UNIX_EPOCH + Duration::new(seconds, metadata.ctime_nsec() as u32)
}

fn has_changed(path: &Path, since: SystemTime) -> bool {
    let mut both = [path.metadata(), path.symlink_metadata()].into_iter().flatten();
    both.any(|metadata| {
        (metadata.is_file() || metadata.is_symlink()) && last_change(&metadata) > since
    })
}

/// Where a path points if it is a link, and what it leads to. A folder's date does not count,
/// as the build also looked for each file in it that matters.
fn state(path: &Path) -> String {
    let found = match path.metadata() {
        Ok(metadata) if metadata.is_file() => {
            format!("{:?}", (metadata.ino(), metadata.len(), last_change(&metadata)))
        }
        Ok(_) => format!("{:?}", path.canonicalize().ok()),
        Err(_) => String::new(),
    };
    format!("{:?} {found}", path.read_link().ok())
}

fn entries(folder: &Path) -> BTreeSet<OsString> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::program::build::opened;

    /// Runs a script as a build, with `$OUT` a folder outside it.
    fn stamp_after(script: &str, out: &Path) -> Stamp {
        let scratch_dir = ScratchDir::new(&Default::default()).unwrap();
        let records = Records(scratch_dir.path("records"));
        records.begin().unwrap();
        let line = opened::traced(&format!("OUT={}; {script}", out.display()), &records).unwrap();
        scratch_dir.run(&["sh", "-c", &line]).unwrap().unwrap();
        Stamp::of(Opened::of(&records), &records, &scratch_dir).unwrap()
    }

    #[test]
    fn any_file_that_any_process_used_counts_and_no_other() {
        let static_reader = "echo 'int open(char *, int); int main(int n, char **a) { return open(a[1], 0) < 0; }' | gcc -static -x c - -o reader";
        let cases = [
            ("echo \"#include \\\"$OUT/file\\\"\" | gcc -E -", "file"),
            ("echo \".incbin \\\"$OUT/file\\\"\" | as", "file"),
            ("echo \"all:;\ninclude $OUT/file\" | make -f -", "file"),
            ("ln -s $OUT link && cat link/file && rm link", "file"),
            ("cd $OUT && . ./file", "file"),
            (&format!("{static_reader} && ./reader $OUT/file"), "file"),
            ("test -e $OUT/new || true", "new"),
            ("echo $OUT/n*", "new"),
        ];
        for (script, changed) in cases {
            let out = tempfile::tempdir().unwrap();
            std::fs::write(out.path().join("file"), "\n").unwrap();
            std::fs::write(out.path().join("other"), "\n").unwrap();
            let stamp = stamp_after(script, out.path());
            std::fs::write(out.path().join("other"), "changed").unwrap();
            assert!(stamp.still_holds(), "{script}");
            std::fs::write(out.path().join(changed), "changed").unwrap();
            assert!(!stamp.still_holds(), "{script}");
        }
    }

    #[test]
    fn a_link_that_leads_elsewhere_counts() {
        let scripts = ["readlink $OUT/link", "realpath $OUT/link", "cd $OUT/link/inner && pwd -P"];
        for script in scripts {
            let out = tempfile::tempdir().unwrap();
            let link = out.path().join("link");
            std::fs::create_dir_all(out.path().join("one/inner")).unwrap();
            std::fs::create_dir_all(out.path().join("two/inner")).unwrap();
            std::os::unix::fs::symlink("one", &link).unwrap();
            let stamp = stamp_after(script, out.path());
            assert!(stamp.still_holds(), "{script}");
            std::fs::remove_file(&link).unwrap();
            std::os::unix::fs::symlink("two", &link).unwrap();
            assert!(!stamp.still_holds(), "{script}");
        }
    }

    #[test]
    fn a_users_file_beside_the_caches_entries_counts() {
        let entry = format!("entry-{}", cache::key(""));
        let in_cache = [format!("/c/{entry}/tree/a.h"), format!("/c/tools/{entry}/opened")];
        let others = ["/c/entry-notes/a.h", "/c/mine/a.h", "/c/tools/a.h"];
        let paths = in_cache.iter().map(PathBuf::from).chain(others.map(PathBuf::from)).collect();
        assert_eq!(outside(&paths, Path::new("/c"), &[]), others.map(Path::new));
    }

    #[test]
    fn a_build_that_was_not_traced_is_never_reused() {
        let scratch_dir = ScratchDir::new(&Default::default()).unwrap();
        let records = Records(scratch_dir.path("records"));
        records.begin().unwrap();
        assert!(!Stamp::of(Opened::of(&records), &records, &scratch_dir).unwrap().still_holds());
    }
}
