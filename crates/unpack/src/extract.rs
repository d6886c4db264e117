//! Writing members to disk, never outside the output folder and never through a link.
//!
//! Everything goes to a fresh private folder, and links are made last, so no member can redirect another.

use std::{
    fs::{self, File},
    io,
    path::{Component, Path, PathBuf},
};

use bytes::Bytes;
use npuscope_ledger::{Digest, PATH_SEPARATOR, text::escapes_its_folder};

use crate::{
    Input, Inspector, Names, Problem, Unpacker,
    entry::{Content, Data, Entry, Sink, Stop, without_dot},
    limits::Budget,
    locate::{Target, read_members},
    output,
    stream::{self, Watched},
};

/// Ends the name of the folder that a nested container is unpacked to, beside the container itself.
const UNPACKED: &str = ".unpacked";

/// What an extraction did.
#[derive(Debug, Default)]
pub struct Extracted {
    /// The files and links that were written.
    pub written: Vec<Written>,
    /// What was left out or is odd, by path.
    pub problems: Vec<(String, Problem)>,
}

/// A file or link that was written.
#[derive(Debug)]
pub struct Written {
    /// Where it came from, as a ledger gives it.
    pub path: String,
    /// Its length.
    pub size: u64,
    /// Its digest; `None` for a link.
    pub sha256: Option<Digest>,
    /// What a link points at.
    pub link: Option<String>,
}

impl<I: Inspector> Unpacker<'_, I> {
    /// Writes a member as the file `out`, and anything else as its members below the folder `out`.
    ///
    /// With `recursive`, a member is opened too, and so is each container below, into a folder beside it.
    pub fn extract(&self, input: &Input, out: &Path, recursive: bool) -> io::Result<Extracted> {
        let (bytes, prefix) = match &input.target {
            Target::Directory(_) => return Err(io::Error::other("the input is a folder already; name a file in it")),
            Target::File(bytes) if input.is_member && !recursive => return extract_one(input, bytes, out),
            Target::File(bytes) => (bytes, ""),
            Target::Folder { archive, prefix } => (archive, prefix.as_str()),
        };
        let stem = match &input.target {
            Target::Folder { .. } if prefix.is_empty() => input.path.clone(),
            Target::Folder { .. } => format!("{}/", input.path),
            _ => format!("{}{PATH_SEPARATOR}", input.path),
        };
        output::write_folder(out, |root| {
            let budget = self.budget(bytes.len());
            let mut job =
                Job { unpacker: self, root, budget: &budget, recursive, links: Vec::new(), done: Extracted::default() };
            job.unpack(
                &Level {
                    name: input.file_name(),
                    path: &input.path,
                    stem: &stem,
                    prefix,
                    folder: Path::new(""),
                    depth: 0,
                },
                bytes,
            )?;
            job.make_links()?;
            match job.done {
                done if done.written.is_empty() && done.problems.is_empty() => {
                    Err(io::Error::other("the input holds no members"))
                }
                done => Ok(done),
            }
        })
    }
}

fn extract_one(input: &Input, bytes: &Bytes, out: &Path) -> io::Result<Extracted> {
    let name = relative_path(input.file_name()).filter(|_| out.is_dir());
    let out = name.map_or_else(|| out.into(), |name| out.join(name));
    output::write(&out, bytes)?;
    if input.executable && out.is_file() {
        make_executable(&File::open(&out)?)?;
    }
    let written =
        Written { path: input.path.clone(), size: bytes.len() as u64, sha256: Some(Digest::of(bytes)), link: None };
    Ok(Extracted { written: vec![written], problems: Vec::new() })
}

struct Job<'a, I> {
    unpacker: &'a Unpacker<'a, I>,
    root: &'a Path,
    budget: &'a Budget,
    recursive: bool,
    links: Vec<Link>,
    done: Extracted,
}

/// One container that is being written.
struct Level<'a> {
    name: &'a str,
    path: &'a str,
    /// What comes before a member's name in its path.
    stem: &'a str,
    /// Only members below this folder of the container are written.
    prefix: &'a str,
    /// Where they go, below the root.
    folder: &'a Path,
    depth: usize,
}

