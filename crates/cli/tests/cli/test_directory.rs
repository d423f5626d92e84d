//! A temporary working directory, and the commands that run in it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use wienerdenoise_testkit::*;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_wienerdenoise");
pub const RATE_HZ: u32 = 48_000;
/// Flags that return the input through the whole signal path, with the cheapest method.
pub const UNITY: &str = "--force --method decision-directed --max-reduction 0";

pub struct TestDirectory(tempfile::TempDir);

impl TestDirectory {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Contains `noisy.wav`: about 6 s of speech in pink noise, as floats.
    pub fn with_noisy_speech() -> Self {
        let directory = Self::new();
        directory.write_mono("noisy.wav", &load_noisy_speech(RATE_HZ).noisy);
        directory
    }

    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read_bytes(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.join(name)).unwrap()
    }

    pub fn write_bytes(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.join(name), bytes).unwrap();
    }

    /// Writes a float WAV file.
    pub fn write_mono(&self, name: &str, samples: &[f32]) {
        write_wav(self.join(name), samples, RATE_HZ, 1);
        // `write_wav` declares the one channel as "left", which ffmpeg's encoders reject.
        let mut bytes = self.read_bytes(name);
        bytes[40] = 4;
        self.write_bytes(name, bytes);
    }

    /// Reads a WAV file with a parser that is not the program's.
    pub fn read_wav(&self, name: &str) -> Vec<f32> {
        read_wav(self.join(name)).0
    }

    /// A shell command in which `wienerdenoise` is the program under test.
    pub fn build_command(&self, script: &str) -> Command {
        let program_directory = Path::new(PROGRAM).parent().unwrap();
        let path = format!(
            "{}:{}",
            program_directory.display(),
            std::env::var("PATH").unwrap()
        );
        let mut command = Command::new("bash");
        command
            .args(["-o", "pipefail", "-ec", script])
            .env("PATH", path)
            .current_dir(&self.0);
        command
    }

    #[track_caller]
    pub fn run_shell(&self, script: &str) -> Output {
        let output = self.build_command(script).output().unwrap();
        assert!(
            output.status.success(),
            "{script}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        output
    }

    /// Returns stdout and stderr together.
    #[track_caller]
    pub fn capture_text(&self, script: &str) -> String {
        let output = self.run_shell(script);
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }

    /// Runs the program, which must succeed, and returns its messages.
    #[track_caller]
    pub fn run_program(&self, arguments: &str) -> String {
        String::from_utf8(self.run_shell(&format!("wienerdenoise {arguments}")).stderr).unwrap()
    }

    #[track_caller]
    pub fn run_without_messages(&self, arguments: &str) {
        assert_eq!(self.run_program(arguments), "", "{arguments}");
    }

    /// Asserts that the program fails with one line that contains each of `expected_texts`, and
    /// leaves no file. Returns the line.
    #[track_caller]
    pub fn assert_command_fails(&self, arguments: &str, expected_texts: &[&str]) -> String {
        let names = self.list_names();
        let output = self
            .build_command(&format!("wienerdenoise {arguments}"))
            .output()
            .unwrap();
        assert_eq!(self.list_names(), names, "{arguments}");
        assert_error_line(&output, expected_texts)
    }

    #[track_caller]
    pub fn run_ffmpeg(&self, arguments: &str) -> Vec<u8> {
        self.run_shell(&format!("ffmpeg -v error -nostdin -y {arguments}"))
            .stdout
    }

    /// Decodes with ffmpeg. `input` is a file name, and optionally output options.
    #[track_caller]
    pub fn decode_with_ffmpeg(&self, input: &str) -> Vec<f32> {
        convert_to_floats(&self.run_ffmpeg(&format!("-i {input} -f f32le -")))
    }

    /// Decodes with the format's reference decoder, or with sox.
    #[track_caller]
    pub fn decode_independently(&self, name: &str) -> Vec<f32> {
        let script = match name.rsplit('.').next().unwrap() {
            "mp3" => format!("mpg123 -q -s -e f32 {name}"),
            "opus" => format!("opusdec --quiet --float --rate 48000 {name} -"),
            _ => format!("sox -V1 {name} -t f32 -"),
        };
        convert_to_floats(&self.run_shell(&script).stdout)
    }

    /// ffprobe's `key=value` lines.
    #[track_caller]
    pub fn probe_entries(&self, name: &str, entries: &str) -> String {
        self.capture_text(&format!(
            "ffprobe -v error -show_entries {entries} -of default=nw=1 {name}"
        ))
    }

    pub fn list_names(&self) -> Vec<OsString> {
        let mut names: Vec<_> = self
            .0
            .path()
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().file_name())
            .collect();
        names.sort();
        names
    }
}

pub fn convert_to_floats(bytes: &[u8]) -> Vec<f32> {
    bytes
        .as_chunks()
        .0
        .iter()
        .map(|sample| f32::from_le_bytes(*sample))
        .collect()
}

pub fn find_bytes(bytes: &[u8], pattern: &[u8]) -> usize {
    bytes
        .windows(pattern.len())
        .position(|window| window == pattern)
        .unwrap()
}

pub fn measure_peak(samples: &[f32]) -> f32 {
    samples
        .iter()
        .fold(0.0, |peak, sample| sample.abs().max(peak))
}

/// The number that follows `label` in `text`, at its last occurrence.
#[track_caller]
pub fn parse_number_after(text: &str, label: &str) -> f64 {
    let (_, rest) = text
        .rsplit_once(label)
        .unwrap_or_else(|| panic!("no {label:?} in {text}"));
    rest.split_whitespace().next().unwrap().parse().unwrap()
}

#[track_caller]
pub fn assert_contains(text: &str, expected_texts: &[&str]) {
    for expected in expected_texts {
        assert!(
            !expected.is_empty() && text.contains(expected),
            "{expected:?} is not in: {text}"
        );
    }
}

#[track_caller]
pub fn assert_error_line(output: &Output, expected_texts: &[&str]) -> String {
    let text = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_eq!(
        (output.status.code(), text.lines().count()),
        (Some(1), 1),
        "{text}"
    );
    assert_contains(&text, expected_texts);
    text
}
