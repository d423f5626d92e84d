//! Man pages and shell completions, generated from the command definitions.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::builder::Resettable;
use clap::{Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, italic, roman};

const PROGRAM: &str = "wienerdenoise";
/// A command's long help ends with this heading, `# comments` and command lines.
const EXAMPLES_HEADING: &str = "Examples:";

struct FileEntry {
    /// The subcommands on whose pages the file is listed. The main page lists all files.
    commands: &'static [&'static str],
    path: &'static str,
    description: &'static str,
}

const FILES: [FileEntry; 7] = [
    FileEntry {
        commands: &["clean", "deconvolve", "train"],
        path: ".wienerdenoise-*",
        description: "An unfinished output, next to its destination. It is renamed when it is complete.",
    },
    FileEntry {
        commands: &["clean", "deconvolve"],
        path: "$TMPDIR",
        description: "Holds an unnamed copy of a pipe that needs seeking or a second pass.",
    },
    FileEntry {
        commands: &["mic"],
        path: "~/.config/wienerdenoise/mic.toml",
        description: "The settings of the virtual microphone.",
    },
    FileEntry {
        commands: &["speaker"],
        path: "~/.config/wienerdenoise/speaker.toml",
        description: "The settings of the virtual speaker.",
    },
    FileEntry {
        commands: &["mic", "speaker"],
        path: "~/.local/state/wienerdenoise/",
        description: "The default devices to restore when a virtual device is turned off.",
    },
    FileEntry {
        commands: &["mic", "speaker", "tray", "doctor"],
        path: "$XDG_RUNTIME_DIR/wienerdenoise/",
        description: "The lock, the control socket and the log of each virtual device.",
    },
    FileEntry {
        commands: &[
            "clean",
            "deconvolve",
            "train",
            "mic",
            "speaker",
            "tray",
            "doctor",
        ],
        path: "/usr/share/doc/wienerdenoise/",
        description: "The manual.",
    },
];

/// Write the man pages and shell completions, in the layout of /usr/share
#[derive(clap::Args)]
pub struct Args {
    share_directory: PathBuf,
}

impl Args {
    pub fn run(self) -> Result<()> {
        for (shell, path) in [
            (
                Shell::Bash,
                format!("bash-completion/completions/{PROGRAM}"),
            ),
            (Shell::Zsh, format!("zsh/vendor-completions/_{PROGRAM}")),
            (
                Shell::Fish,
                format!("fish/vendor_completions.d/{PROGRAM}.fish"),
            ),
        ] {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut crate::Command::command(), PROGRAM, &mut script);
            write_file(&self.share_directory.join(path), &script)?;
        }
        let mut root = crate::Command::command().disable_help_subcommand(true);
        root.build();
        self.write_man_pages(&[&root])
    }

    /// Writes the page of the last command in `lineage`, which starts with the program itself, and
    /// the pages of its subcommands.
    fn write_man_pages(&self, lineage: &[&Command]) -> Result<()> {
        let command = lineage[lineage.len() - 1];
        let man = Man::new(
            command
                .clone()
                .after_help(Resettable::Reset)
                .after_long_help(Resettable::Reset),
        );
        let mut page = Vec::new();
        man.render(&mut page)?;
        let mut sections = Roff::new();
        add_examples(&mut sections, lineage);
        add_files(&mut sections, lineage);
        add_see_also(&mut sections, lineage);
        sections.to_writer(&mut page)?;
        write_file(
            &self
                .share_directory
                .join("man/man1")
                .join(man.get_filename()),
            &page,
        )?;
        for subcommand in list_visible_subcommands(command) {
            self.write_man_pages(&[lineage, &[subcommand]].concat())?;
        }
        Ok(())
    }
}

fn list_visible_subcommands(command: &Command) -> impl Iterator<Item = &Command> {
    command
        .get_subcommands()
        .filter(|subcommand| !subcommand.is_hide_set())
}

/// A command without examples shows those of its closest ancestor.
fn add_examples(page: &mut Roff, lineage: &[&Command]) {
    let examples = lineage.iter().rev().find_map(|command| {
        let help = command
            .get_after_long_help()
            .or(command.get_after_help())?
            .to_string();
        Some(help.split_once(EXAMPLES_HEADING)?.1.to_owned())
    });
    page.control("SH", ["EXAMPLES"]);
    for line in examples
        .unwrap_or_default()
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
    {
        match line.strip_prefix("# ") {
            Some(comment) => page.control("PP", []).text([roman(format!("{comment}:"))]),
            None => page
                .control("RS", ["4"])
                .control("EX", [])
                .text([roman(line)])
                .control("EE", [])
                .control("RE", []),
        };
    }
}

fn add_files(page: &mut Roff, lineage: &[&Command]) {
    page.control("SH", ["FILES"]);
    let subcommand = lineage.get(1).map(|command| command.get_name());
    for file in FILES
        .iter()
        .filter(|file| subcommand.is_none_or(|name| file.commands.contains(&name)))
    {
        page.control("TP", [])
            .text([italic(file.path)])
            .text([roman(file.description)]);
    }
}

/// Lists the ancestors, the program's main commands, and the external programs that it uses.
fn add_see_also(page: &mut Roff, lineage: &[&Command]) {
    let get_page_name = |command: &Command| {
        command
            .get_display_name()
            .unwrap_or(command.get_name())
            .to_owned()
    };
    let mut names = vec![PROGRAM.to_owned()];
    names.extend(list_visible_subcommands(lineage[0]).map(get_page_name));
    names.retain(|name| *name != get_page_name(lineage[lineage.len() - 1]));
    names.extend(["ffmpeg".into(), "pipewire".into()]);
    let mut inlines: Vec<_> = names
        .into_iter()
        .flat_map(|name| [bold(name), roman("(1)"), roman(", ")])
        .collect();
    inlines.pop();
    page.control("SH", ["SEE ALSO"]).text(inlines);
}

fn write_file(path: &Path, contents: &[u8]) -> Result<()> {
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(path, contents))
        .with_context(|| format!("failed to write {}", path.display()))
}
