//! Running the command, and finding the real files.

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use npuscope_core::Ledger;
use serde_json::Value;

/// A temporary folder that the command runs in, so that tests can use short relative paths.
pub struct Scratch(tempfile::TempDir);

/// How one run of the command ended.
#[derive(Debug)]
pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

/// The exit status and the ledger of a run with `--json`.
#[derive(Debug)]
pub struct Answer {
    pub status: i32,
    pub ledger: Value,
}

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file, and the folders above it.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// The command, ready for arguments.
    pub fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_npuscope"));
        command.current_dir(self.0.path()).env_remove("CLICOLOR_FORCE");
        command
    }

    pub fn run(&self, arguments: &[impl AsRef<OsStr>]) -> Run {
        Run::of(self.command().args(arguments))
    }

    /// Runs with `--json`.
    pub fn json(&self, arguments: &[impl AsRef<OsStr>]) -> Answer {
        let run = Run::of(self.command().arg("--json").args(arguments));
        let ledger = serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("no ledger: {run:#?}"));
        Answer { status: run.status, ledger }
    }

    /// Writes a file and scans it.
    pub fn scan(&self, name: &str, content: impl AsRef<[u8]>) -> Answer {
        self.write(name, content);
        self.json(&["scan", name])
    }

    /// Runs a shell command that has to succeed, and returns what it printed.
    pub fn shell(&self, script: &str) -> String {
        let run = Run::of(Command::new("bash").args(["-euo", "pipefail", "-c", script]).current_dir(self.0.path()));
        assert_eq!(run.status, 0, "{script}: {}", run.stderr);
        run.stdout
    }
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
        assert!(!stderr.contains("panicked at"), "{stderr}");
        if Ledger::is_claimed_by(&output.stdout)
            && !command.get_args().any(|argument| argument.as_encoded_bytes().ends_with(b"schema"))
        {
            assert_valid(&stdout);
        }
        Self { status: output.status.code().unwrap_or_else(|| panic!("killed: {stderr}")), stdout, stderr }
    }
}

/// What boon, a JSON Schema validator that shares no code with npuscope, has against a ledger.
pub fn schema_violation(ledger: &Value) -> Option<String> {
    static SCHEMA: LazyLock<(boon::Schemas, boon::SchemaIndex)> = LazyLock::new(|| {
        let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
        compiler.add_resource("urn:ledger", Ledger::schema()).unwrap();
        let index = compiler.compile("urn:ledger", &mut schemas).unwrap();
        (schemas, index)
    });
    SCHEMA.0.validate(ledger, SCHEMA.1).err().map(|error| format!("{error:#}"))
}

/// Every ledger that a test sees has to fit the schema, and to load again.
fn assert_valid(ledger: &str) {
    assert_eq!(schema_violation(&serde_json::from_str(ledger).unwrap()), None);
    Ledger::load(ledger.as_bytes()).unwrap();
}

impl Answer {
    /// The messages of the findings with `code`.
    pub fn messages(&self, code: &str) -> Vec<&str> {
        let findings = self.list("findings").iter().filter(|finding| finding["code"] == code);
        findings.map(|finding| finding["message"].as_str().unwrap()).collect()
    }

    /// One of the ledger's lists, such as `artifacts`.
    pub fn list(&self, key: &str) -> &[Value] {
        self.ledger[key].as_array().unwrap()
    }

    pub fn facts(&self, name: &str) -> Vec<&Value> {
        self.list("facts").iter().filter(|fact| fact["name"] == name).collect()
    }

    /// The value of the first fact called `name`.
    pub fn value(&self, name: &str) -> &Value {
        &self.facts(name).first().unwrap_or_else(|| panic!("no fact {name}"))["value"]
    }

    /// The status of the first check called `name`.
    pub fn check(&self, name: &str) -> &str {
        let check = self.list("checks").iter().find(|check| check["name"] == name);
        check.unwrap_or_else(|| panic!("no check {name}: {:#}", self.ledger["checks"]))["status"].as_str().unwrap()
    }

    /// The codes of all findings, in order.
    pub fn codes(&self) -> Vec<&str> {
        self.list("findings").iter().map(|finding| finding["code"].as_str().unwrap()).collect()
    }

    /// The paths of the artifacts that were read whole.
    pub fn hashed(&self) -> Vec<&str> {
        let hashed = self.list("artifacts").iter().filter(|artifact| artifact["sha256"].is_string());
        hashed.map(|artifact| artifact["path"].as_str().unwrap()).collect()
    }

    /// Asserts that the artifact at `path` has the size and the digest of `content`.
    #[track_caller]
    pub fn assert_holds(&self, path: &str, content: &[u8]) {
        assert_eq!(self.artifact(path)["sha256"], npuscope_core::ledger::Digest::of(content).to_string(), "{path}");
        assert_eq!(self.artifact(path)["size"], content.len(), "{path}");
    }

    pub fn artifact(&self, path: &str) -> &Value {
        let artifact = self.list("artifacts").iter().find(|artifact| artifact["path"] == path);
        artifact.unwrap_or_else(|| panic!("no artifact {path}: {:#}", self.ledger["artifacts"]))
    }
}

/// A path below the folder that `variable` names. It has to exist: a real-file test never passes without its file.
fn below(variable: &str, relative: &str) -> String {
    let root = std::env::var_os(variable).unwrap_or_else(|| panic!("set {variable} to run this test"));
    let path = Path::new(&root).join(relative);
    path.canonicalize().unwrap_or_else(|error| panic!("{}: {error}", path.display())).display().to_string()
}

/// A file of the corpus of real models and configs.
pub fn corpus(relative: &str) -> String {
    below("NPUSCOPE_CORPUS", relative)
}

/// A file that was gathered from the corpus's external manifests.
pub fn external(relative: &str) -> String {
    below("NPUSCOPE_EXTERNAL", relative)
}

/// The acuitylite 6.57.1 wheel.
pub fn new_wheel() -> String {
    below("NPUSCOPE_WHEELS", "acuitylite-6.57.1-cp310-cp310-manylinux2010_x86_64.whl")
}

/// The acuitylite 6.33.0 wheel.
pub fn old_wheel() -> String {
    below("NPUSCOPE_WHEELS", "acuitylite-6.33.0-cp38-cp38-manylinux2010_x86_64.whl")
}

/// The rows of a tab-separated file with a header, as maps from column name to value.
pub fn table(path: &str) -> Vec<std::collections::HashMap<String, String>> {
    let text = fs::read_to_string(path).unwrap();
    let mut rows = text.lines().filter(|line| !line.is_empty()).map(|line| line.split('\t').map(String::from));
    let header: Vec<_> = rows.next().unwrap().collect();
    rows.map(|row| header.iter().cloned().zip(row).collect()).collect()
}

/// The absolute path of a file in `examples/`.
pub fn example(name: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().join("examples").join(name).display().to_string()
}

/// Asserts that a file in `examples/` has `content`. With `NPUSCOPE_WRITE_EXAMPLES` set, writes it first.
pub fn assert_example_is_current(name: &str, content: &[u8]) {
    if std::env::var_os("NPUSCOPE_WRITE_EXAMPLES").is_some() {
        fs::write(example(name), content).unwrap();
    }
    assert!(
        fs::read(example(name)).unwrap() == content,
        "{name} is stale; run this test with NPUSCOPE_WRITE_EXAMPLES=1"
    );
}
