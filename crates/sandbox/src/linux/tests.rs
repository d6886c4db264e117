//! These need bubblewrap, so plain `cargo test` leaves them out.

use std::{
    fs,
    net::TcpListener,
    os::unix::{fs::PermissionsExt, net::UnixListener},
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use tempfile::TempDir;

use crate::*;

/// A folder with an empty `out` and a readable `in` inside it.
struct Setting {
    root: TempDir,
    job: Job,
}

impl Setting {
    fn new() -> Self {
        let root = TempDir::new().unwrap();
        let [input, output] = ["in", "out"].map(|name| {
            let path = root.path().join(name);
            fs::create_dir(&path).unwrap();
            Mount { host: path.clone(), inside: path }
        });
        let limits = Limits { wall_time: Duration::from_secs(60), ..Limits::default() };
        Self { root, job: Job { read_only: vec![input], output: Some(output), limits, ..Job::default() } }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    fn shell(&mut self, script: &str) -> Report {
        self.job.command = ["sh", "-c", script].map(Into::into).into();
        self.job.run().unwrap()
    }

    /// Compiles and runs the body of a C `main`.
    fn program(&mut self, body: &str) -> Report {
        let headers = ["arpa/inet", "stdio", "stdlib", "string", "unistd"].map(|name| format!("#include <{name}.h>\n"));
        let (source, program) = (self.path("main.c"), self.path("in/main"));
        fs::write(&source, format!("{}int main(void) {{ {body} }}", headers.concat())).unwrap();
        assert!(Command::new("cc").arg(source).arg("-o").arg(&program).status().unwrap().success());
        self.job.command = vec![program.into()];
        self.job.run().unwrap()
    }
}

fn text(report: &Report) -> String {
    String::from_utf8_lossy(&report.log).into_owned()
}

#[test]
#[ignore = "needs bubblewrap"]
fn real_program_reads_its_input_and_writes_its_output() {
    let mut setting = Setting::new();
    fs::write(setting.path("in/a"), "data").unwrap();
    let report = setting.shell("cp ../in/a b; echo lost >/dev/null; cat /dev/null; echo out; echo err >&2; exit 7");
    assert_eq!(report, Report { end: End::Exited(7), log: b"out\nerr\n".into(), tried_network: false });
    assert_eq!(fs::read(setting.path("out/b")).unwrap(), b"data");
}

#[test]
#[ignore = "needs bubblewrap"]
fn real_program_sees_no_other_files_devices_or_variables() {
    let mut setting = Setting::new();
    fs::write(setting.path("private"), "").unwrap();
    setting.job.environment.push(("GIVEN".into(), "1".into()));
    let report =
        setting.shell("ls ..; find /dev -type c -o -type b; env | cut -d= -f1 | grep -vx -e _ -e SHLVL | sort");
    assert_eq!(text(&report), "in\nout\nGIVEN\nHOME\nLANG\nPATH\nPWD\nTMPDIR\nTZ\n");
}

#[test]
#[ignore = "needs bubblewrap"]
fn real_write_outside_the_output_folder_is_refused() {
    let mut setting = Setting::new();
    for name in ["beside", "in/planted"] {
        let path = setting.path(name);
        let report = setting.program(&format!(r#"if (!fopen({path:?}, "w")) {{ perror("open"); return 1; }}"#));
        assert_eq!((report.end, &*text(&report)), (End::Exited(1), "open: Read-only file system\n"));
        assert!(!path.exists());
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn real_connection_to_a_loopback_listener_is_refused() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    let report = Setting::new().program(&format!(
        "struct sockaddr_in to = {{ AF_INET, htons({port}), {{ htonl(INADDR_LOOPBACK) }} }};
         return connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&to, sizeof to) != 0;"
    ));
    assert_eq!((report.end, report.tried_network), (End::Exited(1), true));
    assert!(listener.accept().is_err());
}

#[test]
#[ignore = "needs bubblewrap"]
fn real_endless_loop_is_stopped_and_no_process_survives() {
    let mut setting = Setting::new();
    setting.job.limits.wall_time = Duration::from_millis(300);
    assert_eq!(setting.program("for (;;);").end, End::Stopped(Limit::WallTime));

    // A process that has left its parent and its session ends too, at the deadline and at a normal end.
    let daemon = "if (fork() == 0) { setsid(); for (;;) pause(); }";
    for (rest, end) in [("for (;;) pause();", End::Stopped(Limit::WallTime)), ("", End::Exited(0))] {
        assert_eq!(setting.program(&format!("{daemon} {rest}")).end, end);
        assert!(!is_running(&setting.path("in/main")));
        setting.job.limits.wall_time = Duration::from_secs(60);
    }
}

fn is_running(program: &Path) -> bool {
    let mut processes = fs::read_dir("/proc").unwrap().flatten();
    let name = program.as_os_str().as_encoded_bytes();
    processes.any(|process| fs::read(process.path().join("cmdline")).is_ok_and(|line| line.starts_with(name)))
}

#[test]
#[ignore = "needs bubblewrap"]
fn real_memory_hog_is_stopped_even_when_split_over_processes() {
    let mut setting = Setting::new();
    setting.job.limits.memory = 64 << 20;
    let hog = |megabytes| format!("for (int i = 0; i < {megabytes}; i++) memset(malloc(1 << 20), 1, 1 << 20);");
    assert_eq!(setting.program(&format!("{} pause();", hog(500))).end, End::Stopped(Limit::Memory));
    assert_eq!(setting.program(&format!("fork(); fork(); {} pause();", hog(30))).end, End::Stopped(Limit::Memory));
    assert_eq!(setting.program(&format!("{} fork(); fork(); usleep(100000);", hog(30))).end, End::Exited(0));
}

#[test]
#[ignore = "needs bubblewrap"]
fn real_surplus_of_processes_is_stopped() {
    let mut setting = Setting::new();
    setting.job.limits.processes = 8;
    assert_eq!(setting.program("for (int i = 0; i < 12 && fork(); i++); pause();").end, End::Stopped(Limit::Processes));
}

#[test]
#[ignore = "needs bubblewrap"]
fn real_surplus_of_output_is_stopped() {
    for script in ["yes > a", "for f in a b c; do yes | head -c 400000 > $f; done", "yes"] {
        let mut setting = Setting::new();
        setting.job.limits.output = 1_000_000;
        assert_eq!(setting.shell(script).end, End::Stopped(Limit::Output), "{script}");
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn real_output_is_left_for_its_owner_to_move_and_remove() {
    let mut setting = Setting::new();
    let report = setting.shell("umask 22; mkdir d; touch d/a b; chmod 0 d/a; chmod 4755 b; chmod 555 d");
    let mode = |name| fs::metadata(setting.path(name)).unwrap().permissions().mode() & 0o5777;
    assert_eq!((report.end, ["out/d", "out/d/a", "out/b"].map(mode)), (End::Exited(0), [0o755, 0o400, 0o755]));
}

#[test]
#[ignore = "needs bubblewrap"]
fn real_missing_program_is_not_taken_for_a_failed_one() {
    let job = Job { command: vec!["no-such-program".into()], ..Job::default() };
    assert!(matches!(job.run(), Err(Error::NotStarted(reason)) if reason.starts_with("no-such-program")));
}

#[test]
fn the_hosts_root_cannot_be_an_input() {
    let job = Job { read_only: vec![Mount { host: "/".into(), inside: "/".into() }], ..Job::default() };
    assert!(matches!(job.run(), Err(Error::Reserved(..))));
}

#[test]
fn an_input_that_holds_a_socket_is_refused() {
    let setting = Setting::new();
    let _listener = UnixListener::bind(setting.path("in/socket")).unwrap();
    assert!(matches!(setting.job.run(), Err(Error::LeadsOutside(path)) if path == setting.path("in/socket")));
}