struct Link {
    path: String,
    place: PathBuf,
    target: String,
    /// For a hard link, the file below the root that it is another name of.
    original: Option<PathBuf>,
}

impl<I: Inspector> Job<'_, I> {
    fn unpack(&mut self, level: &Level, bytes: &Bytes) -> io::Result<()> {
        let (inspector, budget) = (self.unpacker.inspector, self.budget);
        let mut writer = Writer { job: self, level, names: Names::default(), failure: None };
        read_members(inspector, level.name, bytes, budget, &mut writer);
        writer.failure.map_or(Ok(()), Err)
    }

    /// Creates the folders above `place` and then `place` itself. A name that the disk refuses is the member's problem.
    fn create<T>(&self, place: &Path, create: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<Result<T, Problem>> {
        use io::ErrorKind::{AlreadyExists, InvalidFilename, InvalidInput, NotADirectory, NotFound, Unsupported};
        let full = self.root.join(place);
        let is_link = |above: &Path| self.root.join(above).is_symlink();
        if place.ancestors().skip(1).any(is_link) {
            return Ok(Err(Problem::NotWritten("it lies below a link".into())));
        }
        match full.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| create(&full)) {
            Err(error)
                if matches!(
                    error.kind(),
                    AlreadyExists | NotADirectory | InvalidFilename | InvalidInput | NotFound | Unsupported
                ) =>
            {
                Ok(Err(Problem::NotWritten(error.to_string())))
            }
            created => created.map(Ok),
        }
    }

    fn write_file(
        &self,
        place: &Path,
        data: Data,
        executable: bool,
    ) -> io::Result<Result<(u64, Option<Digest>), Problem>> {
        let mut file = match self.create(place, |full| File::create_new(full))? {
            Ok(file) => file,
            Err(problem) => return Ok(Err(problem)),
        };
        let written = data.open(self.budget, |content| {
            let size = if let Content::Stream { size, .. } = content { size } else { None };
            let mut content = Watched::new(content.into_reader(), size).hashing(true);
            stream::copy(&mut content, &mut file)?;
            io::Result::Ok(content.finish().map(|sha256| (content.position, sha256)))
        })?;
        match written {
            Err(_) => fs::remove_file(self.root.join(place))?,
            Ok(_) if executable => make_executable(&file)?,
            Ok(_) => {}
        }
        Ok(written)
    }

    /// Hard links come first, while no symbolic link exists that could redirect them.
    fn make_links(&mut self) -> io::Result<()> {
        let mut links = std::mem::take(&mut self.links);
        links.sort_by_key(|link| link.original.is_none());
        for Link { path, place, target, original } in links {
            let made = match original.map(|original| self.root.join(original)) {
                Some(original) if original.is_file() => self.create(&place, |full| fs::hard_link(original, full))?,
                Some(_) => Err(Problem::NotWritten(format!("it is another name of {target:?}, which was not written"))),
                None => self.create(&place, |full| symlink(&target, full))?,
            };
            match made {
                Ok(()) => self.done.written.push(Written { path, size: 0, sha256: None, link: Some(target) }),
                Err(problem) => self.done.problems.push((path, problem)),
            }
        }
        Ok(())
    }
}

/// The sink that writes one container's members.
struct Writer<'w, 'a, I> {
    job: &'w mut Job<'a, I>,
    level: &'w Level<'w>,
    names: Names,
    failure: Option<io::Error>,
}

