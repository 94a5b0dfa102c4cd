//! A compiler whose project is one file. It is kept between inputs, so that the standard library is parsed once.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use kittyc_compiler::{Compiler, Environment, Files};

struct Content(PathBuf, Mutex<Vec<u8>>);

impl Files for Content {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        if path == self.0 {
            Ok(self.1.lock().unwrap().clone())
        } else {
            Err(io::ErrorKind::NotFound.into())
        }
    }

    fn list(&self, _: &Path) -> io::Result<Vec<(String, bool)>> {
        Ok(vec![])
    }
}

pub struct OneFile(Arc<Content>, Compiler);

impl OneFile {
    pub fn new(path: &str) -> OneFile {
        let content = Arc::new(Content(path.into(), Mutex::default()));
        OneFile(
            content.clone(),
            Compiler::new(content, Environment::default()),
        )
    }

    pub fn holding(&mut self, bytes: &[u8]) -> &Compiler {
        *self.0.1.lock().unwrap() = bytes.to_vec();
        self.1.refresh(|path| path == self.0.0);
        &self.1
    }
}
