//! `--html`. The `real_*` tests open the pages in headless Chromium.

use std::process::Command;

use npuscope_fixtures::{archive::zip, q7::Library};

use crate::support::{Run, Scratch, corpus, new_wheel};

const NAMES: [&str; 3] =
    ["<img src=x onerror=alert(1)>.so", "a/</script><!--<script>", "a/\"quoted\" &amp; \u{202e}turned"];

/// The report of a scan of custom ops with awkward names.
fn awkward_report(scratch: &Scratch) -> String {
    let library = Library::custom_op(1).build();
    scratch.write("<b>.zip", zip(&NAMES.map(|name| (name, &library[..]))));
    report(scratch, &["scan", "<b>.zip"])
}

/// The page that a command writes, which must leave its output and its status as they are.
fn report(scratch: &Scratch, arguments: &[&str]) -> String {
    let (plain, with) = (scratch.run(arguments), scratch.run(&[arguments, &["--html", "report.html"]].concat()));
    assert_eq!((with.status, with.stdout), (plain.status, plain.stdout));
    String::from_utf8(scratch.read("report.html")).unwrap()
}

/// Opens `page` from a file, and returns its document as it then stands and what it wrote to the console.
fn open(scratch: &Scratch, page: &str) -> (String, Vec<String>) {
    let path = scratch.write("page.html", page);
    let mut browser = Command::new("chromium");
    browser.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
    ]);
    browser.args(["--disable-component-update", "--disable-sync", "--enable-logging=stderr", "--dump-dom"]);
    // Chromium does not start as root with its sandbox on.
    browser.args((scratch.shell("id -u").trim() == "0").then_some("--no-sandbox"));
    browser.arg(format!("--user-data-dir={}", scratch.path("profile").display()));
    let run = Run::of(browser.arg(format!("file://{}", path.display())));
    assert_eq!(run.status, 0, "{}", run.stderr);
    (run.stdout, run.stderr.lines().filter(|line| line.contains(":CONSOLE")).map(String::from).collect())
}

/// What a reader sees after `actions`, a script. The page's policy is taken out, since it would refuse that script.
fn text_after(scratch: &Scratch, page: &str, actions: &str) -> String {
    let open_page: Vec<_> = page.lines().filter(|line| !line.contains("Content-Security-Policy")).collect();
    let driver = format!(
        "<script>
        const search = (id, words) => {{
          const box = document.querySelector(`#${{id}} [type=search]`);
          box.value = words;
          box.dispatchEvent(new Event('input'));
        }};
        const unfold = (id) => {{
          for (let item; (item = document.querySelector(`#${{id}} details:not([open])`)); ) {{
            item.open = true;
            item.dispatchEvent(new Event('toggle'));
          }}
        }};
        {actions};
        const made = document.querySelectorAll('img, b').length;
        document.documentElement.textContent = encodeURIComponent(`${{made}} injected\\n${{document.body.innerText}}`);
        </script>"
    );
    let (document, console) = open(scratch, &(open_page.join("\n") + &driver));
    assert_eq!(console, [""; 0]);
    let mut pieces = document.split('%');
    let first = pieces.next().unwrap().bytes();
    let rest =
        pieces.flat_map(|piece| [u8::from_str_radix(&piece[..2], 16).unwrap()].into_iter().chain(piece[2..].bytes()));
    String::from_utf8(first.chain(rest).collect()).unwrap()
}

#[test]
fn names_from_a_file_never_become_markup() {
    let page = awkward_report(&Scratch::new());
    assert!(
        page.contains("&lt;img src=x") && !page.contains("<img") && !page.contains("<b>") && !page.contains("<!--")
    );
    assert_eq!((page.matches("<script").count(), page.matches("</script>").count()), (2, 2));
}

#[test]
fn each_command_gets_the_parts_that_suit_it() {
    let scratch = Scratch::new();
    scratch.write("op_cpu2.so", Library::custom_op(2).build());
    scratch.write("model.nb", npuscope_fixtures::nbg::Model::new(0x1_0011, 0x88).build());
    for chip in ["VIM3", "VIM3L"] {
        scratch.write(
            chip.to_lowercase().replace("vim", "profile").as_str(),
            scratch.run(&["chip", chip, "--json"]).stdout,
        );
    }
    for (arguments, sections) in [
        ("chip trn2", "answer chips cores facts"),
        ("diff profile3 profile3l", "answer chips checks findings facts"),
        ("check op_cpu2.so --chip trn1 --core 0", "answer cores files checks findings facts"),
        ("show model.nb", "answer layers files facts"),
    ] {
        let page = report(&scratch, &arguments.split(' ').collect::<Vec<_>>());
        let ids = page.split("<section id=\"").skip(1).map(|rest| rest.split('"').next().unwrap());
        assert_eq!(ids.collect::<Vec<_>>().join(" "), sections, "{arguments}");
    }
    assert_eq!(scratch.run(&["chip", "trn1", "--html", "op_cpu2.so/below"]).status, 2);
}

#[test]
#[ignore = "needs chromium"]
fn real_browser_shows_names_as_text_and_evidence_on_a_click() {
    let scratch = Scratch::new();
    let text = text_after(&scratch, &awkward_report(&scratch), "unfold('files')");
    for expected in
        ["0 injected", NAMES[0], NAMES[1], "\\u{202e}turned", "static-verified; confidence high", "bytes at 0x0 of"]
    {
        assert!(text.contains(expected), "{expected}: {text}");
    }
}

#[test]
#[ignore = "needs chromium and NPUSCOPE_CORPUS"]
fn real_browser_compares_chips_and_colours_layers() {
    let scratch = Scratch::new();
    let text = text_after(&scratch, &report(&scratch, &["chip", "VIM3"]), "search('chips', 'NNCoreCount_INT8')");
    assert!(text.contains("\tVIM3\tS905D3\ti.MX 8M Plus") && text.contains("NNCoreCount_INT8\t8\t2\t6"), "{text}");

    let model = corpus("nbg/mobilenet_ssd_uint8.nb");
    let layers = scratch.json(&["show", &model]).value("nbg.layers").as_array().unwrap().len();
    let (document, console) = open(&scratch, &report(&scratch, &["show", &model]));
    assert_eq!((document.matches("<i title=\"").count(), console), (layers, vec![]));
    assert!(document.contains(": NN\" style=\"background:var(--green)"));
}

/// The page's policy turns any request into a console error.
#[test]
#[ignore = "needs chromium and NPUSCOPE_WHEELS"]
fn real_browser_opens_the_wheels_report_with_no_error_and_no_request() {
    let scratch = Scratch::new();
    scratch.run(&["scan", &new_wheel(), "--html", "wheel.html"]);
    let page = String::from_utf8(scratch.read("wheel.html")).unwrap();
    assert!(page.len() < 5_000_000);
    let (document, console) = open(&scratch, &page);
    assert!(console.is_empty() && document.contains("<span class=\"strong\">acuitylib/</span>"), "{console:?}");
    let (_, console) = open(&scratch, &format!("{page}<img src=\"beside.png\">"));
    assert_eq!(console.len(), 1, "a request would show");
    assert!(text_after(&scratch, &page, "search('files', 'libgal chip table')").contains("\n2 of "));
}
