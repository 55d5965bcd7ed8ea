//! Where a model's files come from: a folder, or the hub through its cache.

use std::path::{Path, PathBuf};

use hub::Repository;
use support::{Result, refuse};

pub enum Source {
    Folder(PathBuf),
    Hub(Repository),
}

impl Source {
    /// `commit` wins over a revision in `name`.
    pub fn open(name: &str, commit: Option<&str>) -> Result<Self> {
        if Path::new(name).is_dir() {
            return Ok(Self::Folder(name.into()));
        }
        let Some((id, revision)) = hub::id_and_revision(name) else {
            refuse!(
                "the model {name:?} is not a folder. Give --model a folder with config.json, or a hub id (owner/name or owner/name@revision)"
            );
        };
        Ok(Self::Hub(Repository::open(id, commit.or(revision))?))
    }

    /// With no request to the hub.
    pub fn cached(name: &str) -> Option<Self> {
        let of_the_hub = || {
            hub::id_and_revision(name)
                .and_then(|(id, revision)| Repository::cached(id, revision))
                .map(Self::Hub)
        };
        if Path::new(name).is_dir() { Some(Self::Folder(name.into())) } else { of_the_hub() }
    }

    /// Without a revision.
    pub fn name(&self) -> String {
        match self {
            Self::Folder(folder) => folder.display().to_string(),
            Self::Hub(repository) => repository.id().to_owned(),
        }
    }

    fn folder(&self) -> &Path {
        match self {
            Self::Folder(folder) => folder,
            Self::Hub(repository) => repository.folder(),
        }
    }

    /// Whether the file is here already.
    pub fn has(&self, name: &str) -> bool {
        self.folder().join(name).is_file()
    }

    /// `None` if the model has no such file.
    pub fn optional(&self, name: &str) -> Result<Option<PathBuf>> {
        match self {
            Self::Folder(folder) => Ok(self.has(name).then(|| folder.join(name))),
            Self::Hub(repository) => Ok(repository.fetch_optional(name)?),
        }
    }

    pub fn file(&self, name: &str) -> Result<PathBuf> {
        match self {
            Self::Hub(repository) => Ok(repository.fetch(name)?),
            Self::Folder(folder) if self.has(name) => Ok(folder.join(name)),
            Self::Folder(folder) => {
                refuse!("{} has no {name}. Give --model a folder that transformers saved", folder.display())
            }
        }
    }

    pub fn commit(&self) -> Option<String> {
        match self {
            Self::Folder(_) => None,
            Self::Hub(repository) => Some(repository.commit().to_owned()),
        }
    }
}
