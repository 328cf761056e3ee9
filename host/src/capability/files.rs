//! The `files` capability: one directory that no path or link can leave.

use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, OpenOptions};

use super::Access;
use crate::schema::Fault;

const MAX_READ: u32 = 64 << 20;

/// `None` when only looking and the directory does not exist.
pub struct Files(Option<Dir>);

impl Files {
    pub(super) fn open(path: &Path, access: Access) -> Result<Self, Fault> {
        let made = if access == Access::Write { std::fs::create_dir_all(path) } else { Ok(()) };
        let opened = made.and_then(|()| found(Dir::open_ambient_dir(path, cap_std::ambient_authority())));
        opened.map(Self).map_err(|error| Fault::halt(format!("cannot open the folder {}: {error}", path.display())))
    }

    fn at<T>(&self, path: &str, act: impl FnOnce(Option<&Dir>) -> io::Result<T>) -> Result<T, Fault> {
        act(self.0.as_ref()).map_err(|error| Fault::halt(format!("file {path}: {error}")))
    }

    pub fn entries(&self, folder: &str) -> Result<Vec<String>, Fault> {
        self.at(folder, |dir| {
            let mut names = Vec::new();
            for entry in
                found(exists(dir).and_then(|dir| dir.read_dir(Path::new(".").join(folder))))?.into_iter().flatten()
            {
                let entry = entry?;
                names.push(
                    entry.file_name().to_string_lossy().into_owned()
                        + if entry.file_type()?.is_dir() { "/" } else { "" },
                );
            }
            names.sort();
            Ok(names)
        })
    }

    pub fn size(&self, path: &str) -> Result<Option<u64>, Fault> {
        self.at(path, |dir| found(exists(dir).and_then(|dir| dir.metadata(path)).map(|metadata| metadata.len())))
    }

    pub fn read(&self, path: &str, start: u64, count: u32) -> Result<Vec<u8>, Fault> {
        self.at(path, |dir| {
            let (mut file, mut bytes) = (exists(dir)?.open(path)?, Vec::new());
            file.seek(SeekFrom::Start(start))?;
            file.take(count.min(MAX_READ).into()).read_to_end(&mut bytes).map(|_| bytes)
        })
    }

    pub fn append(&self, path: &str, data: &[u8]) -> Result<(), Fault> {
        let mut file = self.open_to_append(path)?;
        self.at(path, |_| file.write_all(data))
    }

    pub(super) fn open_to_append(&self, path: &str) -> Result<std::fs::File, Fault> {
        let open = |dir: &Dir| dir.open_with(path, OpenOptions::new().create(true).append(true));
        self.at(path, |dir| Ok(open(with_folder(dir, path)?)?.into_std()))
    }

    pub(super) fn make_folder(&self, path: &str) -> Result<(), Fault> {
        self.at(path, |dir| exists(dir)?.create_dir_all(path).and_then(|()| sync_folders(exists(dir)?, path)))
    }

    pub fn sync(&self, path: &str) -> Result<(), Fault> {
        self.at(path, |dir| exists(dir)?.open(path)?.sync_all().and_then(|()| sync_folders(exists(dir)?, path)))
    }

    /// Writes under another name, then links, which is atomic and fails if the name is taken.
    pub fn create_new(&self, path: &str, data: &[u8]) -> Result<bool, Fault> {
        self.at(path, |dir| {
            let dir = with_folder(dir, path)?;
            let staged = format!(".penstock-{:016x}.tmp", fastrand::u64(..));
            let mut file = dir.open_with(&staged, OpenOptions::new().create_new(true).write(true))?;
            let linked =
                file.write_all(data).and_then(|()| file.sync_all()).and_then(|()| dir.hard_link(&staged, dir, path));
            dir.remove_file(&staged)?;
            match linked {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
                linked => linked.and_then(|()| sync_folders(dir, path)).map(|()| true),
            }
        })
    }

    pub fn rename(&self, source: &str, target: &str) -> Result<bool, Fault> {
        self.at(target, |dir| {
            let dir = with_folder(dir, target)?;
            Ok(found(dir.rename(source, dir, target).and_then(|()| sync_folders(dir, target)))?.is_some())
        })
    }

    pub fn remove(&self, path: &str) -> Result<bool, Fault> {
        self.at(path, |dir| Ok(found(exists(dir).and_then(|dir| dir.remove_file(path)))?.is_some()))
    }
}

/// For the host's own use: every file under a folder, sorted. None if it cannot be read.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries
        .flat_map(|entry| {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                files_under(&entry.path())
            } else {
                vec![entry.path()]
            }
        })
        .collect();
    paths.sort();
    paths
}

fn exists(dir: Option<&Dir>) -> io::Result<&Dir> {
    dir.ok_or_else(|| ErrorKind::NotFound.into())
}

fn found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

fn with_folder<'d>(dir: Option<&'d Dir>, path: &str) -> io::Result<&'d Dir> {
    let dir = exists(dir)?;
    Path::new(path).parent().map_or(Ok(()), |folder| dir.create_dir_all(folder)).map(|()| dir)
}

/// A file is durable only once every folder above it is.
fn sync_folders(dir: &Dir, path: &str) -> io::Result<()> {
    Path::new(path).ancestors().skip(1).try_for_each(|folder| dir.open(Path::new(".").join(folder))?.sync_all())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_made_once_renamed_and_listed() {
        let folder = tempfile::tempdir().unwrap();
        let files = Files::open(&folder.path().join("out"), Access::Write).unwrap();
        assert!(files.create_new("log/1", b"first").unwrap() && !files.create_new("log/1", b"second").unwrap());
        files
            .append("staged", b"ab")
            .and_then(|()| files.append("staged", b"cd"))
            .and_then(|()| files.sync("staged"))
            .unwrap();
        assert!(files.rename("staged", "rows/a").unwrap() && !files.rename("staged", "rows/b").unwrap());
        assert_eq!([files.read("log/1", 0, 99).unwrap(), files.read("rows/a", 1, 2).unwrap()], [&b"first"[..], b"bc"]);
        assert_eq!(files.entries("").unwrap(), ["log/", "rows/"]);
        assert!(files.remove("rows/a").unwrap() && files.size("rows/a").unwrap().is_none());
    }

    #[test]
    fn no_path_or_link_leaves_the_directory() {
        let folder = tempfile::tempdir().unwrap();
        let (inside, outside) = (folder.path().join("out"), folder.path().join("other"));
        let files = Files::open(&inside, Access::Write).unwrap();
        std::fs::write(&outside, "kept").unwrap();
        std::os::unix::fs::symlink(folder.path(), inside.join("link")).unwrap();
        for path in ["../other", "link/other", outside.to_str().unwrap()] {
            assert!(
                files.read(path, 0, 9).is_err() && files.append(path, b"x").is_err() && files.remove(path).is_err(),
                "{path}"
            );
        }
        assert_eq!(std::fs::read(outside).unwrap(), b"kept");
    }
}
