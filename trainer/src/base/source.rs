//! Where a model's files come from: a folder, or the hub through its cache.

use std::path::{Path, PathBuf};

use hub::Repository;

use crate::error::{Result, refuse};

pub enum Source {
    Folder(PathBuf),
    Hub(Repository),
}

impl Source {
    pub fn open(name: &str, commit: Option<&str>) -> Result<Self> {
        if Path::new(name).is_dir() {
            return Ok(Self::Folder(name.into()));
        }
        if !hub::is_id(name) {
            refuse!(
                "the model {name:?} is not a folder. Give --model a folder with config.json, or a hub id (owner/name)"
            );
        }
        Ok(Self::Hub(Repository::open(name, commit)?))
    }

    /// `preferred`, or else `other`. A file that is already here needs no network.
    pub fn either(&self, preferred: &str, other: &str) -> Result<PathBuf> {
        let folder = match self {
            Self::Folder(folder) => folder,
            Self::Hub(repository) => repository.folder(),
        };
        if let Some(here) =
            [preferred, other].map(|name| folder.join(name)).into_iter().find(|path| path.is_file())
        {
            return Ok(here);
        }
        let Self::Hub(repository) = self else {
            refuse!("{} has no {preferred}. Give --model a folder that transformers saved", folder.display());
        };
        match repository.fetch(preferred) {
            Err(hub::Error::Missing(_)) if other != preferred => Ok(repository.fetch(other)?),
            fetched => Ok(fetched?),
        }
    }

    pub fn file(&self, name: &str) -> Result<PathBuf> {
        self.either(name, name)
    }

    pub fn commit(&self) -> Option<String> {
        match self {
            Self::Folder(_) => None,
            Self::Hub(repository) => Some(repository.commit().to_owned()),
        }
    }
}