impl<I: Inspector> Writer<'_, '_, I> {
    fn write(&mut self, name: &str, path: &str, entry: Entry) -> io::Result<Option<Problem>> {
        let Some(place) = relative_path(name).map(|name| self.level.folder.join(name)) else {
            return Ok(Some(Problem::NotWritten("its name is not a path inside the output folder".into())));
        };
        let (target, original) = match entry {
            Entry::File { data, executable } => {
                let (size, sha256) = match self.job.write_file(&place, data, executable)? {
                    Ok(written) => written,
                    Err(problem) => return Ok(Some(problem)),
                };
                self.job.done.written.push(Written { path: path.into(), size, sha256, link: None });
                return if self.job.recursive { self.open_nested(name, path, &place) } else { Ok(None) };
            }
            Entry::Symlink(target) if stays_inside(&place, &target) => (target, None),
            Entry::Symlink(target) => return Ok(Some(Problem::UnsafePath(target))),
            Entry::Hardlink(target) => {
                match without_dot(&target).strip_prefix(self.level.prefix).and_then(relative_path) {
                    Some(original) => (target, Some(self.level.folder.join(original))),
                    None => {
                        return Ok(Some(Problem::NotWritten(format!(
                            "it is another name of {target:?}, which lies outside"
                        ))));
                    }
                }
            }
            Entry::Device => return Ok(None),
            Entry::Unreadable(problem) => return Ok(Some(problem)),
        };
        self.job.links.push(Link { path: path.into(), place, target, original });
        Ok(None)
    }

    fn open_nested(&mut self, name: &str, path: &str, place: &Path) -> io::Result<Option<Problem>> {
        let (budget, depth) = (self.job.budget, self.level.depth + 1);
        let bytes = budget.memory.read_file(&self.job.root.join(place))?;
        if depth >= budget.limits.depth {
            return Ok(crate::sniff::Container::sniff(&bytes).map(|_| Problem::Depth(budget.limits.depth)));
        }
        let mut folder = place.as_os_str().to_owned();
        folder.push(UNPACKED);
        let stem = &format!("{path}{PATH_SEPARATOR}");
        self.job.unpack(&Level { name, path, stem, prefix: "", folder: folder.as_ref(), depth }, &bytes)?;
        Ok(None)
    }
}

impl<I: Inspector> Sink for Writer<'_, '_, I> {
    fn entry(&mut self, name: &[u8], entry: Entry) -> Result<(), Stop> {
        self.job.budget.add_member()?;
        let (name, mut problems) = self.names.of_member(name);
        let Some(name) = name.strip_prefix(self.level.prefix) else { return Ok(()) };
        let path = format!("{}{name}", self.level.stem);
        match self.write(name, &path, entry) {
            Ok(problem) => problems.extend(problem),
            Err(failure) => {
                self.failure = Some(failure);
                return Err(Stop::Satisfied);
            }
        }
        let is_exhausted = problems.iter().any(Problem::is_exhaustion);
        self.job.done.problems.extend(problems.into_iter().map(|problem| (path.clone(), problem)));
        if is_exhausted { Err(Stop::Satisfied) } else { Ok(()) }
    }

    fn problem(&mut self, problem: Problem) {
        self.job.done.problems.push((self.level.path.into(), problem));
    }
}

/// `name` as a path of plain components, or `None` if it would leave the folder or names nothing.
fn relative_path(name: &str) -> Option<PathBuf> {
    let parts = || Path::new(name).components().filter(|part| *part != Component::CurDir);
    let is_plain = !escapes_its_folder(name) && parts().all(|part| matches!(part, Component::Normal(_)));
    (is_plain && parts().next().is_some()).then(|| parts().collect())
}

/// Whether a link at `place` leads to somewhere below the root. `..` may only lead the target: after a name, which
/// could be a link itself, there is no telling where it goes.
fn stays_inside(place: &Path, target: &str) -> bool {
    let parts = || Path::new(target).components().filter(|part| *part != Component::CurDir);
    let climbs = parts().take_while(|part| *part == Component::ParentDir).count();
    climbs < place.components().count() && parts().skip(climbs).all(|part| matches!(part, Component::Normal(_)))
}

#[cfg(unix)]
use std::os::unix::fs::symlink;

#[cfg(not(unix))]
fn symlink(_: &str, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Whoever may read the file may run it.
#[cfg(unix)]
fn make_executable(file: &File) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    let mode = file.metadata()?.permissions().mode();
    file.set_permissions(fs::Permissions::from_mode(mode | (mode & 0o444) >> 2))
}

#[cfg(not(unix))]
fn make_executable(_: &File) -> io::Result<()> {
    Ok(())
}
