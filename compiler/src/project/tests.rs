//! What an edit does not recompute, and what start-up takes on trust.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::*;

#[derive(Default)]
struct Memory(Mutex<BTreeMap<PathBuf, String>>);

impl Files for Memory {
    fn read(&self, path: &Path) -> std::io::Result<Vec<u8>> {
        self.0
            .lock()
            .unwrap()
            .get(path)
            .map(|text| text.clone().into_bytes())
            .ok_or(std::io::ErrorKind::NotFound.into())
    }

    fn list(&self, folder: &Path) -> std::io::Result<Vec<(String, bool)>> {
        Ok(database::children(
            self.0.lock().unwrap().keys().map(PathBuf::as_path),
            folder,
        ))
    }
}

#[test]
fn editing_one_mission_recompiles_neither_the_others_nor_the_policies() {
    let files = Arc::new(Memory::default());
    let executed = Arc::new(Mutex::new(Vec::new()));
    let write = |path: &str, text: &str| {
        files
            .0
            .lock()
            .unwrap()
            .insert(Path::new("/p/.kittify").join(path), text.to_owned())
    };
    let mission = "steps: [{id: a, title: A, run: x, when: ON}, {id: retrospective, title: R}]";
    for (path, text) in [
        ("missions/a/mission.yaml", mission),
        ("missions/b/mission.yaml", mission),
        ("policy/p.kitty", "let ON = true"),
    ] {
        write(path, text);
    }
    let log = executed.clone();
    let storage = salsa::Storage::new(Some(Box::new(move |event| {
        if let salsa::EventKind::WillExecute { database_key } = event.kind {
            log.lock().unwrap().extend(
                format!("{database_key:?}")
                    .split('(')
                    .next()
                    .map(str::to_owned),
            );
        }
    })));
    let mut compiler = Compiler {
        prover: None,
        db: Database::new(
            files.clone(),
            Environment {
                root: "/p".into(),
                ..Environment::default()
            },
            storage,
        ),
    };
    let mut rerun = || {
        compiler.refresh(|_| true);
        assert_eq!(compiler.check_project(), []);
        let mut queries = std::mem::take(&mut *executed.lock().unwrap());
        queries.sort();
        queries
    };
    rerun();
    assert_eq!(rerun(), [""; 0]);
    write(
        "missions/a/mission.yaml",
        &mission.replace("title: A", "title: B"),
    );
    assert_eq!(rerun(), ["document", "is_present", "mission"]);
    write("policy/p.kitty", "let ON = false");
    assert_eq!(rerun(), ["mission", "mission", "module", "policy"]);
}

#[test]
fn the_standard_librarys_patterns_compile() {
    let call = regex::Regex::new(r"matches\(\s*'([^']*)'").unwrap();
    let texts = || stdlib_files().iter().map(|(_, text)| *text);
    let patterns: Vec<_> = texts().flat_map(|text| call.captures_iter(text)).collect();
    let calls: usize = texts().map(|text| text.matches("matches(").count()).sum();
    assert_eq!(patterns.len(), calls, "write each pattern in single quotes");
    for pattern in patterns {
        regex::bytes::Regex::new(&pattern[1]).unwrap();
    }
}
