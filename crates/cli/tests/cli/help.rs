//! `--help`, man pages and shell completions.

use crate::test_directory::*;

#[test]
fn help_leads_with_strength_and_ends_with_expert_settings() {
    let help = TestDirectory::new().capture_text("wienerdenoise clean --help");
    let offsets = [
        "--max-reduction <",
        "--keep <",
        "--loudness <",
        "Expert settings:",
        "--beta <",
        "Examples:",
    ]
    .map(|text| {
        help.find(text)
            .unwrap_or_else(|| panic!("no {text:?} in {help}"))
    });
    assert!(offsets.is_sorted(), "{help}");
}

#[test]
fn man_pages_have_examples_files_and_references() {
    let directory = TestDirectory::new();
    directory.run_without_messages("generate .");
    for page in [
        "wienerdenoise",
        "wienerdenoise-clean",
        "wienerdenoise-train",
        "wienerdenoise-mic-on",
    ] {
        let text = directory.capture_text(&format!("cat man/man1/{page}.1"));
        assert_contains(
            &text,
            &[
                ".SH EXAMPLES\n.PP",
                ".EX\nwienerdenoise ",
                ".SH FILES\n.TP",
                ".SH \"SEE ALSO\"",
            ],
        );
    }
    for path in [
        "man/man1/wienerdenoise-clean.1",
        "bash-completion/completions/wienerdenoise",
    ] {
        assert_contains(
            &directory.capture_text(&format!("tr -d '\\\\' < {path}")),
            &["--max-reduction"],
        );
    }
}
